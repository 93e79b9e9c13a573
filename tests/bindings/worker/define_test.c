#include "worker/define.h"

#include <criterion/criterion.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>

#include "worker/code.h"
#include "worker/state.h"

/* Fails every request for more memory once `*left` of them have been granted. */
static void *allocate(void *left, void *block, size_t size, size_t new_size) {
    if (new_size == 0) {
        free(block);
        return NULL;
    }
    if ((!block || new_size > size) && --*(long *)left < 0) return NULL;
    return realloc(block, new_size);
}

static lua_State *new_state(long *left, const char *source) {
    *left = LONG_MAX;
    lua_State *L = lua_newstate(allocate, left);
    luaL_openlibs(L);
    state_open(L, false);
    lua_setglobal(L, "sparkl");
    state_seal(L);
    cr_assert_eq(luaL_dostring(L, source), LUA_OK, "%s", lua_tostring(L, -1));
    return L;
}

static int define_map(lua_State *L) {
    StepDefinition step = step_define(L, &(StepSpec){STEP_MAP, "map", "here", .slots = {1}});
    lua_pushinteger(L, (lua_Integer)code_read(step.code).header.fingerprint);
    return 1;
}

/* Defines the function at the bottom of the stack. */
static bool try_define(lua_State *L, lua_Integer *fingerprint) {
    lua_settop(L, 1);
    lua_pushcfunction(L, define_map);
    lua_pushvalue(L, 1);
    bool defined = lua_pcall(L, 1, 1, 0) == LUA_OK;
    *fingerprint = lua_tointeger(L, -1);
    return defined;
}

static lua_Integer fingerprint_of(const char *source) {
    long left;
    lua_Integer fingerprint;
    lua_State *L = new_state(&left, source);
    cr_assert(try_define(L, &fingerprint), "%s", lua_tostring(L, -1));
    lua_close(L);
    return fingerprint;
}

Test(define, a_fingerprint_ignores_lines_names_and_the_order_of_fields) {
    cr_assert_eq(fingerprint_of("local t = {} for i = 1, 500 do t['k' .. i] = {i} end "
                                "return function(x) return t[x] end"),
                 fingerprint_of("local by = {} for i = 500, 1, -1 do by['k' .. i] = {i} end\n\n"
                                "return function(key)\n -- a comment\n return by[key]\n end"));
}

Test(define, a_fingerprint_covers_all_that_decides_the_result) {
    static const char *const sources[] = {
        "local n = 1 return function(x) return x + n end",
        "local n = 1.0 return function(x) return x + n end",
        "local n = 2 return function(x) return x + n end",
        "local n = 1 return function(x) return x - n end",
        "n = 1 return function(x) return x + n end",
        "n = 2 return function(x) return x + n end",
        "local f = math.floor return function(x) return f(x) end",
        "local f = math.ceil return function(x) return f(x) end",
        "local f = function(x) return x + 1 end return function(x) return f(x) end",
        "local f = function(x) return x + 2 end return function(x) return f(x) end",
        "local a = {} local b = a return function() return a == b end",
        "local a = {} local b = {} return function() return a == b end",
        "local a = {} local b = setmetatable({}, {}) return function() return a == b end",
        "string.n = 1 return function(s) return s.n end",
        "string.n = 2 return function(s) return s.n end",
        "sparkl.class('C', {n = 1}) return function(s) return s.n end",
        "sparkl.class('C', {n = 2}) return function(s) return s.n end",
    };
    lua_Integer fingerprints[COUNT_OF(sources)];
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        fingerprints[i] = fingerprint_of(sources[i]);
        for (size_t j = 0; j < i; j++) cr_assert_neq(fingerprints[i], fingerprints[j], "%s", sources[i]);
    }
}

Test(define, running_out_of_memory_anywhere_leaves_no_trace) {
    static const char source[] = "local stringx, shared = require 'pl.stringx', {1, {2}} "
                                 "stringx.extra = shared sparkl.class('C', {shared}) "
                                 "function helper(s) return stringx.strip(s), shared end "
                                 "return function(s) return helper(s) end";
    lua_Integer wanted = fingerprint_of(source), fingerprint;
    long left, failures = 0;
    for (long granted = 0;; granted += 1 + granted / 16, failures++) {
        lua_State *L = new_state(&left, source);
        left = granted;
        bool defined = try_define(L, &fingerprint);
        left = LONG_MAX;
        cr_assert(defined || try_define(L, &fingerprint));
        cr_assert_eq(fingerprint, wanted, "after %ld allocations", granted);
        lua_close(L);
        if (defined) break;
    }
    cr_assert_gt(failures, 20);
}
