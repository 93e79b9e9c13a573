#include "worker/pack.h"

#include "base/digest.h"
#include "record/codec.h"
#include "worker/inspect.h"
#include "worker/modules.h"
#include "worker/packing.h"
#include "worker/records.h"
#include "worker/registers.h"
#include "worker/slots.h"
#include "worker/stack.h"
#include "worker/state.h"

#define GRAPH_SIZE_LIMIT (VALUE_SIZE_LIMIT - MIB)

/* Below 0 it has the interpreter's options, which must not decide whether a checkpoint is used again. */
static bool is_arg(lua_State *L, int table) {
    lua_pushliteral(L, "arg");
    lua_rawget(L, GLOBAL_TABLE);
    bool same = lua_rawequal(L, -1, table);
    lua_pop(L, 1);
    return same;
}

static uint32_t write_fields(Packing *packing, int table, lua_Integer items) {
    lua_State *L = packing->L;
    TableEntries *entries = &packing->packer->entries;
    table_entries_gather(entries, L, table, items);
    size_t count = 0;
    int key = lua_gettop(L) + 1;
    for (size_t i = 0; i < entries->count; i++) {
        const TableEntry *entry = &entries->entries[i];
        if (entry->key.kind == VALUE_INTEGER && entry->key.integer < 0 && is_arg(L, table)) continue;
        count++;
        value_append(&packing->packer->shape, entry->key);
        if (entry->value.kind != VALUE_NIL) {
            value_append(&packing->packer->shape, entry->value);
            continue;
        }
        record_push(L, entry->key);
        lua_rawget(L, table);
        packing_write_value(packing, key);
        lua_pop(L, 1);
    }
    for (lua_pushnil(L); entries->has_others && lua_next(L, table); lua_pop(L, 1)) {
        Value scalar;
        if (record_scalar(L, key, &scalar)) continue;
        packing_write_value(packing, key);
        packing_write_value(packing, key + 1);
        count++;
    }
    packing_write_tag(packing, REF_END);
    return (uint32_t)count;
}

/* The entries that are being read view the table's keys, which a weak table might let go of. */
static void pin_keys(lua_State *L, int table) {
    if (luaL_getmetafield(L, table, "__mode") == LUA_TNIL) return;
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) table_set(L, -3, -2, -1);
}

static void write_table(Packing *packing, int table) {
    lua_State *L = packing->L;
    Packer *packer = packing->packer;
    PackedObject *object = packing_object(packing, packing->current);
    if (lua_getmetatable(L, table)) object->levels_read = 0;
    packing->levels_read = object->levels_read ? object->levels_read - 1 : 0;
    pin_keys(L, table);
    int item = lua_gettop(L) + 1;
    uint32_t counts[2] = {0};
    for (; lua_rawgeti(L, table, counts[0] + 1) != LUA_TNIL; counts[0]++, lua_pop(L, 1))
        packing_write_value(packing, item);
    packing_write_tag(packing, REF_END);
    counts[1] = write_fields(packing, table, counts[0]);
    if (!lua_getmetatable(L, table)) lua_pushnil(L);
    packing_write_value(packing, lua_gettop(L));
    if (packer->shape.failed) raise_no_memory(L);
    memcpy(packer->shape.bytes + packing_object(packing, packing->current)->counts_at, counts, sizeof counts);
}

static int get_global(lua_State *L) {
    lua_pushglobaltable(L);
    lua_insert(L, 1);
    lua_gettable(L, 1);
    return 1;
}

/* Pushes the global named on top of the stack. A metatable may load it on demand, or forbid reading it. */
static void push_global(lua_State *L) {
    int name = lua_gettop(L);
    if (table_get(L, GLOBAL_TABLE, name) != LUA_TNIL || !lua_getmetatable(L, GLOBAL_TABLE)) return;
    lua_settop(L, name);
    lua_pushcfunction(L, get_global);
    lua_pushvalue(L, name);
    int status = lua_pcall(L, 1, 1, 0);
    if (status == LUA_ERRMEM) lua_error(L);
    if (status == LUA_OK) return;
    lua_pop(L, 1);
    lua_pushnil(L);
}

static void write_global(Packing *packing, Slice text) {
    lua_State *L = packing->L;
    int name = lua_gettop(L) + 1;
    lua_pushlstring(L, text.bytes, text.size);
    if (table_has(L, MENTIONED, name)) return;
    table_set(L, MENTIONED, name, name);
    push_global(L);
    table_set(L, GLOBALS, name, name + 1);
    packing_write_value(packing, name);
    packing_write_value(packing, name + 1);
}

static void need_module(Packing *packing, Slice name) {
    lua_State *L = packing->L;
    modules_push(L);
    lua_pushlstring(L, name.bytes, name.size);
    if (lua_rawget(L, -2) != LUA_TNIL) packer_need(L, NEEDS, lua_gettop(L));
}

/* The value on top of the stack is used in this way. */
static void note_use(Packing *packing, Mention mention) {
    if (lua_rawget(packing->L, OWNERS) != LUA_TNIL)
        packing_limit_levels(packing, lua_tointeger(packing->L, -1), mention.levels_read);
}

static void take_mention(void *data, Mention mention) {
    Packing *packing = data;
    int top = lua_gettop(packing->L);
    switch (mention.kind) {
    case MENTION_UPVALUE:
        lua_getupvalue(packing->L, packing->function, mention.upvalue + 1);
        note_use(packing, mention);
        break;
    case MENTION_GLOBAL:
        write_global(packing, mention.name);
        table_get(packing->L, GLOBALS, top + 1);
        note_use(packing, mention);
        break;
    case MENTION_GLOBAL_ASSIGNED:
    case MENTION_UPVALUE_ASSIGNED:
        if (!packing->packer->describe) packing_refuse_assignment(packing, mention);
        if (mention.kind == MENTION_GLOBAL_ASSIGNED) write_global(packing, mention.name);
        break;
    case MENTION_ANY_GLOBAL: packing->uses_all_globals = true; break;
    case MENTION_MODULE: need_module(packing, mention.name); break;
    case MENTION_ANY_MODULE: packing->packer->demands.any_module = true; break;
    case MENTION_WRITE: packing->packer->demands.writes = true; break;
    }
    lua_settop(packing->L, top);
}

static void write_function(Packing *packing, int function) {
    lua_State *L = packing->L;
    Packer *packer = packing->packer;
    arena_reset(&packer->arena);
    const Prototype *prototype = prototype_read(L, function, &packer->arena);
    buffer_clear(&packer->code);
    if (prototype) inspect_append_code(prototype, &packer->code);
    if (!prototype || packer->code.failed) raise_no_memory(L);
    uint64_t hash = digest_of(buffer_slice(&packer->code));
    buffer_append(&packer->shape, &hash, sizeof(uint64_t));
    packing->functions += hash;

    packing->levels_read = LEVELS_FOLLOWED; /* until its mentions say less */
    for (int i = 1; lua_getupvalue(L, function, i); i++, lua_pop(L, 1)) {
        const char *name = state_library_name(L, -1);
        if (name && strcmp(name, "require") == 0) packer->demands.any_module = true;
        if (lua_rawequal(L, -1, GLOBAL_TABLE))
            packing_write_tag(packing, REF_ENVIRONMENT);
        else
            packing_write_value(packing, function + 1);
    }
    packing_write_tag(packing, REF_END);
    packing->function = function;
    inspect_mentions(L, function, prototype, take_mention, packing);
    packing_write_tag(packing, REF_END);
}

static void write_body(Packing *packing) {
    lua_State *L = packing->L;
    int object = lua_gettop(L) + 1, type = lua_rawgeti(L, OBJECTS, packing->current);
    if (type == LUA_TTABLE) {
        write_table(packing, object);
    } else if (type == LUA_TFUNCTION) {
        write_function(packing, object);
    } else {
        packing->levels_read = 0;
        lua_getiuservalue(L, object, ACCUMULATOR_MERGE);
        packing_write_value(packing, object + 1);
    }
    lua_settop(L, object - 1);
    if (packing->packer->shape.size + packing->packer->extras.size > GRAPH_SIZE_LIMIT)
        raise_plain(L, "%s: what it captures takes more than 2 GiB: make it an RDD, and join",
                    packing->packer->label);
}

static void push_bytes(const Packing *packing) {
    lua_State *L = packing->L;
    Packer *packer = packing->packer;
    if (packer->shape.failed || packer->extras.failed) raise_no_memory(L);
    Slice key = stack_slice(L, KEY), shape = buffer_slice(&packer->shape),
          extras = buffer_slice(&packer->extras);
    GraphHeader header = {
        .shape_size = shape.size, extras.size, (uint32_t)key.size, packing->uses_all_globals};
    header.functions = packing->functions;
    header.fingerprint = digest_chain(digest_of(key), shape);
    header.digest = digest_chain(digest_chain_word(header.fingerprint, packing->foreign_digest), extras);

    luaL_Buffer bytes;
    luaL_buffinitsize(L, &bytes, sizeof header + key.size + shape.size + extras.size);
    luaL_addlstring(&bytes, (const char *)&header, sizeof header);
    luaL_addlstring(&bytes, key.bytes, key.size);
    luaL_addlstring(&bytes, shape.bytes, shape.size);
    luaL_addlstring(&bytes, extras.bytes, extras.size);
    luaL_pushresult(&bytes);
}

static void write_guarded(Packing *packing) {
    bool any = !packing->all_exposed && !packing->uses_all_globals;
    for (lua_Integer i = 1; i <= packing->count; i++)
        buffer_append_byte(&packing->packer->extras, (char)(any && packing_object(packing, i)->levels_read));
}

static int pack_graph(lua_State *L) {
    Packing *packing = lua_touserdata(L, PACKING);
    packing->L = L;
    for (int i = PARENTS; i <= MENTIONED; i++) lua_newtable(L);
    lua_pushglobaltable(L);
    luaL_checkstack(L, 32, NULL);
    for (lua_Integer i = 1; i <= packing->roots.count; i++) packing_write_item(packing, ROOTS, i);
    packing_write_tag(packing, REF_END);
    while (++packing->current <= packing->count) write_body(packing);
    write_guarded(packing);
    if (packing->uses_all_globals)
        packing->packer->demands.all_globals = packing->packer->demands.writes = true;

    lua_createtable(L, PACKED_BYTES, 0);
    lua_pushvalue(L, KEY);
    lua_rawseti(L, -2, PACKED_KEY);
    lua_pushinteger(L, packing->rank);
    lua_rawseti(L, -2, PACKED_RANK);
    push_bytes(packing);
    lua_rawseti(L, -2, PACKED_BYTES);
    lua_rawseti(L, GRAPHS, packing->graph);
    return 0;
}

/* Takes the items of `list` from `first` on out of it, and out of the keys of `set`. */
static void forget(lua_State *L, int list, lua_Integer first, int set) {
    for (lua_Integer i = (lua_Integer)lua_rawlen(L, list); i >= first; i--) {
        lua_rawgeti(L, list, i);
        lua_pushnil(L);
        lua_rawset(L, set);
        lua_pushnil(L);
        lua_rawseti(L, list, i);
    }
}

bool packer_add_graph(lua_State *L, Packer *packer, int key, lua_Integer rank, Roots roots) {
    Packing packing = {L, packer, roots, rank, .graph = (lua_Integer)lua_rawlen(L, packer->graphs) + 1};
    lua_Integer needs = (lua_Integer)lua_rawlen(L, packer->needs);
    buffer_clear(&packer->shape);
    buffer_clear(&packer->extras);
    buffer_clear(&packer->objects);

    lua_newtable(L);
    int objects = lua_gettop(L);
    lua_pushcfunction(L, pack_graph);
    lua_pushlightuserdata(L, &packing);
    const int arguments[] = {key,
                             roots.list,
                             packer->needs,
                             packer->graphs,
                             packer->owners,
                             packer->describe ? packer->describe : key,
                             objects};
    for (size_t i = 0; i < COUNT_OF(arguments); i++) lua_pushvalue(L, arguments[i]);
    int status = lua_pcall(L, OBJECTS, 0, 0);
    if (status != LUA_OK) {
        if (status != LUA_ERRRUN) lua_error(L);
        forget(L, objects, 1, packer->owners);
        forget(L, packer->needs, needs + 1, packer->needs);
    }
    lua_remove(L, objects);
    return status == LUA_OK;
}
