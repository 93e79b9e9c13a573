#include "worker/unpack.h"

#include <assert.h>

#include "record/codec.h"
#include "worker/broadcast.h"
#include "worker/copies.h"
#include "worker/module_code.h"
#include "worker/records.h"
#include "worker/slots.h"
#include "worker/stack.h"
#include "worker/tally.h"
#include "worker/watch.h"
#include "worker/worker.h"
#include "worker/writes.h"

/* Keys in the registry. */
static const char require_key = 0;     /* Lua's `require`, whatever becomes of the global */
static const char settled_key = 0;     /* the set of modules whose settled patch is applied */
static const char patches_key = 0;     /* digest -> patch, weak */
static const char applied_key = 0;     /* patch key -> the patch in force */
static const char pristine_key = 0;    /* object -> slot -> {its value before any patch} */
static const char withheld_key = 0;    /* REF_WITHHELD */
static const char own_classes_key = 0; /* name -> the worker's table for that class */
static const char broadcasts_key = 0;  /* blob id -> its unpacked graph */

/* One graph being unpacked. The integers are stack indices. */
typedef struct Unpacking {
    lua_State *L;
    const char *at, *extra;
    int graphs; /* key -> an earlier graph of the same step */
    int unpacked, objects, parents, environment, absent;
    lua_Integer count, current;
} Unpacking;

static void registry_clear(lua_State *L, const void *key) {
    lua_pushnil(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

/* Pushes the slot's value as it was before any patch. */
static void push_pristine(lua_State *L, int object, int key) {
    int top = lua_gettop(L);
    registry_push_table(L, &pristine_key, "k");
    if (table_get(L, -1, object) != LUA_TNIL && table_get(L, -1, key) != LUA_TNIL)
        lua_rawgeti(L, -1, 1);
    else
        slot_get(L, object, key);
    keep_top(L, top);
}

/* For a global that the driver did not have: the host may give its workers some of their own. */
static void push_own_global(lua_State *L, int name) {
    lua_pushglobaltable(L);
    push_pristine(L, lua_gettop(L), name);
    lua_remove(L, -2);
}

static void refuse_withheld(lua_State *L, int name) {
    registry_push_table(L, &withheld_key, NULL);
    if (table_has(L, -1, name))
        luaL_error(
            L,
            "the global '%s' is set on the driver, but was not sent to the workers: a task has only the "
            "globals that its functions mention by name, and that can be copied",
            lua_tostring(L, name));
}

static int index_globals(lua_State *L) {
    refuse_withheld(L, 2);
    return 0;
}

/* Its upvalue is the set of the globals that were nil when the step was defined. */
static int index_environment(lua_State *L) {
    if (table_has(L, lua_upvalueindex(1), 2)) {
        push_own_global(L, 2);
        return 1;
    }
    refuse_withheld(L, 2);
    lua_pushglobaltable(L);
    lua_pushvalue(L, 2);
    lua_gettable(L, -2);
    return 1;
}

static int assign_environment(lua_State *L) {
    return luaL_error(L,
                      "a task cannot set the global '%s', since the change would be lost: use a local, or an "
                      "accumulator (sc:accumulator) to count or gather",
                      luaL_tolstring(L, 2, NULL));
}

void unpack_open(lua_State *L) {
    module_code_watch(L, true);
    lua_getglobal(L, "require");
    lua_rawsetp(L, LUA_REGISTRYINDEX, &require_key);
    lua_pushglobaltable(L);
    if (!lua_getmetatable(L, -1)) {
        lua_createtable(L, 0, 1);
        lua_pushcfunction(L, index_globals);
        lua_setfield(L, -2, "__index");
        lua_setmetatable(L, -2);
        lua_pushnil(L);
    }
    lua_pop(L, 2);
}

static void push_subtable(lua_State *L, int table, int key) {
    if (table_get(L, table, key) != LUA_TNIL) return;
    lua_pop(L, 1);
    lua_newtable(L);
    table_set(L, table, key, -1);
}

static void remember_pristine(lua_State *L, int object, int key) {
    int top = lua_gettop(L);
    registry_push_table(L, &pristine_key, "k");
    push_subtable(L, top + 1, object);
    if (!table_has(L, top + 2, key)) {
        lua_createtable(L, 1, 0);
        slot_get(L, object, key);
        lua_rawseti(L, -2, 1);
        table_set(L, top + 2, key, -1);
    }
    lua_settop(L, top);
}

typedef enum Change { CHANGE_APPLY, CHANGE_UNDO, CHANGE_SETTLE } Change;

static void run_changes(lua_State *L, int patch, Change change) {
    int top = lua_gettop(L), classes = top + 1, roots = top + 2, object = top + 3, key = top + 4;
    classes_push(L);
    lua_rawgeti(L, patch, UNPACKED_ROOTS);
    for (lua_Integer at = 1; lua_rawgeti(L, roots, at) != LUA_TNIL; at += 3, lua_settop(L, roots)) {
        lua_rawgeti(L, roots, at + 1);
        if (change == CHANGE_APPLY) remember_pristine(L, object, key);
        if (change == CHANGE_UNDO)
            push_pristine(L, object, key);
        else
            lua_rawgeti(L, roots, at + 2);
        if (lua_rawequal(L, object, classes) && lua_istable(L, -1))
            class_register(L, key, -1);
        else
            slot_set(L, object, key);
    }
    lua_settop(L, top);
}

static bool apply_patch(lua_State *L, int patch) {
    int top = lua_gettop(L), applied = top + 1, key = top + 2, former = top + 3;
    registry_push_table(L, &applied_key, NULL);
    lua_rawgeti(L, patch, UNPACKED_KEY);
    bool displaces = table_get(L, applied, key) != LUA_TNIL && !lua_rawequal(L, former, patch);
    if (!lua_rawequal(L, former, patch)) {
        worker_of(L)->patch_epoch++;
        lua_pushnil(L);
        table_set(L, applied, key, -1);
        if (displaces) run_changes(L, former, CHANGE_UNDO);
        run_changes(L, patch, CHANGE_APPLY);
        table_set(L, applied, key, patch);
    }
    lua_settop(L, top);
    return displaces;
}

bool unpack_apply(lua_State *L, int patches) {
    bool displaced = false;
    luaL_checkstack(L, 20, NULL);
    for (lua_Integer i = 1; lua_rawgeti(L, patches, i) != LUA_TNIL; i++, lua_pop(L, 1))
        displaced |= apply_patch(L, lua_gettop(L));
    lua_pop(L, 1);
    return displaced;
}

/* If the driver has loaded another version of the module since this worker did, the worker's is dropped. */
static void expect_version(lua_State *L, int name, int version) {
    if (!module_code_expect(L, name, version)) return;
    lua_pushnil(L);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    table_set(L, -1, name, -2);
    registry_push_table(L, &settled_key, NULL);
    table_set(L, -1, name, -3);
    lua_pop(L, 3);
    registry_clear(L, &patches_key);
    copies_forget(L);
}

static void push_module(lua_State *L, int name) {
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (table_get(L, -1, name) != LUA_TNIL) return;
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &require_key) == LUA_TNIL)
        raise_plain(L, "the module '%s' is not there in tasks", lua_tostring(L, name));
    lua_pushvalue(L, name);
    lua_call(L, 1, 1);
}

static uint32_t read_u32(const char **at) {
    *at += sizeof(uint32_t);
    return load_u32(*at - sizeof(uint32_t));
}

static bool read_end(Unpacking *unpacking) {
    if (*unpacking->at != REF_END) return false;
    unpacking->at++;
    return true;
}

static void read_value(Unpacking *unpacking);

static _Noreturn void refuse_missing(Unpacking *unpacking, int name, const char *path) {
    lua_State *L = unpacking->L;
    lua_pushvalue(L, name);
    for (unpacking->at = path; !read_end(unpacking); lua_concat(L, 2)) {
        read_value(unpacking);
        record_describe_key(L, lua_gettop(L));
        lua_remove(L, -2);
    }
    raise_plain(L, "'%s' is there on the driver, but not in tasks", lua_tostring(L, -1));
}

static void read_named(Unpacking *unpacking) {
    lua_State *L = unpacking->L;
    int name = lua_gettop(L) + 1, object = name + 1;
    read_value(unpacking);
    read_value(unpacking);
    if (!lua_isnil(L, -1)) expect_version(L, name, name + 1);
    push_module(L, name);
    keep_top(L, name);
    const char *path = unpacking->at;
    for (; !read_end(unpacking); keep_top(L, name)) {
        read_value(unpacking);
        push_pristine(L, object, object + 1);
    }
    if (lua_isnil(L, object)) refuse_missing(unpacking, name, path);
}

static const Blob *find_blob(Worker *worker, uint64_t id, Error *error) {
    if (worker->task) return blob_fetch(worker->task, id, error);
    for (size_t i = 0; i < worker->blob_count; i++)
        if (worker->blobs[i]->id == id) return worker->blobs[i];
    error_set(error, ERROR_USAGE, "a broadcast is not available here");
    return NULL;
}

static void push_graph(lua_State *L, const Graph *graph, int graphs);

/* Unpacks and pushes the broadcast's graph at `bytes`, and returns its end. The handle is its last object. */
static const char *push_broadcast(lua_State *L, const char *bytes) {
    Graph graph;
    const char *end = graph_read(bytes, &graph);
    push_graph(L, &graph, 0);
    int unpacked = lua_gettop(L);
    lua_rawgeti(L, unpacked, UNPACKED_OBJECTS);
    lua_rawgeti(L, unpacked, UNPACKED_ROOTS);
    lua_rawgeti(L, -1, 1);
    broadcast_wrap_in_task(L);
    lua_pushvalue(L, -1);
    list_add(L, unpacked + 1);
    lua_rawseti(L, unpacked, UNPACKED_HANDLE);
    lua_settop(L, unpacked);
    return end;
}

/* One that a foreach has written into is unpacked afresh. */
static void push_shared_broadcast(lua_State *L, uint64_t id) {
    registry_push_table(L, &broadcasts_key, NULL);
    int known = lua_gettop(L);
    if (lua_rawgeti(L, known, (lua_Integer)id) != LUA_TNIL && !broadcasts_changed(L, known + 1)) return;
    Error error;
    const Blob *blob = find_blob(worker_of(L), id, &error);
    if (!blob) raise_plain(L, "%s", error.message);
    push_broadcast(L, blob->bytes.bytes);
    lua_pushvalue(L, -1);
    lua_rawseti(L, known, (lua_Integer)id);
}

static void read_broadcast(Unpacking *unpacking) {
    lua_State *L = unpacking->L;
    uint64_t id = load_u64(unpacking->extra);
    unpacking->extra += sizeof id;
    unpacking->at += sizeof(uint64_t);
    if (id == EMBEDDED_BLOB)
        unpacking->extra = push_broadcast(L, unpacking->extra);
    else
        push_shared_broadcast(L, id);
    int graph = lua_gettop(L);
    lua_pushinteger(L, UNPACKED_BROADCASTS);
    push_subtable(L, unpacking->unpacked, graph + 1);
    table_set(L, -1, graph, graph);
    lua_rawgeti(L, graph, UNPACKED_HANDLE);
}

void unpack_sweep_broadcasts(lua_State *L) {
    Error error;
    registry_push_table(L, &broadcasts_key, NULL);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        if (find_blob(worker_of(L), (uint64_t)lua_tointeger(L, -2), &error)) continue;
        lua_pushnil(L);
        lua_rawseti(L, -4, lua_tointeger(L, -3));
    }
    lua_pop(L, 1);
}

static void read_new_object(Unpacking *unpacking, int tag) {
    lua_State *L = unpacking->L;
    if (tag == REF_NEW_TABLE) {
        uint32_t items = read_u32(&unpacking->at), fields = read_u32(&unpacking->at);
        lua_createtable(L, (int)items, (int)fields);
    } else if (tag == REF_NEW_ACCUMULATOR) {
        tally_push_accumulator(L, read_u32(&unpacking->at));
    } else {
        uint32_t size = read_u32(&unpacking->extra);
        if (luaL_loadbufferx(L, unpacking->extra, size, "=?", "b") != LUA_OK) lua_error(L);
        unpacking->extra += size;
    }
    lua_pushvalue(L, -1);
    lua_rawseti(L, unpacking->objects, ++unpacking->count);
    lua_pushinteger(L, unpacking->current);
    lua_rawseti(L, unpacking->parents, unpacking->count);
}

/* Leaves the value on top of the stack, maybe with others under it. */
static void read_reference(Unpacking *unpacking, int tag) {
    lua_State *L = unpacking->L;
    switch (tag) {
    case REF_OBJECT: lua_rawgeti(L, unpacking->objects, read_u32(&unpacking->at)); break;
    case REF_FOREIGN:
        read_value(unpacking);
        lua_rawget(L, unpacking->graphs);
        assert(lua_istable(L, -1));
        lua_rawgeti(L, -1, UNPACKED_OBJECTS);
        lua_rawgeti(L, -1, read_u32(&unpacking->at));
        break;
    case REF_NAMED: read_named(unpacking); break;
    case REF_CLASS:
        registry_push_table(L, &own_classes_key, NULL);
        read_value(unpacking);
        push_subtable(L, lua_gettop(L) - 1, lua_gettop(L));
        break;
    case REF_BROADCAST: read_broadcast(unpacking); break;
    case REF_ENVIRONMENT: lua_pushvalue(L, unpacking->environment); break;
    case REF_METATABLE_KEY: slot_push_metatable_key(L); break;
    case REF_GLOBALS: lua_pushglobaltable(L); break;
    case REF_WITHHELD: registry_push_table(L, &withheld_key, NULL); break;
    case REF_CLASSES: classes_push(L); break;
    default: read_new_object(unpacking, tag);
    }
}

static void read_value(Unpacking *unpacking) {
    lua_State *L = unpacking->L;
    int tag = (unsigned char)*unpacking->at;
    if (tag < REF_END || tag >= TAG_SHORT_STRING) {
        Value scalar;
        unpacking->at = value_read(unpacking->at, &scalar);
        record_push(L, scalar);
        return;
    }
    int top = lua_gettop(L);
    luaL_checkstack(L, 20, NULL);
    unpacking->at++;
    read_reference(unpacking, tag);
    keep_top(L, top);
}

static void read_table(Unpacking *unpacking, int table) {
    lua_State *L = unpacking->L;
    for (lua_Integer i = 1; !read_end(unpacking); i++) {
        read_value(unpacking);
        lua_rawseti(L, table, i);
    }
    while (!read_end(unpacking)) {
        read_value(unpacking);
        read_value(unpacking);
        lua_rawset(L, table);
    }
    read_value(unpacking);
    lua_setmetatable(L, table);
}

static void read_function(Unpacking *unpacking, int function) {
    lua_State *L = unpacking->L;
    unpacking->at += sizeof(uint64_t);
    for (int i = 1; !read_end(unpacking); i++) {
        read_value(unpacking);
        lua_setupvalue(L, function, i);
    }
    for (; !read_end(unpacking); lua_pop(L, 2)) {
        read_value(unpacking);
        read_value(unpacking);
        if (lua_isnil(L, -1)) {
            lua_pop(L, 1);
            table_set(L, unpacking->absent, -1, -1);
            push_own_global(L, lua_gettop(L));
        }
        table_set(L, unpacking->environment, -2, -1);
    }
}

static void read_body(Unpacking *unpacking) {
    lua_State *L = unpacking->L;
    int object = lua_gettop(L) + 1, type = lua_rawgeti(L, unpacking->objects, unpacking->current);
    if (type == LUA_TTABLE) {
        read_table(unpacking, object);
    } else if (type == LUA_TFUNCTION) {
        read_function(unpacking, object);
    } else {
        read_value(unpacking);
        lua_setiuservalue(L, object, 1);
    }
    lua_pop(L, 1);
}

/* Pushes the set of absent globals, and guards the environment with it. */
static int guard_environment(lua_State *L, int environment) {
    lua_newtable(L);
    lua_createtable(L, 0, 2);
    lua_pushvalue(L, -2);
    lua_pushcclosure(L, index_environment, 1);
    lua_setfield(L, -2, "__index");
    lua_pushcfunction(L, assign_environment);
    lua_setfield(L, -2, "__newindex");
    lua_setmetatable(L, environment);
    return lua_gettop(L);
}

static void push_graph(lua_State *L, const Graph *graph, int graphs) {
    luaL_checkstack(L, 32, "broadcasts are nested too deeply");
    lua_createtable(L, UNPACKED_GUARDED, 0);
    int unpacked = lua_gettop(L), roots = push_item_table(L, unpacked, UNPACKED_ROOTS);
    lua_pushlstring(L, graph->key.bytes, graph->key.size);
    lua_rawseti(L, unpacked, UNPACKED_KEY);
    Unpacking unpacking = {L, graph->shape.bytes, graph->extras.bytes, .graphs = graphs,
                           .unpacked = unpacked};
    unpacking.objects = push_item_table(L, unpacked, UNPACKED_OBJECTS);
    unpacking.parents = push_item_table(L, unpacked, UNPACKED_PARENTS);
    unpacking.environment = push_item_table(L, unpacked, UNPACKED_GLOBALS);
    unpacking.absent = guard_environment(L, unpacking.environment);

    for (lua_Integer i = 1; !read_end(&unpacking); i++) {
        read_value(&unpacking);
        lua_rawseti(L, roots, i);
    }
    while (++unpacking.current <= unpacking.count) read_body(&unpacking);
    assert(unpacking.at == graph->shape.bytes + graph->shape.size);
    lua_pushlstring(L, unpacking.extra, (size_t)unpacking.count);
    lua_rawseti(L, unpacked, UNPACKED_GUARDED);
    if (graph->header.uses_all_globals) {
        /* Through _G, a function can write into its environment as into any captured table. */
        lua_pushvalue(L, unpacking.environment);
        lua_rawseti(L, unpacking.objects, unpacking.count + 1);
    }
    lua_settop(L, unpacked);
}

#define SETTLED_VERSION_AT (sizeof SETTLED_PATCH)
#define SETTLED_NAME_AT (SETTLED_VERSION_AT + MODULE_VERSION_SIZE + 1)

static bool is_settled(const Graph *graph) {
    return graph->key.size >= SETTLED_NAME_AT &&
           memcmp(graph->key.bytes, SETTLED_PATCH " ", SETTLED_VERSION_AT) == 0;
}

static void push_settled_name(lua_State *L, const Graph *graph) {
    lua_pushlstring(L, graph->key.bytes + SETTLED_NAME_AT, graph->key.size - SETTLED_NAME_AT);
}

/* If the graph is a settled patch, loads its module, and applies it once for each loading. */
static bool settle(lua_State *L, const Graph *graph) {
    if (!is_settled(graph)) return false;
    int top = lua_gettop(L), name = top + 1, settled = top + 3;
    push_settled_name(L, graph);
    lua_pushlstring(L, graph->key.bytes + SETTLED_VERSION_AT, MODULE_VERSION_SIZE);
    expect_version(L, name, name + 1);
    registry_push_table(L, &settled_key, NULL);
    if (!table_has(L, settled, name)) {
        push_module(L, name);
        push_graph(L, graph, 0);
        run_changes(L, lua_gettop(L), CHANGE_SETTLE);
        table_set(L, settled, name, name);
    }
    lua_settop(L, top);
    return true;
}

/* Equal patches are one object, so a module's state is left alone for as long as the steps agree on it. */
static void push_patch(lua_State *L, const Graph *graph, int graphs) {
    int top = lua_gettop(L);
    registry_push_table(L, &patches_key, "v");
    lua_pushinteger(L, (lua_Integer)graph->header.digest);
    if (table_get(L, top + 1, top + 2) == LUA_TNIL) {
        push_graph(L, graph, graphs);
        table_set(L, top + 1, top + 2, -1);
    }
    keep_top(L, top);
}

void unpack_watch_modules(lua_State *L, const Code *code) {
    Graph graph;
    const char *at = code->graphs;
    for (uint32_t i = 0; i < code->header.patch_count; i++) {
        at = graph_read(at, &graph);
        if (!is_settled(&graph)) continue;
        push_settled_name(L, &graph);
        watch_use_module(L, lua_gettop(L));
        lua_pop(L, 1);
    }
}

bool unpack_has_module(const Code *code, const char *name) {
    Graph graph;
    const char *at = code->graphs;
    for (uint32_t i = 0; i < code->header.patch_count; i++) {
        at = graph_read(at, &graph);
        if (is_settled(&graph) &&
            slice_equal((Slice){graph.key.bytes + SETTLED_NAME_AT, graph.key.size - SETTLED_NAME_AT},
                        slice_of(name)))
            return true;
    }
    return false;
}

bool unpack_code(lua_State *L, const Code *code) {
    luaL_checkstack(L, 32, NULL);
    int patches = lua_gettop(L) + 1, graphs = patches + 1, patch = patches + 2;
    lua_createtable(L, (int)code->header.patch_count, 0);
    lua_createtable(L, 0, (int)code->header.patch_count);
    bool displaced = false;
    Graph graph;
    const char *at = graph_read(code->graphs, &graph);
    for (uint32_t i = 0; i < code->header.patch_count; i++, at = graph_read(at, &graph)) {
        if (settle(L, &graph)) continue;
        push_patch(L, &graph, graphs);
        displaced |= apply_patch(L, patch);
        lua_rawgeti(L, patch, UNPACKED_KEY);
        lua_pushvalue(L, patch);
        lua_rawset(L, graphs);
        list_add(L, patches);
    }
    push_graph(L, &graph, graphs);
    keep_top(L, patches);
    return displaced;
}
