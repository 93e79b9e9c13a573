#include "worker/write_targets.h"

#include "worker/callee.h"
#include "worker/registers.h"
#include "worker/slots.h"
#include "worker/stack.h"
#include "worker/state.h"
#include "worker/unpack.h"
#include "worker/workspace.h"
#include "worker/writes.h"

#define FOLLOWED_LIMIT 8192 /* instructions in all, of the helpers that are given arguments */
#define CALL_DEPTH_LIMIT 4

/* The items of a watch, which are lists in step. */
enum { TABLES = 1, SITES, SUMMARIES };

/* The integers are stack indices. */
typedef struct Search {
    lua_State *L;
    const Code *code;
    Arena *arena;
    int own;   /* the set of the graph's functions, which are the script's */
    int known; /* the set of the tables that are watched */
    int tables, sites, summaries;
    int followed;
} Search;

/* A function, with the call that gives it its arguments, if that is known. */
typedef struct Visit {
    Callee callee;
    const char *source;
    const struct Visit *caller;
    int called_at, depth;
} Visit;

static void push_candidates(const Search *search, const Visit *visit, int pc, int target);

/* Only the driver's modules: any other is the task's own. */
static void add_required(const Search *search, const Visit *visit, int pc, int target, int list) {
    lua_State *L = search->L;
    callee_push_register(L, &visit->callee, pc, target);
    const char *function = state_library_name(L, -1);
    Slice name = register_loaded_string(visit->callee.prototype, pc - 1, target + 1);
    if (!function || strcmp(function, "require") != 0 || !name.bytes ||
        !unpack_has_module(search->code, name.bytes))
        return;
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, name.bytes) == LUA_TTABLE) list_add(L, list);
}

/* The instruction at `pc` indexes a table. Where its key is computed, it may give any field. */
static void add_fields(const Search *search, const Visit *visit, int pc, int list) {
    lua_State *L = search->L;
    const Prototype *prototype = visit->callee.prototype;
    Instruction i = prototype_instruction(prototype, pc);
    push_candidates(search, visit, pc, i.b);
    int owners = lua_gettop(L), owner = owners + 1;
    for (lua_Integer n = 1; lua_rawgeti(L, owners, n) != LUA_TNIL; n++, lua_settop(L, owners)) {
        if (i.op == OP_GETTABLE) {
            for (lua_pushnil(L); lua_next(L, owner); lua_settop(L, owner + 1))
                if (lua_istable(L, -1)) list_add(L, list);
            continue;
        }
        callee_index_top(L, i.op == OP_GETI ? value_integer(i.c) : prototype->constants[i.c]);
        if (lua_istable(L, -1)) list_add(L, list);
    }
}

static void add_argument(const Search *search, const Visit *visit, int parameter) {
    if (!visit->caller || parameter >= visit->callee.prototype->parameter_count) return;
    Instruction call = prototype_instruction(visit->caller->callee.prototype, visit->called_at);
    if (call.b && parameter >= call.b - 1) return;
    push_candidates(search, visit->caller, visit->called_at, call.a + 1 + parameter);
    lua_replace(search->L, -2);
}

/* Pushes a list of tables that the register may hold at `pc`. */
static void push_candidates(const Search *search, const Visit *visit, int pc, int target) {
    lua_State *L = search->L;
    luaL_checkstack(L, 16, NULL);
    lua_newtable(L);
    int list = lua_gettop(L), writer = register_writer(visit->callee.prototype, pc, target);
    if (writer < 0) {
        add_argument(search, visit, target);
        return;
    }
    Instruction i = prototype_instruction(visit->callee.prototype, writer);
    if (i.op == OP_MOVE || (i.op == OP_SELF && i.a != target)) {
        push_candidates(search, visit, writer, i.b);
        lua_replace(L, list);
    } else if (i.op >= OP_GETTABLE && i.op <= OP_GETFIELD) {
        add_fields(search, visit, writer, list);
    } else if (i.op == OP_CALL) {
        add_required(search, visit, writer, i.a, list);
    } else {
        callee_push_register(L, &visit->callee, pc, target);
        if (lua_istable(L, -1)) list_add(L, list);
    }
    lua_settop(L, list);
}

/* Watches the value on top of the stack, if it is a table. */
static void watch_top(const Search *search, const Visit *visit, int pc) {
    lua_State *L = search->L;
    if (!lua_istable(L, -1) || table_has(L, search->known, -1)) return;
    table_set(L, search->known, -1, -1);
    list_add(L, search->tables);
    const int *lines = visit->callee.prototype->lines;
    lua_pushfstring(L, "%s:%d", visit->source, lines ? lines[pc] : 0);
    list_add(L, search->sites);
    lua_pushinteger(
        L, (lua_Integer)object_summary(L, search->tables, (lua_Integer)lua_rawlen(L, search->tables)));
    list_add(L, search->summaries);
}

static void watch_register(const Search *search, const Visit *visit, int pc, int target) {
    lua_State *L = search->L;
    push_candidates(search, visit, pc, target);
    int list = lua_gettop(L);
    for (lua_Integer i = 1; lua_rawgeti(L, list, i) != LUA_TNIL; i++, lua_settop(L, list))
        watch_top(search, visit, pc);
}

static bool writes_first_argument(const char *library_name) {
    static const char *const names[] = {"table.insert", "table.remove", "table.sort",
                                        "rawset",       "setmetatable", "sparkl.sort"};
    for (size_t i = 0; library_name && i < COUNT_OF(names); i++)
        if (strcmp(library_name, names[i]) == 0) return true;
    return false;
}

static void search_closure(Search *search, const Visit *caller, int called_at);

static void search_call(Search *search, const Visit *visit, int pc, Instruction call) {
    lua_State *L = search->L;
    callee_push_register(L, &visit->callee, pc, call.a);
    const char *name = state_library_name(L, -1);
    if (writes_first_argument(name))
        watch_register(search, visit, pc, call.a + 1);
    else if (name && strcmp(name, "table.move") == 0)
        watch_register(search, visit, pc, call.a + (call.b == 6 ? 5 : 1));
    else if (is_lua_function(L, -1) && table_has(L, search->own, -1) && call.b != 1 &&
             visit->depth < CALL_DEPTH_LIMIT && search->followed < FOLLOWED_LIMIT)
        search_closure(search, visit, pc);
}

static void search_function(Search *search, const Visit *visit) {
    lua_State *L = search->L;
    const Prototype *prototype = visit->callee.prototype;
    if (visit->depth) search->followed += prototype->code_count;
    if (prototype->code_count > LONGEST_FUNCTION) return;
    luaL_checkstack(L, 16, NULL);
    int top = lua_gettop(L);
    for (int pc = 0; pc < prototype->code_count; pc++, lua_settop(L, top)) {
        Instruction i = prototype_instruction(prototype, pc);
        if (i.op == OP_SETTABUP) {
            callee_push_upvalue(L, &visit->callee, i.a);
            watch_top(search, visit, pc);
        } else if (i.op >= OP_SETTABLE && i.op <= OP_SETFIELD) {
            watch_register(search, visit, pc, i.a);
        } else if (i.op == OP_CALL || i.op == OP_TAILCALL) {
            search_call(search, visit, pc, i);
        } else if (i.op == OP_CLOSURE) {
            Callee inner = {&prototype->children[i.bx], .parent = &visit->callee, .made_at = pc};
            search_function(search, &(Visit){inner, visit->source, .depth = visit->depth});
        }
    }
}

/* The function is on top of the stack. */
static void search_closure(Search *search, const Visit *caller, int called_at) {
    lua_State *L = search->L;
    Callee callee = {prototype_read(L, -1, search->arena), .closure = lua_gettop(L)};
    if (!callee.prototype) raise_no_memory(L);
    lua_Debug about;
    lua_pushvalue(L, -1);
    lua_getinfo(L, ">S", &about);
    search_function(search,
                    &(Visit){callee, about.short_src, caller, called_at, caller ? caller->depth + 1 : 0});
}

void write_targets_watch(lua_State *L, int graph, const Code *code) {
    lua_createtable(L, SUMMARIES, 0);
    int watch = lua_gettop(L), objects = watch + 2;
    Search search = {L, code, &workspace_push(L)->arena, .own = objects + 1, .known = objects + 2};
    lua_rawgeti(L, graph, UNPACKED_OBJECTS);
    lua_newtable(L);
    lua_newtable(L);
    search.tables = push_item_table(L, watch, TABLES);
    search.sites = push_item_table(L, watch, SITES);
    search.summaries = push_item_table(L, watch, SUMMARIES);
    for (lua_Integer i = 1; lua_rawgeti(L, objects, i) != LUA_TNIL; i++, lua_pop(L, 1))
        if (is_lua_function(L, -1)) table_set(L, search.own, -1, -1);
    lua_pop(L, 1);
    for (lua_Integer i = 1; lua_rawgeti(L, objects, i) != LUA_TNIL; i++, lua_pop(L, 1))
        if (is_lua_function(L, -1)) search_closure(&search, NULL, 0);
    workspace_pop(L, watch + 1);
}

void write_targets_refuse(lua_State *L, int watch) {
    int top = lua_gettop(L), tables = top + 1, summaries = top + 2;
    lua_rawgeti(L, watch, TABLES);
    lua_rawgeti(L, watch, SUMMARIES);
    for (lua_Integer i = 1; lua_rawgeti(L, summaries, i) != LUA_TNIL; i++, lua_pop(L, 1)) {
        if ((uint64_t)lua_tointeger(L, -1) == object_summary(L, tables, i)) continue;
        lua_rawgeti(L, watch, SITES);
        lua_rawgeti(L, -1, i);
        raise_plain(
            L,
            "%s: the function writes into a table of a module or a class. A worker has its own, so the "
            "change would be lost: use collect, or an accumulator (sc:accumulator). To keep a "
            "connection or a cache there, let a function of the module store it",
            lua_tostring(L, -1));
    }
    lua_settop(L, top);
}
