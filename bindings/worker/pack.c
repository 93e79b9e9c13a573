#include "worker/pack.h"

#include "base/digest.h"
#include "record/codec.h"
#include "worker/accumulator.h"
#include "worker/broadcast.h"
#include "worker/inspect.h"
#include "worker/modules.h"
#include "worker/records.h"
#include "worker/registers.h"
#include "worker/slots.h"
#include "worker/stack.h"
#include "worker/state.h"

#define GRAPH_SIZE_LIMIT (VALUE_SIZE_LIMIT - MIB)

static const char targets[3] = {0};

/* What Packer.objects holds for each. */
typedef struct PackedObject {
    size_t counts_at; /* in the shape */
    int levels_read;  /* the least by any way that leads to it: see register_levels_read */
} PackedObject;

/* One graph being packed, inside a protected call. */
typedef struct Packing {
    lua_State *L;
    Packer *packer;
    Roots roots;
    lua_Integer rank, graph;
    lua_Integer count;   /* of objects so far */
    lua_Integer current; /* the one whose body is being written, or 0 */
    int function;        /* its stack index, if it is a function */
    bool uses_all_globals;
    int levels_read;  /* of the value being written, by way of the object that holds it */
    bool all_exposed; /* a table turned out to be exposed after its body was written */
    uint64_t foreign_digest;
} Packing;

/* That call's stack. */
enum {
    PACKING = 1,
    KEY,
    ROOTS,
    NEEDS,
    GRAPHS,
    OWNERS,
    DESCRIBE,
    OBJECTS,
    PARENTS,
    GLOBALS,
    MENTIONED,
    GLOBAL_TABLE
};

void packer_push_target(lua_State *L, int ref) {
    lua_pushlightuserdata(L, (void *)&targets[ref - REF_GLOBALS]);
}

static int target_at(lua_State *L, int index) {
    for (int ref = REF_GLOBALS; ref <= REF_CLASSES; ref++)
        if (lua_touserdata(L, index) == &targets[ref - REF_GLOBALS]) return ref;
    return 0;
}

void packer_release(Packer *packer) {
    buffer_destroy(&packer->shape);
    buffer_destroy(&packer->extras);
    buffer_destroy(&packer->objects);
    buffer_destroy(&packer->code);
    buffer_destroy(&packer->result);
    table_entries_destroy(&packer->entries);
    arena_destroy(&packer->arena);
}

static int packer_destroy(lua_State *L) {
    packer_release(lua_touserdata(L, 1));
    return 0;
}

Packer *packer_push(lua_State *L, const char *label) {
    luaL_checkstack(L, 40, NULL);
    Packer *packer = userdata_push(L, sizeof *packer, 0, "sparkl.Packer", packer_destroy);
    packer->label = label;
    packer->needs = lua_gettop(L) + 1;
    packer->graphs = packer->needs + 1;
    packer->owners = packer->needs + 2;
    lua_newtable(L);
    lua_settop(L, packer->owners);
    packer_restart(L, packer);
    return packer;
}

void packer_restart(lua_State *L, Packer *packer) {
    lua_createtable(L, 2, 0);
    lua_replace(L, packer->graphs);
    lua_newtable(L);
    lua_replace(L, packer->owners);
    packer->out_of_order = false;
}

void packer_need(lua_State *L, int needs, int index) {
    if (table_has(L, needs, index)) return;
    table_set(L, needs, index, index);
    lua_pushvalue(L, index);
    list_add(L, needs);
}

static void name_change(lua_State *L, lua_Integer first) {
    int object = lua_gettop(L) + 1, key = object + 1;
    lua_rawgeti(L, ROOTS, first);
    lua_rawgeti(L, ROOTS, first + 1);
    if (target_at(L, object)) return;
    if (modules_find_place(L, object))
        modules_describe_place(L, key + 1);
    else
        lua_pushstring(L, class_name(L, object));
    slot_extend_path(L, object, key);
}

static void name_root(lua_State *L, int root, void *data) {
    const Roots *roots = data;
    int top = lua_gettop(L);
    lua_Integer at = 1;
    for (; at < roots->count; at++, lua_pop(L, 1))
        if (lua_rawgeti(L, ROOTS, at) && lua_rawequal(L, -1, root)) break;
    if (roots->names)
        lua_pushstring(L, roots->names[at - 1]);
    else
        name_change(L, at - (at - 1) % 3);
    keep_top(L, top);
}

static const char *push_path(Packing *packing, lua_Integer parent, int value) {
    return graph_push_path(packing->L, (GraphObjects){OBJECTS, PARENTS, GLOBALS}, parent, value, name_root,
                           &packing->roots);
}

static _Noreturn void refuse_value(Packing *packing, int value) {
    static const char *const reasons[][2] = {
        {LUA_FILEHANDLE, "a file handle. Open the file inside the function, or use mapPartitions"},
        {"sparkl.RDD", "an RDD, which only the driver can use. Join with it, or collect it first"},
        {"sparkl.Context", "the context, which only the driver can use"},
        {"sparkl.Partitioner", "a partitioner, which only the driver can use"},
    };
    lua_State *L = packing->L;
    const char *reason = lua_isthread(L, value) ? "a coroutine. Create it inside the function"
                         : lua_isfunction(L, value)
                             ? "a C function that is in no library or module. Make it inside the function"
                             : "a userdata. Make it inside the function, or in a module that it requires";
    const char *type = luaL_getmetafield(L, value, "__name") == LUA_TSTRING ? lua_tostring(L, -1) : "";
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (strcmp(type, reasons[i][0]) == 0) reason = reasons[i][1];
    raise_plain(L, "%s: cannot send '%s' to the workers: it is %s", packing->packer->label,
                push_path(packing, packing->current, value), reason);
}

static _Noreturn void refuse_assignment(Packing *packing, Mention mention) {
    lua_State *L = packing->L;
    lua_Debug function;
    lua_pushvalue(L, packing->function);
    lua_getinfo(L, ">S", &function);
    lua_rawgeti(L, PARENTS, packing->current);
    lua_Integer parent = lua_tointeger(L, -1);
    const char *who = parent || !packing->roots.names
                          ? lua_pushfstring(L, "'%s'", push_path(packing, parent, packing->function))
                          : "the function";
    bool is_global = mention.kind == MENTION_GLOBAL_ASSIGNED;
    raise_plain(L,
                "%s: %s assigns to the %s '%s' (%s:%d). A task works on a copy, so the change would be lost: "
                "%suse an accumulator (sc:accumulator) to count or gather",
                packing->packer->label, who, is_global ? "global" : "captured variable",
                lua_pushlstring(L, mention.name.bytes, mention.name.size), function.short_src, mention.line,
                is_global ? "declare it local, or " : "");
}

static void write_tag(Packing *packing, int tag) {
    buffer_append_byte(&packing->packer->shape, (char)tag);
}

static void write_u32(Buffer *buffer, uint32_t word) {
    buffer_append(buffer, &word, sizeof word);
}

static void write_value(Packing *packing, int value);

static void write_item(Packing *packing, int table, lua_Integer item) {
    lua_rawgeti(packing->L, table, item);
    write_value(packing, lua_gettop(packing->L));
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
    write_tag(packing, tag);
    PackedObject object = {packing->packer->shape.size, lua_istable(L, value) ? packing->levels_read : 0};
    buffer_append(&packing->packer->objects, &object, sizeof object);
    if (packing->packer->objects.failed) raise_no_memory(L);
}

static PackedObject *object_of(const Packing *packing, lua_Integer number) {
    return (PackedObject *)packing->packer->objects.bytes + (uint32_t)number - 1;
}

static void limit_levels_read(Packing *packing, lua_Integer owner, int levels) {
    if (owner >> 32 != packing->graph || levels >= object_of(packing, owner)->levels_read) return;
    object_of(packing, owner)->levels_read = levels;
    if ((uint32_t)owner <= packing->current) packing->all_exposed = true;
}

static void write_known(Packing *packing, lua_Integer owner) {
    lua_State *L = packing->L;
    limit_levels_read(packing, owner, packing->levels_read);
    if (owner >> 32 == packing->graph) {
        write_tag(packing, REF_OBJECT);
    } else {
        write_tag(packing, REF_FOREIGN);
        lua_rawgeti(L, GRAPHS, owner >> 32);
        int graph = lua_gettop(L);
        write_item(packing, graph, PACKED_KEY);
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
    write_tag(packing, REF_NAMED);
    write_item(packing, module, MODULE_NAME);
    write_item(packing, module, MODULE_VERSION);
    lua_pushvalue(L, place);
    do luaL_checkstack(L, 8, NULL);
    while (lua_rawgeti(L, -1, PLACE_PARENT) != LUA_TNIL);
    for (int inner = lua_gettop(L) - 2; inner > module; inner--) write_item(packing, inner, PLACE_KEY);
    write_tag(packing, REF_END);
}

static bool write_class(Packing *packing, int value) {
    lua_State *L = packing->L;
    const char *name = class_name(L, value);
    if (!name) return false;
    classes_push(L);
    lua_getfield(L, -1, name);
    if (!lua_rawequal(L, -1, value)) return false;
    packer_need(L, NEEDS, value);
    write_tag(packing, REF_CLASS);
    value_append(&packing->packer->shape, value_text(name));
    return true;
}

static int add_to_buffer(lua_State *L, const void *bytes, size_t size, void *buffer) {
    (void)L;
    buffer_append(buffer, bytes, size);
    return 0;
}

static void write_new_function(Packing *packing, int value) {
    Buffer *extras = &packing->packer->extras;
    add_object(packing, value, REF_NEW_FUNCTION);
    write_u32(extras, 0);
    size_t start = extras->size;
    lua_pushvalue(packing->L, value);
    lua_dump(packing->L, add_to_buffer, extras, 0);
    if (!extras->failed) store_u32(extras->bytes + start - 4, (uint32_t)(extras->size - start));
}

static void write_broadcast(Packing *packing, int value, const Broadcast *broadcast) {
    lua_State *L = packing->L;
    Packer *packer = packing->packer;
    if (!broadcast->blob)
        raise_plain(L, "%s: the broadcast '%s' is of a context that has stopped", packer->label,
                    push_path(packing, packing->current, value));
    if (!packer->embeds_broadcasts) packer_need(L, NEEDS, value);
    lua_getiuservalue(L, value, BROADCAST_NEEDS);
    int needs = lua_gettop(L);
    for (lua_Integer i = 1; lua_rawgeti(L, needs, i) != LUA_TNIL; i++, lua_pop(L, 1))
        packer_need(L, NEEDS, needs + 1);
    packer->demands.all_globals |= broadcast->demands.all_globals;
    packer->demands.any_module |= broadcast->demands.any_module;
    packer->demands.writes |= broadcast->demands.writes;
    write_tag(packing, REF_BROADCAST);
    buffer_append(&packer->shape, &broadcast->fingerprint, sizeof broadcast->fingerprint);
    uint64_t id = packer->embeds_broadcasts ? EMBEDDED_BLOB : broadcast->blob->id;
    buffer_append(&packer->extras, &id, sizeof id);
    if (id == EMBEDDED_BLOB)
        buffer_append(&packer->extras, broadcast->blob->bytes.bytes, broadcast->blob->bytes.size);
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
    write_tag(packing, REF_END);
    if (lua_isstring(L, -1))
        write_value(packing, lua_gettop(L));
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
        write_tag(packing, REF_METATABLE_KEY);
    } else if (target_at(L, value)) {
        write_tag(packing, target_at(L, value));
    } else if (packing->packer->describe) {
        write_description(packing, value);
    } else {
        refuse_value(packing, value);
    }
}

static void write_object(Packing *packing, int value) {
    lua_State *L = packing->L;
    if (table_get(L, OWNERS, value) != LUA_TNIL) {
        write_known(packing, lua_tointeger(L, -1));
    } else if (lua_rawequal(L, value, GLOBAL_TABLE)) {
        packing->uses_all_globals = true;
        write_tag(packing, REF_ENVIRONMENT);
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

static void write_value(Packing *packing, int value) {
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
        write_value(packing, key);
        lua_pop(L, 1);
    }
    for (lua_pushnil(L); entries->has_others && lua_next(L, table); lua_pop(L, 1)) {
        Value scalar;
        if (record_scalar(L, key, &scalar)) continue;
        write_value(packing, key);
        write_value(packing, key + 1);
        count++;
    }
    write_tag(packing, REF_END);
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
    PackedObject *object = object_of(packing, packing->current);
    if (lua_getmetatable(L, table)) object->levels_read = 0;
    packing->levels_read = object->levels_read ? object->levels_read - 1 : 0;
    pin_keys(L, table);
    int item = lua_gettop(L) + 1;
    uint32_t counts[2] = {0};
    for (; lua_rawgeti(L, table, counts[0] + 1) != LUA_TNIL; counts[0]++, lua_pop(L, 1))
        write_value(packing, item);
    write_tag(packing, REF_END);
    counts[1] = write_fields(packing, table, counts[0]);
    if (!lua_getmetatable(L, table)) lua_pushnil(L);
    write_value(packing, lua_gettop(L));
    if (packer->shape.failed) raise_no_memory(L);
    memcpy(packer->shape.bytes + object_of(packing, packing->current)->counts_at, counts, sizeof counts);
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
    write_value(packing, name);
    write_value(packing, name + 1);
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
        limit_levels_read(packing, lua_tointeger(packing->L, -1), mention.levels_read);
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
        if (!packing->packer->describe) refuse_assignment(packing, mention);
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

    packing->levels_read = LEVELS_FOLLOWED; /* until its mentions say less */
    for (int i = 1; lua_getupvalue(L, function, i); i++, lua_pop(L, 1)) {
        const char *name = state_library_name(L, -1);
        if (name && strcmp(name, "require") == 0) packer->demands.any_module = true;
        if (lua_rawequal(L, -1, GLOBAL_TABLE))
            write_tag(packing, REF_ENVIRONMENT);
        else
            write_value(packing, function + 1);
    }
    write_tag(packing, REF_END);
    packing->function = function;
    inspect_mentions(L, function, prototype, take_mention, packing);
    write_tag(packing, REF_END);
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
        write_value(packing, object + 1);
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
        buffer_append_byte(&packing->packer->extras, (char)(any && object_of(packing, i)->levels_read));
}

static int pack_graph(lua_State *L) {
    Packing *packing = lua_touserdata(L, PACKING);
    packing->L = L;
    for (int i = PARENTS; i <= MENTIONED; i++) lua_newtable(L);
    lua_pushglobaltable(L);
    luaL_checkstack(L, 32, NULL);
    for (lua_Integer i = 1; i <= packing->roots.count; i++) write_item(packing, ROOTS, i);
    write_tag(packing, REF_END);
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
