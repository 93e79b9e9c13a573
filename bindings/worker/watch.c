#include "worker/watch.h"

#include <stdio.h>

#include "worker/fingerprint.h"
#include "worker/library.h"
#include "worker/stack.h"

#define ATTRIBUTED_LEVELS 32
#define REMEMBERED_LIMIT 1000 /* sightings for one module */

/* A sighting is remembered as its kind and then its name. */
enum { SIGHT_FILE = 'f', SIGHT_VARIABLE = 'v', SIGHT_UNKNOWABLE = 'u', SIGHT_MODULE = 'm' };

/* Keys in the registry. */
static const char watch_key = 0;
static const char files_key = 0; /* module name -> its file */
static const char sightings_key =
    0;                             /* a module's chunk name -> what its code has read, as a list and a set */
static const char told_key = 0;    /* module name -> Watch.serial when its sightings were last told */
static const char trusted_key = 0; /* a set of module names */

static Watch *watch_of(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &watch_key);
    Watch *watch = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (watch && watch->update) watch->update(watch, L);
    return watch;
}

Witness *state_watch(lua_State *L, Witness *witness) {
    Watch *watch = watch_of(L);
    Witness *former = watch->witness;
    watch->witness = witness;
    watch->serial++;
    return former;
}

static void tell(lua_State *L, const Watch *watch, int kind, const char *name);

static void tell_of_module(lua_State *L, const Watch *watch, const char *name) {
    int top = lua_gettop(L);
    luaL_checkstack(L, 12, NULL);
    registry_push_table(L, &told_key, NULL);
    registry_push_table(L, &files_key, NULL);
    bool is_told = lua_getfield(L, top + 1, name) && (uint64_t)lua_tointeger(L, -1) == watch->serial;
    if (!is_told && lua_getfield(L, top + 2, name) != LUA_TNIL) {
        const char *file = lua_tostring(L, -1);
        lua_pushinteger(L, (lua_Integer)watch->serial);
        lua_setfield(L, top + 1, name);
        registry_push_table(L, &trusted_key, NULL);
        if (lua_getfield(L, -1, name) == LUA_TNIL) witness_file(watch->witness, file);
        registry_push_table(L, &sightings_key, NULL);
        lua_pushfstring(L, "@%s", file);
        bool any = lua_rawget(L, -2) != LUA_TNIL;
        for (lua_Integer i = 1; any && lua_rawgeti(L, -1, i) != LUA_TNIL; i++, lua_pop(L, 1))
            tell(L, watch, *lua_tostring(L, -1), lua_tostring(L, -1) + 1);
    }
    lua_settop(L, top);
}

static void tell(lua_State *L, const Watch *watch, int kind, const char *name) {
    if (!watch->witness) return;
    if (kind == SIGHT_FILE) witness_file(watch->witness, name);
    if (kind == SIGHT_VARIABLE) witness_variable(watch->witness, name);
    if (kind == SIGHT_UNKNOWABLE) witness_unknowable(watch->witness, name);
    if (kind == SIGHT_MODULE) tell_of_module(L, watch, name);
}

/* Adds the sighting to the list on top of the stack. */
static void remember_in(lua_State *L, int kind, const char *name) {
    int list = lua_gettop(L);
    if (lua_rawlen(L, list) < REMEMBERED_LIMIT)
        lua_pushfstring(L, "%c%s", kind, name);
    else
        lua_pushfstring(L, "%c%s", SIGHT_UNKNOWABLE, "more files than can be remembered for a module");
    if (table_has(L, list, -1)) return;
    table_set(L, list, -1, -1);
    list_add(L, list);
}

/* Remembers the sighting for every module that has a call in progress. */
static void remember(lua_State *L, const Watch *watch, int kind, const char *name) {
    int top = lua_gettop(L), sightings = top + 1;
    registry_push_table(L, &sightings_key, NULL);
    lua_Debug call;
    for (int level = 1; level < ATTRIBUTED_LEVELS && lua_getstack(L, level, &call); level++) {
        lua_getinfo(L, "S", &call);
        if (*call.source != '@') continue;
        if (lua_getfield(L, sightings, call.source) == LUA_TNIL && watch->loading) {
            lua_newtable(L);
            lua_pushvalue(L, -1);
            lua_setfield(L, sightings, call.source);
        }
        if (lua_istable(L, -1)) remember_in(L, kind, name);
        lua_settop(L, sightings);
    }
    lua_settop(L, top);
}

static void sight(lua_State *L, int kind, const char *name) {
    const Watch *watch = watch_of(L);
    if (!watch || (!watch->witness && !watch->update)) return;
    luaL_checkstack(L, 8, NULL);
    tell(L, watch, kind, name);
    if (watch->update) remember(L, watch, kind, name);
}

void watch_unknowable(lua_State *L, const char *what) {
    sight(L, SIGHT_UNKNOWABLE, what);
}

void watch_variable(lua_State *L, const char *name) {
    sight(L, SIGHT_VARIABLE, name);
}

void watch_use_module(lua_State *L, int name) {
    tell(L, watch_of(L), SIGHT_MODULE, lua_tostring(L, name));
}

void watch_trust_module(lua_State *L, int name) {
    registry_push_table(L, &trusted_key, NULL);
    table_set(L, -1, name, name);
    lua_pop(L, 1);
}

static bool is_stdin(lua_State *L, int index) {
    const luaL_Stream *file = luaL_testudata(L, index, LUA_FILEHANDLE);
    return file && file->f == stdin;
}

static int watched_open(lua_State *L) {
    const char *mode = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "r";
    if (lua_isstring(L, 1) && (*mode == 'r' || strncmp(mode, "a+", 2) == 0))
        sight(L, SIGHT_FILE, lua_tostring(L, 1));
    return library_call_original(L);
}

/* dofile and loadfile. */
static int watched_load(lua_State *L) {
    if (lua_isstring(L, 1))
        sight(L, SIGHT_FILE, lua_tostring(L, 1));
    else
        watch_unknowable(L, "standard input");
    return library_call_original(L);
}

static int watched_input(lua_State *L) {
    if (lua_isstring(L, 1)) sight(L, SIGHT_FILE, lua_tostring(L, 1));
    return library_call_original(L);
}

static int watched_read(lua_State *L) {
    lua_getfield(L, LUA_REGISTRYINDEX, "_IO_input");
    if (is_stdin(L, -1)) watch_unknowable(L, "standard input");
    lua_pop(L, 1);
    return library_call_original(L);
}

static int watched_lines(lua_State *L) {
    return lua_isnoneornil(L, 1) ? watched_read(L) : watched_input(L);
}

/* A file's `read` and `lines`. */
static int watched_method(lua_State *L) {
    if (is_stdin(L, 1)) watch_unknowable(L, "standard input");
    return library_call_original(L);
}

static int watched_getenv(lua_State *L) {
    if (lua_isstring(L, 1)) sight(L, SIGHT_VARIABLE, lua_tostring(L, 1));
    return library_call_original(L);
}

static int watched_clock(lua_State *L) {
    watch_unknowable(L, "the clock");
    return library_call_original(L);
}

static int watched_time(lua_State *L) {
    if (lua_isnoneornil(L, 1)) return watched_clock(L);
    sight(L, SIGHT_VARIABLE, "TZ");
    return library_call_original(L);
}

static int watched_date(lua_State *L) {
    if (lua_isnoneornil(L, 2)) return watched_clock(L);
    sight(L, SIGHT_VARIABLE, "TZ");
    return library_call_original(L);
}

static int watched_command(lua_State *L) {
    watch_unknowable(L, "a command");
    return library_call_original(L);
}

static int watched_tmpname(lua_State *L) {
    watch_unknowable(L, "a temporary file's name");
    return library_call_original(L);
}

static void note_module_file(lua_State *L, int name, int file) {
    int top = lua_gettop(L);
    registry_push_table(L, &files_key, NULL);
    table_set(L, -1, name, file);
    registry_push_table(L, &sightings_key, NULL);
    luaL_getsubtable(L, top + 2, lua_pushfstring(L, "@%s", lua_tostring(L, file)));
    lua_settop(L, top);
}

static int watched_require(lua_State *L) {
    const char *name = luaL_checkstring(L, 1);
    Watch *watch = watch_of(L);
    lua_settop(L, 1);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, 1);
    watch->loading++;
    int status = lua_pcall(L, 1, LUA_MULTRET, 0);
    watch->loading--;
    if (status != LUA_OK) return lua_error(L);
    if (lua_type(L, 3) == LUA_TSTRING && *lua_tostring(L, 3) != ':') note_module_file(L, 1, 3);
    sight(L, SIGHT_MODULE, name);
    return lua_gettop(L) - 1;
}

static void wrap_file_methods(lua_State *L) {
    static const char *const names[] = {"read", "lines"};
    int top = lua_gettop(L);
    if (luaL_getmetatable(L, LUA_FILEHANDLE) == LUA_TTABLE && lua_getfield(L, -1, "__index") == LUA_TTABLE)
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            lua_getfield(L, top + 2, names[i]);
            lua_pushcclosure(L, watched_method, 1);
            lua_setfield(L, top + 2, names[i]);
        }
    lua_settop(L, top);
}

Watch *watch_open(lua_State *L) {
    static const struct {
        const char *library, *name;
        lua_CFunction function;
    } wrappers[] = {
        {"io", "open", watched_open},          {"io", "input", watched_input},
        {"io", "read", watched_read},          {"io", "lines", watched_lines},
        {"io", "popen", watched_command},      {"os", "execute", watched_command},
        {"os", "getenv", watched_getenv},      {"os", "clock", watched_clock},
        {"os", "time", watched_time},          {"os", "date", watched_date},
        {"os", "tmpname", watched_tmpname},    {LUA_GNAME, "dofile", watched_load},
        {LUA_GNAME, "loadfile", watched_load}, {LUA_GNAME, "require", watched_require},
    };
    Watch *watch = lua_newuserdatauv(L, sizeof *watch, 0);
    *watch = (Watch){0};
    lua_rawsetp(L, LUA_REGISTRYINDEX, &watch_key);
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        library_wrap(L, wrappers[i].library, wrappers[i].name, wrappers[i].function);
    wrap_file_methods(L);
    return watch;
}
