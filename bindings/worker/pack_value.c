/* A value in a graph: a scalar, or one of the references of graph.h. */
#include "base/digest.h"
#include "record/codec.h"
#include "worker/accumulator.h"
#include "worker/broadcast.h"
#include "worker/module_study.h"
#include "worker/modules.h"
#include "worker/packing.h"
#include "worker/records.h"
#include "worker/slots.h"
#include "worker/stack.h"
#include "worker/state.h"

static void write_u32(Buffer *buffer, uint32_t word) {
    buffer_append(buffer, &word, sizeof word);
}

void packing_write_item(Packing *packing, int table, lua_Integer item) {
    lua_rawgeti(packing->L, table, item);
    packing_write_value(packing, lua_gettop(packing->L));
    lua_pop(packing->L, 1);
}

static void add_object(Packing *packing, int value, int tag) {
    lua_State *L = packing->L;
    lua_pushvalue(L, value);
    lua_rawseti(L, OBJECTS, ++packing->count);
    lua_pushinteger(L, packing->current);
    lua_rawseti(L, PARENTS, packing->count);
    lua_pushvalue(L, value);
    lua_pushinteger(L, packing->graph << 32 | packing->count);
    lua_rawset(L, OWNERS);
    packing_write_tag(packing, tag);
    PackedObject object = {packing->packer->shape.size, lua_istable(L, value) ? packing->levels_read : 0};
    buffer_append(&packing->packer->objects, &object, sizeof object);
    if (packing->packer->objects.failed) raise_no_memory(L);
}

void packing_limit_levels(Packing *packing, lua_Integer owner, int levels) {
    if (owner >> 32 != packing->graph || levels >= packing_object(packing, owner)->levels_read) return;
    packing_object(packing, owner)->levels_read = levels;
    if ((uint32_t)owner <= packing->current) packing->all_exposed = true;
}

static void write_known(Packing *packing, lua_Integer owner) {
    lua_State *L = packing->L;
    packing_limit_levels(packing, owner, packing->levels_read);
    if (owner >> 32 == packing->graph) {
        packing_write_tag(packing, REF_OBJECT);
    } else {
        packing_write_tag(packing, REF_FOREIGN);
        lua_rawgeti(L, GRAPHS, owner >> 32);
        int graph = lua_gettop(L);
        packing_write_item(packing, graph, PACKED_KEY);
        lua_rawgeti(L, graph, PACKED_RANK);
        if (lua_tointeger(L, -1) > packing->rank) packing->packer->out_of_order = true;
        lua_rawgeti(L, graph, PACKED_BYTES);
        packing->foreign_digest = digest_chain_word(packing->foreign_digest, load_u64(lua_tostring(L, -1)));
    }
    write_u32(&packing->packer->shape, (uint32_t)owner);
}

/* Whether calling this library function, or one from this library, leaves its arguments as they are. */
static bool only_reads(const char *name) {
    static const char *const writers[] = {
        "table",       "table.insert", "table.remove", "table.move", "table.sort", "rawset", "setmetatable",
        "sparkl.sort", "require",      "package",      "load",       "loadfile",   "dofile"};
    if (!name || strncmp(name, "debug", strlen("debug")) == 0) return false;
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        if (strcmp(name, writers[i]) == 0) return false;
    return true;
}

static void write_named(Packing *packing, int value, int place) {
    lua_State *L = packing->L;
    const char *name = state_library_name(L, value);
    if (!only_reads(name)) packing->packer->demands.writes = true;
    if (name && (strncmp(name, "load", strlen("load")) == 0 || strcmp(name, "dofile") == 0))
        packing->packer->demands.all_globals = true;

    int module = place + 1;
    lua_rawgeti(L, place, PLACE_MODULE);
    module_study(L, module);
    packer_need(L, NEEDS, module);
    packing_write_tag(packing, REF_NAMED);
    packing_write_item(packing, module, MODULE_NAME);
    packing_write_item(packing, module, MODULE_VERSION);
    lua_pushvalue(L, place);
    do luaL_checkstack(L, 8, NULL);
    while (lua_rawgeti(L, -1, PLACE_PARENT) != LUA_TNIL);
    for (int inner = lua_gettop(L) - 2; inner > module; inner--)
        packing_write_item(packing, inner, PLACE_KEY);
    packing_write_tag(packing, REF_END);
}

static bool write_class(Packing *packing, int value) {
    lua_State *L = packing->L;
    const char *name = class_name(L, value);
    if (!name) return false;
    classes_push(L);
    lua_getfield(L, -1, name);
    if (!lua_rawequal(L, -1, value)) return false;
    packer_need(L, NEEDS, value);
    packing_write_tag(packing, REF_CLASS);
    value_append(&packing->packer->shape, value_text(name));
    return true;
}

static void write_new_function(Packing *packing, int value) {
    Buffer *extras = &packing->packer->extras;
    add_object(packing, value, REF_NEW_FUNCTION);
    write_u32(extras, 0);
    size_t start = extras->size;
    lua_pushvalue(packing->L, value);
    function_dump(packing->L, extras);
    if (!extras->failed) store_u32(extras->bytes + start - 4, (uint32_t)(extras->size - start));
}

static void write_broadcast(Packing *packing, int value, const Broadcast *broadcast) {
    lua_State *L = packing->L;
    Packer *packer = packing->packer;
    if (!broadcast->blob)
        raise_plain(L, "%s: the broadcast '%s' is of a context that has stopped", packer->label,
                    packing_push_path(packing, packing->current, value));
    if (!packer->embeds_broadcasts) packer_need(L, NEEDS, value);
    lua_getiuservalue(L, value, BROADCAST_NEEDS);
    int needs = lua_gettop(L);
    for (lua_Integer i = 1; lua_rawgeti(L, needs, i) != LUA_TNIL; i++, lua_pop(L, 1))
        packer_need(L, NEEDS, needs + 1);
    packer->demands.all_globals |= broadcast->demands.all_globals;
    packer->demands.any_module |= broadcast->demands.any_module;
    packer->demands.writes |= broadcast->demands.writes;
    packing_write_tag(packing, REF_BROADCAST);
    buffer_append(&packer->shape, &broadcast->fingerprint, sizeof broadcast->fingerprint);
    uint64_t id = packer->embeds_broadcasts ? EMBEDDED_BLOB : broadcast->blob->id;
    buffer_append(&packer->extras, &id, sizeof id);
    if (id == EMBEDDED_BLOB)
        buffer_append(&packer->extras, broadcast->blob->bytes.bytes, broadcast->blob->bytes.size);
    if (!packer->follows_broadcasts) return;
    lua_getiuservalue(L, value, BROADCAST_VALUE);
    packing_write_value(packing, lua_gettop(L));
}

static void write_description(Packing *packing, int value) {
    lua_State *L = packing->L;
    if (lua_isuserdata(L, value)) {
        lua_pushvalue(L, DESCRIBE);
        lua_pushvalue(L, value);
        lua_call(L, 1, 1);
    } else {
        lua_pushnil(L);
    }
    packing_write_tag(packing, REF_END);
    if (lua_isstring(L, -1))
        packing_write_value(packing, lua_gettop(L));
    else
        packing->packer->unknowable = "a captured file, coroutine or other value that cannot be compared";
}

static void write_userdata(Packing *packing, int value) {
    lua_State *L = packing->L;
    const Broadcast *broadcast = luaL_testudata(L, value, BROADCAST_TYPE);
    const Accumulator *accumulator = luaL_testudata(L, value, ACCUMULATOR_TYPE);
    if (broadcast) {
        write_broadcast(packing, value, broadcast);
    } else if (accumulator) {
        packer_need(L, NEEDS, value);
        add_object(packing, value, REF_NEW_ACCUMULATOR);
        write_u32(&packing->packer->shape, accumulator->id);
    } else if (slot_is_metatable_key(L, value)) {
        packing_write_tag(packing, REF_METATABLE_KEY);
    } else if (packer_target_at(L, value)) {
        packing_write_tag(packing, packer_target_at(L, value));
    } else if (packing->packer->describe) {
        write_description(packing, value);
    } else {
        packing_refuse_value(packing, value);
    }
}

static void write_object(Packing *packing, int value) {
    lua_State *L = packing->L;
    if (table_get(L, OWNERS, value) != LUA_TNIL) {
        write_known(packing, lua_tointeger(L, -1));
    } else if (lua_rawequal(L, value, GLOBAL_TABLE)) {
        packing->uses_all_globals = true;
        packing_write_tag(packing, REF_ENVIRONMENT);
    } else if (modules_find_place(L, value)) {
        write_named(packing, value, lua_gettop(L));
    } else if (is_lua_function(L, value)) {
        write_new_function(packing, value);
    } else if (!lua_istable(L, value)) {
        write_userdata(packing, value);
    } else if (!write_class(packing, value)) {
        add_object(packing, value, REF_NEW_TABLE);
        buffer_append(&packing->packer->shape, (uint32_t[2]){0}, 2 * sizeof(uint32_t));
    }
}

void packing_write_value(Packing *packing, int value) {
    Value scalar;
    if (record_scalar(packing->L, value, &scalar)) {
        value_append(&packing->packer->shape, scalar);
        return;
    }
    int top = lua_gettop(packing->L);
    luaL_checkstack(packing->L, 24, NULL);
    write_object(packing, value);
    lua_settop(packing->L, top);
}
