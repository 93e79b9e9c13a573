/* The way into every public function. It is a C closure because Lua keeps the frame of a function that
 * tail-calls one, so the script's line is there to be found, with the operation's name just below it. */
#include <stdarg.h>
#include <stdio.h>

#include "api/core.h"
#include "worker/state.h"

/* The last two are a method's: the function and line that looked it up. In a chain of calls over several
 * lines, Lua gives every call the first line, and only the look-ups their own. */
enum { ENTRY_NAME = 1, ENTRY_BODY, ENTRY_METATABLE, ENTRY_CALLER, ENTRY_LINE };

static int entry_finish(lua_State *L, int status, lua_KContext context) {
    (void)status;
    (void)context;
    return lua_gettop(L);
}

static bool has_own_self(lua_State *L) {
    if (lua_isnil(L, lua_upvalueindex(ENTRY_METATABLE))) return true;
    if (lua_type(L, 1) != LUA_TUSERDATA || !lua_getmetatable(L, 1)) return false;
    bool same = lua_rawequal(L, -1, lua_upvalueindex(ENTRY_METATABLE));
    lua_pop(L, 1);
    return same;
}

/* Spark's methods of these names take a last flag that changes no result. */
static bool takes_hint(const char *name) {
    static const char *const names[] = {
        "map", "flatMap", "mapPartitions", "mapPartitionsWithIndex", "unpersist", "toLocalIterator"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0) return true;
    return false;
}

/* A call that is the last argument may bring more: `require`'s path, `assert`'s message or `gsub`'s count. */
static bool is_harmless(lua_State *L, int argument, const char *name) {
    switch (lua_type(L, argument)) {
    case LUA_TNIL: return true;
    case LUA_TBOOLEAN: return takes_hint(name);
    case LUA_TSTRING: return argument > 2;
    default: return lua_isinteger(L, argument) && lua_type(L, argument - 1) == LUA_TSTRING;
    }
}

/* Lua would drop them, and `count(isOdd)` would count everything. */
static void refuse_surplus_arguments(lua_State *L) {
    lua_Debug body;
    lua_pushvalue(L, lua_upvalueindex(ENTRY_BODY));
    lua_getinfo(L, ">u", &body);
    const char *name = lua_tostring(L, lua_upvalueindex(ENTRY_NAME));
    int most = body.nparams - 1;
    for (int at = body.nparams + 1; !body.isvararg && at <= lua_gettop(L); at++) {
        if (is_harmless(L, at, name)) continue;
        if (most > 0)
            call_fail(L, "it takes at most %d argument%s, so argument %d would be ignored", most,
                      most == 1 ? "" : "s", at - 1);
        call_fail(L, "it takes no arguments%s",
                  lua_isfunction(L, at) ? ": apply the function first, with filter or map" : "");
    }
}

static int entry(lua_State *L) {
    if (!has_own_self(L)) {
        const char *name = lua_tostring(L, lua_upvalueindex(ENTRY_NAME));
        return call_fail(L, "it is a method, so call it with a colon: write :%s(...), not .%s(...)", name,
                         name);
    }
    if (!lua_isnil(L, lua_upvalueindex(ENTRY_METATABLE))) refuse_surplus_arguments(L);
    lua_pushvalue(L, lua_upvalueindex(ENTRY_BODY));
    lua_insert(L, 1);
    lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, entry_finish);
    return lua_gettop(L);
}

/* Stack: the outermost entry so far, or nil. */
static void note_entry(lua_State *L, lua_Debug *frame) {
    lua_getinfo(L, "f", frame);
    if (lua_tocfunction(L, -1) == entry)
        lua_replace(L, -2);
    else
        lua_pop(L, 1);
}

static int line_of_call(lua_State *L, lua_Debug *frame) {
    int top = lua_gettop(L);
    lua_getinfo(L, "fl", frame);
    int line = frame->currentline;
    if (!lua_isnil(L, top) && lua_getupvalue(L, top, ENTRY_CALLER) && lua_rawequal(L, -1, -2)) {
        lua_getupvalue(L, top, ENTRY_LINE);
        if (lua_tointeger(L, -1) > line) line = (int)lua_tointeger(L, -1);
    }
    lua_settop(L, top);
    return line;
}

void api_current_call(lua_State *L, Call *call) {
    *call = (Call){.site = "[C]", .operation = "sparkl"};
    if (!lua_checkstack(L, 4)) return;
    int top = lua_gettop(L);
    lua_pushnil(L);
    lua_Debug frame;
    for (int level = 0; lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "S", &frame);
        if (*frame.what == 'C') {
            note_entry(L, &frame);
        } else if (strncmp(frame.source, LIBRARY_CHUNK_PREFIX, strlen(LIBRARY_CHUNK_PREFIX)) != 0) {
            snprintf(call->site, sizeof call->site, "%s:%d", frame.short_src, line_of_call(L, &frame));
            break;
        }
    }
    if (!lua_isnil(L, -1) && lua_getupvalue(L, -1, ENTRY_NAME))
        snprintf(call->operation, sizeof call->operation, "%s", lua_tostring(L, -1));
    lua_settop(L, top);
}

static int raise_located(lua_State *L, const char *message) {
    Call call;
    api_current_call(L, &call);
    size_t size = strlen(call.operation);
    if (strncmp(message, call.operation, size) == 0 && (message[size] == ':' || message[size] == ' '))
        lua_pushfstring(L, "%s: %s", call.site, message);
    else
        lua_pushfstring(L, "%s: %s: %s", call.site, call.operation, message);
    return lua_error(L);
}

int api_raise(lua_State *L, const Error *error) {
    return raise_located(L, error->message);
}

int call_fail(lua_State *L, const char *format, ...) {
    Error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    return api_raise(L, &error);
}

void call_protected(lua_State *L, int arguments, int results) {
    int status = lua_pcall(L, arguments, results, 0);
    if (status == LUA_OK) return;
    if (status == LUA_ERRRUN && lua_type(L, -1) == LUA_TSTRING) raise_located(L, lua_tostring(L, -1));
    lua_error(L);
}

int call_located(lua_State *L, lua_CFunction body) {
    lua_pushcfunction(L, body);
    lua_insert(L, 1);
    call_protected(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

static int core_entry(lua_State *L) {
    luaL_checkstring(L, ENTRY_NAME);
    luaL_checktype(L, ENTRY_BODY, LUA_TFUNCTION);
    lua_settop(L, ENTRY_BODY);
    lua_pushnil(L);
    lua_pushcclosure(L, entry, ENTRY_METATABLE);
    return 1;
}

enum { CLASS_METATABLE = 1, CLASS_METHODS, CLASS_MISSING };

static int find_method(lua_State *L) {
    lua_settop(L, 2);
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(CLASS_METHODS)) == LUA_TNIL) {
        lua_pushvalue(L, lua_upvalueindex(CLASS_MISSING));
        lua_pushvalue(L, 2);
        lua_call(L, 1, 1);
        return 1;
    }
    lua_pushvalue(L, lua_upvalueindex(CLASS_METATABLE));
    lua_Debug caller;
    bool has_caller = lua_getstack(L, 1, &caller) && lua_getinfo(L, "fl", &caller);
    if (has_caller) lua_pushinteger(L, caller.currentline);
    lua_pushcclosure(L, entry, has_caller ? ENTRY_LINE : ENTRY_METATABLE);
    return 1;
}

static int core_set_methods(lua_State *L) {
    luaL_checktype(L, CLASS_METATABLE, LUA_TTABLE);
    luaL_checktype(L, CLASS_METHODS, LUA_TTABLE);
    lua_settop(L, CLASS_MISSING);
    lua_pushvalue(L, CLASS_METATABLE);
    lua_insert(L, 1);
    lua_pushcclosure(L, find_method, CLASS_MISSING);
    lua_setfield(L, 1, "__index");
    return 0;
}

static int core_body_of(lua_State *L) {
    if (lua_tocfunction(L, 1) == entry)
        lua_getupvalue(L, 1, ENTRY_BODY);
    else
        lua_settop(L, 1);
    return 1;
}

static int core_call(lua_State *L) {
    Call call;
    api_current_call(L, &call);
    lua_pushstring(L, call.site);
    lua_pushstring(L, call.operation);
    return 2;
}

void core_add_calls(lua_State *L) {
    static const luaL_Reg functions[] = {{"entry", core_entry},
                                         {"setMethods", core_set_methods},
                                         {"bodyOf", core_body_of},
                                         {"call", core_call},
                                         {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
