#include "worker/watch.h"

#include <stdio.h>

#include "worker/fingerprint.h"
#include "worker/library.h"
#include "worker/stack.h"

#define ATTRIBUTED_LEVELS 32
#define REMEMBERED_LIMIT 1000 /* sightings for one module */

/* A sighting is a Read, or has this kind and a module's name. */
#define SIGHT_MODULE ((ReadKind)(READ_CIRCUMSTANCE + 1))

/* Keys in the registry. */
static const char watch_key = 0;
static const char files_key = 0; /* module name -> the sighting of its file, or false if it did not load */
static const char sightings_key = 0; /* chunk name -> what a module's code has read, as a list and a set */
static const char told_key = 0;      /* module name -> Watch.serial when its sightings were last told */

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

/* A remembered sighting keeps its stamp: a module may go on using what it read of a file that has changed. */
static void push_sighting(lua_State *L, Read read) {
    char head[1 + sizeof read.stamp] = {(char)read.kind};
    store_u64(head + 1, read.stamp);
    lua_pushlstring(L, head, sizeof head);
    lua_pushstring(L, read.name);
    lua_concat(L, 2);
}

static Read sighting_at(lua_State *L, int index) {
    const char *bytes = lua_tostring(L, index);
    return (Read){(ReadKind)*bytes, bytes + 1 + sizeof(uint64_t), load_u64(bytes + 1)};
}

typedef void (*Teller)(lua_State *L, const Watch *watch, Read read);

/* Tells of the files that a search along `path` tries, up to the first that is there. Returns whether one is.
 */
static bool search(lua_State *L, const Watch *watch, const char *name, const char *path, Teller teller) {
    int top = lua_gettop(L);
    bool found = false;
    for (const char *at = luaL_gsub(L, path, LUA_PATH_MARK, name); *at && !found; lua_pop(L, 1)) {
        size_t size = strcspn(at, LUA_PATH_SEP);
        Read read = read_of_file(lua_pushlstring(L, at, size));
        teller(L, watch, read);
        found = read.stamp != 0;
        at += size + (at[size] != '\0');
    }
    lua_settop(L, top);
    return found;
}

static void tell(lua_State *L, const Watch *watch, Read read);

/* Another file could come to hide a module's, or to provide one that was missing. */
static void tell_of_search(lua_State *L, const Watch *watch, const char *name) {
    static const char *const paths[] = {"path", "cpath"};
    int top = lua_gettop(L);
    tell(L, watch, (Read){READ_CIRCUMSTANCE, CIRCUMSTANCE_SEARCH, 0});
    name = luaL_gsub(L, name, ".", LUA_DIRSEP);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    bool done = lua_getfield(L, -1, "package") != LUA_TTABLE;
    for (size_t i = 0; !done && i < COUNT_OF(paths); i++)
        done = lua_getfield(L, top + 3, paths[i]) == LUA_TSTRING &&
               search(L, watch, name, lua_tostring(L, -1), tell);
    lua_settop(L, top);
}

static void tell_of_sightings(lua_State *L, const Watch *watch, const char *file) {
    registry_push_table(L, &sightings_key, NULL);
    lua_pushfstring(L, "@%s", file);
    bool any = lua_rawget(L, -2) != LUA_TNIL;
    for (lua_Integer i = 1; any && lua_rawgeti(L, -1, i) != LUA_TNIL; i++, lua_pop(L, 1))
        tell(L, watch, sighting_at(L, -1));
}

static void tell_of_module(lua_State *L, const Watch *watch, const char *name) {
    int top = lua_gettop(L);
    luaL_checkstack(L, 16, NULL);
    registry_push_table(L, &told_key, NULL);
    registry_push_table(L, &files_key, NULL);
    bool is_told = lua_getfield(L, top + 1, name) && (uint64_t)lua_tointeger(L, -1) == watch->serial;
    if (!is_told && lua_getfield(L, top + 2, name) != LUA_TNIL) {
        Read file = lua_isstring(L, -1) ? sighting_at(L, -1) : (Read){0};
        lua_pushinteger(L, (lua_Integer)watch->serial);
        lua_setfield(L, top + 1, name);
        if (!watch->covers || !watch->covers(L, name)) {
            if (file.name) tell(L, watch, file);
            tell_of_search(L, watch, name);
        }
        if (file.name) tell_of_sightings(L, watch, file.name);
    }
    lua_settop(L, top);
}

static void tell(lua_State *L, const Watch *watch, Read read) {
    if (!watch->witness) return;
    if (read.kind == SIGHT_MODULE)
        tell_of_module(L, watch, read.name);
    else
        witness_note(watch->witness, read);
}

/* Adds the sighting to the list on top of the stack. */
static void remember_in(lua_State *L, Read read) {
    int list = lua_gettop(L);
    if (lua_rawlen(L, list) >= REMEMBERED_LIMIT)
        read = (Read){READ_UNKNOWABLE, "more files than can be remembered for a module", 0};
    push_sighting(L, read);
    if (table_has(L, list, -1)) return;
    table_set(L, list, -1, -1);
    list_add(L, list);
}

/* Remembers the sighting for every module that has a call in progress. */
static void remember(lua_State *L, const Watch *watch, Read read) {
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
        if (lua_istable(L, -1)) remember_in(L, read);
        lua_settop(L, sightings);
    }
    lua_settop(L, top);
}

static void tell_and_remember(lua_State *L, const Watch *watch, Read read) {
    luaL_checkstack(L, 8, NULL);
    tell(L, watch, read);
    if (watch->update) remember(L, watch, read);
}

/* NULL if no sighting would be told or remembered. */
static const Watch *interested(lua_State *L) {
    const Watch *watch = watch_of(L);
    return watch && (watch->witness || watch->update) ? watch : NULL;
}

static void sight(lua_State *L, Read read) {
    const Watch *watch = interested(L);
    if (watch) tell_and_remember(L, watch, read);
}

static void sight_file(lua_State *L, int path) {
    const Watch *watch = lua_isstring(L, path) ? interested(L) : NULL;
    if (watch) tell_and_remember(L, watch, read_of_file(lua_tostring(L, path)));
}

void watch_unknowable(lua_State *L, const char *what) {
    sight(L, (Read){READ_UNKNOWABLE, what, 0});
}

void watch_variable(lua_State *L, const char *name) {
    if (interested(L)) sight(L, read_of_variable(name));
}

void watch_broadcast(lua_State *L) {
    sight(L, (Read){READ_CIRCUMSTANCE, "broadcasts", 0});
}

void watch_use_module(lua_State *L, int name) {
    tell(L, watch_of(L), (Read){SIGHT_MODULE, lua_tostring(L, name), 0});
}

static bool is_stdin(lua_State *L, int index) {
    const luaL_Stream *file = luaL_testudata(L, index, LUA_FILEHANDLE);
    return file && file->f == stdin;
}

static int watched_open(lua_State *L) {
    const char *mode = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "r";
    if (*mode == 'r' || strncmp(mode, "a+", 2) == 0) sight_file(L, 1);
    return library_call_original(L);
}

/* dofile and loadfile. */
static int watched_load(lua_State *L) {
    if (lua_isstring(L, 1))
        sight_file(L, 1);
    else
        watch_unknowable(L, "standard input");
    return library_call_original(L);
}

/* io.input and package.loadlib. */
static int watched_input(lua_State *L) {
    sight_file(L, 1);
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

/* Renaming a file to itself is the usual way to ask whether it is there. */
static int watched_rename(lua_State *L) {
    if (lua_rawequal(L, 1, 2)) sight_file(L, 1);
    return library_call_original(L);
}

static int watched_searchpath(lua_State *L) {
    const char *name = luaL_checkstring(L, 1), *path = luaL_checkstring(L, 2);
    const char *separator = luaL_optstring(L, 3, "."), *replacement = luaL_optstring(L, 4, LUA_DIRSEP);
    const Watch *watch = interested(L);
    int top = lua_gettop(L);
    if (watch) {
        tell_and_remember(L, watch, (Read){READ_CIRCUMSTANCE, CIRCUMSTANCE_SEARCH, 0});
        search(L, watch, *separator ? luaL_gsub(L, name, separator, replacement) : name, path,
               tell_and_remember);
    }
    lua_settop(L, top);
    return library_call_original(L);
}

static int watched_getenv(lua_State *L) {
    if (lua_isstring(L, 1)) watch_variable(L, lua_tostring(L, 1));
    return library_call_original(L);
}

static int watched_clock(lua_State *L) {
    watch_unknowable(L, "the clock");
    return library_call_original(L);
}

static int watched_time(lua_State *L) {
    if (lua_isnoneornil(L, 1)) return watched_clock(L);
    watch_variable(L, "TZ");
    return library_call_original(L);
}

static int watched_date(lua_State *L) {
    if (lua_isnoneornil(L, 2)) return watched_clock(L);
    watch_variable(L, "TZ");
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

/* `file` is 0 for a module that did not load. */
static void note_module_file(lua_State *L, int name, int file) {
    int top = lua_gettop(L);
    registry_push_table(L, &files_key, NULL);
    if (file)
        push_sighting(L, read_of_file(lua_tostring(L, file)));
    else
        lua_pushboolean(L, false);
    table_set(L, top + 1, name, -1);
    registry_push_table(L, &sightings_key, NULL);
    if (file) luaL_getsubtable(L, top + 3, lua_pushfstring(L, "@%s", lua_tostring(L, file)));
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
    if (status == LUA_ERRMEM) return lua_error(L);
    if (status != LUA_OK) note_module_file(L, 1, 0);
    if (lua_type(L, 3) == LUA_TSTRING && *lua_tostring(L, 3) != ':') note_module_file(L, 1, 3);
    sight(L, (Read){SIGHT_MODULE, name, 0});
    return status == LUA_OK ? lua_gettop(L) - 1 : lua_error(L);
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
        {"io", "open", watched_open},
        {"io", "input", watched_input},
        {"io", "read", watched_read},
        {"io", "lines", watched_lines},
        {"io", "popen", watched_command},
        {"os", "execute", watched_command},
        {"os", "getenv", watched_getenv},
        {"os", "clock", watched_clock},
        {"os", "time", watched_time},
        {"os", "date", watched_date},
        {"os", "tmpname", watched_tmpname},
        {LUA_GNAME, "dofile", watched_load},
        {LUA_GNAME, "loadfile", watched_load},
        {LUA_GNAME, "require", watched_require},
        {"os", "rename", watched_rename},
        {"package", "loadlib", watched_input},
        {"package", "searchpath", watched_searchpath},
    };
    Watch *watch = lua_newuserdatauv(L, sizeof *watch, 0);
    *watch = (Watch){0};
    lua_rawsetp(L, LUA_REGISTRYINDEX, &watch_key);
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        library_wrap(L, wrappers[i].library, wrappers[i].name, wrappers[i].function);
    wrap_file_methods(L);
    return watch;
}
