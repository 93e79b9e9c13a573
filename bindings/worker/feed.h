/* A chain's input records on their way into Lua. Everything here may raise. */
#pragma once

#include "worker/chain.h"
#include "worker/stand_in.h"

static inline void push_passed(lua_State *L, Value value) {
    if (LIKELY(value.kind != VALUE_REFERENCE))
        record_push(L, value);
    else
        lua_rawgeti(L, LUA_REGISTRYINDEX, value.integer);
}

/* Pushes record `index` of the batch, and returns its width. */
static inline int push_record(lua_State *L, const Batch *batch, size_t index) {
    if (batch->keys) push_passed(L, batch->keys[index]);
    push_passed(L, batch_value(batch, index));
    return 1 + (batch->keys != NULL);
}

/* Pushes the record that the step is to be given. Returns false if that has a table which is no stand-in.
 * `key` is ignored unless `is_pair`. */
static inline bool push_for_step(lua_State *L, LiveStep *step, bool is_pair, Value key, Value value) {
    const Value parts[] = {is_pair ? key : value, value};
    bool is_lent = true;
    for (int part = 0; part <= is_pair; part++) {
        if (parts[part].kind != VALUE_REFERENCE && stand_in_push(L, step, part, parts[part])) continue;
        push_passed(L, parts[part]);
        is_lent &= !value_is_table(parts[part]);
    }
    return is_lent;
}

/* Pushes the iterator that a partition step is given for that input. The table at `anchors` gets the feed's
 * handle, under a negative key. */
void feed_push_iterator(lua_State *L, Chain *chain, size_t input, int anchors);
