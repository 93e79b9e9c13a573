#include "worker/stand_in.h"

#include <stdlib.h>

#include "io/json.h"
#include "record/order.h"
#include "record/table.h"
#include "worker/library.h"
#include "worker/stack.h"

#define ABSENT UINT32_MAX

typedef struct Wanted {
    Value key;         /* a string has a NUL after it */
    uint32_t position; /* in a map with the keys in StandIn.shape */
} Wanted;

typedef struct StandIn {
    int table; /* a registry reference */
    Value record;
    Buffer shape;
    size_t count;
    Wanted wanted[READ_FIELDS_LIMIT];
} StandIn;

static StandIn *stand_in_new(lua_State *L, StandIn **owner, Value fields) {
    StandIn *self = *owner = calloc(1, sizeof *self);
    if (!self) raise_no_memory(L);
    self->table = LUA_NOREF;
    TableCursor cursor = table_cursor(fields);
    for (Value key, is_read; table_next(&cursor, &key, &is_read);) {
        key.size -= key.kind == VALUE_STRING;
        if (is_read.kind != VALUE_NIL) self->wanted[self->count++] = (Wanted){key, ABSENT};
    }
    return self;
}

static void learn_shape(lua_State *L, StandIn *self, Value map) {
    Slice keys = map_keys(map);
    buffer_clear(&self->shape);
    buffer_append(&self->shape, keys.bytes, keys.size);
    for (size_t i = 0; i < self->count; i++) self->wanted[i].position = ABSENT;
    if (self->shape.failed) raise_no_memory(L);
    Value key;
    for (uint32_t position = 0; values_next(&keys, &key); position++)
        for (Wanted *wanted = self->wanted; wanted < self->wanted + self->count; wanted++)
            if (wanted->key.size == key.size && value_equal(wanted->key, key)) wanted->position = position;
}

static uint32_t position_in(Value record, const Wanted *wanted) {
    if (record.kind == VALUE_MAP) return wanted->position;
    return wanted->key.kind == VALUE_INTEGER ? (uint32_t)wanted->key.integer - 1 : ABSENT;
}

/* The wanted keys are in the order that a record has them in. */
static bool set_fields(lua_State *L, const StandIn *self, Value record, bool allows_tables) {
    TableCursor cursor = table_cursor(record);
    for (const Wanted *wanted = self->wanted; wanted < self->wanted + self->count; wanted++) {
        uint32_t position = position_in(record, wanted);
        Value item = value_nil();
        if (UNLIKELY(position < cursor.index)) cursor = table_cursor(record);
        while (position < cursor.count && cursor.index <= position) table_next_item(&cursor, &item);
        if (!allows_tables && value_is_table(item)) return false;
        record_push(L, item);
        if (wanted->key.kind == VALUE_STRING)
            lua_setfield(L, -2, wanted->key.bytes); /* Lua remembers the string by its address */
        else
            lua_rawseti(L, -2, wanted->key.integer);
    }
    return true;
}

/* Indexing cannot tell a JSON object from a plain table, unless the script has put something in its class. */
static bool has_idle_class(lua_State *L, Value object) {
    if (!value_is_text(object_class(object), JSON_OBJECT_CLASS)) return false;
    int top = lua_gettop(L);
    class_push(L, slice_of(JSON_OBJECT_CLASS));
    lua_pushnil(L);
    bool is_empty = !lua_next(L, -2);
    lua_settop(L, top);
    return is_empty;
}

bool stand_in_try_push(lua_State *L, LiveStep *step, int part, Value table) {
    Worker *worker = worker_of(L);
    if (UNLIKELY(worker->is_debugged) || (table.kind == VALUE_OBJECT && !has_idle_class(L, table)))
        return false;
    table = value_unwrapped(table);
    StandIn *self = step->run->stand_ins[part];
    if (UNLIKELY(!self)) self = stand_in_new(L, &step->run->stand_ins[part], step->run->code.fields[part]);
    if (UNLIKELY(self->table == LUA_NOREF)) {
        lua_createtable(L, 0, (int)self->count);
        self->table = luaL_ref(L, LUA_REGISTRYINDEX);
    }
    if (table.kind == VALUE_MAP && !slice_equal(map_keys(table), buffer_slice(&self->shape)))
        learn_shape(L, self, table);
    lua_rawgeti(L, LUA_REGISTRYINDEX, self->table);
    /* A filter's record goes on, with whatever the function has done to a table in it. And a finalizer may
     * use the debug library meanwhile. */
    if (!set_fields(L, self, table, step->op != STEP_FILTER) || UNLIKELY(worker->is_debugged)) {
        lua_pop(L, 1);
        return false;
    }
    self->record = table;
    worker->activity->lent.parts[part] = self;
    return true;
}

/* The fields that it has stay, since the function may have changed a table among them. */
static void complete(lua_State *L, const StandIn *self) {
    luaL_checkstack(L, 8, NULL);
    lua_rawgeti(L, LUA_REGISTRYINDEX, self->table);
    int table = lua_gettop(L), key = table + 2;
    record_push(L, self->record);
    for (lua_pushnil(L); lua_next(L, table + 1); lua_pop(L, 1))
        if (!table_has(L, table, key)) table_set(L, table, key, key + 1);
    lua_settop(L, table - 1);
}

void stand_ins_complete(lua_State *L) {
    Activity *activity = worker_of(L)->activity;
    if (!activity) return;
    Lent lent = activity->lent;
    activity->lent = (Lent){0};
    for (size_t part = 0; part < COUNT_OF(lent.parts); part++)
        if (lent.parts[part]) complete(L, lent.parts[part]);
}

void stand_ins_free(LiveStep *step, Worker *worker) {
    for (size_t part = 0; part < COUNT_OF(step->run->stand_ins); part++) {
        StandIn *self = step->run->stand_ins[part];
        if (!self) continue;
        luaL_unref(worker->L, LUA_REGISTRYINDEX, self->table);
        buffer_destroy(&self->shape);
        free(self);
    }
}

static int call_debug_function(lua_State *L) {
    worker_of(L)->is_debugged = true;
    stand_ins_complete(L);
    return library_call_original(L);
}

void stand_ins_open(lua_State *L) {
    static const char *const names[] = {"getlocal",   "setlocal",    "getupvalue",
                                        "setupvalue", "upvaluejoin", "getregistry"};
    for (size_t i = 0; i < COUNT_OF(names); i++) library_wrap(L, "debug", names[i], call_debug_function);
}
