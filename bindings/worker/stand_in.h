/* Stand-ins for records. A function that can only read certain fields of a record (field_reads.h) is given
 * the same plain table each time, with just those. Only the debug library could tell, so using that fills the
 * stand-ins up, and ends their use in that worker. */
#pragma once

#include "worker/copies.h"
#include "worker/records.h"

/* Wraps the debug library. May raise. */
void stand_ins_open(lua_State *L);

bool stand_in_try_push(lua_State *L, LiveStep *step, int part, Value table);

/* If it can, pushes a stand-in for that part of the record: see Code.fields. It is lent to the running
 * activity, whose `lent` must be zeroed before `value` is gone. May raise. */
static inline bool stand_in_push(lua_State *L, LiveStep *step, int part, Value value) {
    return value_is_table(value) && step->run->code.fields[part].kind != VALUE_NIL &&
           stand_in_try_push(L, step, part, value);
}

/* Gives those that are lent all their records' fields. May raise. */
void stand_ins_complete(lua_State *L);
void stand_ins_free(LiveStep *step, Worker *worker);
