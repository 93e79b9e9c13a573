#include "worker/library.h"

#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "worker/sort.h"
#include "worker/stack.h"
#include "worker/watch.h"
#include "worker/worker.h"

#define POLL_INSTRUCTIONS 10000
#define DRIVERS_RANDOM "the driver's random numbers"

/* Pops a value into `library.name`, or with `wraps` a closure of it over what is there. */
static void replace(lua_State *L, const char *library, const char *name, bool wraps) {
    int value = lua_gettop(L);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, library) == LUA_TTABLE && lua_getfield(L, -1, name) != LUA_TNIL) {
        if (wraps)
            lua_pushcclosure(L, lua_tocfunction(L, value), 1);
        else
            lua_copy(L, value, -1);
        lua_setfield(L, -2, name);
    }
    lua_settop(L, value - 1);
}

void library_wrap(lua_State *L, const char *library, const char *name, lua_CFunction function) {
    lua_pushcfunction(L, function);
    replace(L, library, name, true);
}

int library_call_original(lua_State *L) {
    /* Without a call of its own, a C function names itself and its caller's line in an error. */
    lua_CFunction original = lua_tocfunction(L, lua_upvalueindex(1));
    if (original && !lua_upvalueid(L, lua_upvalueindex(1), 1)) return original(L);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

static int draw(lua_State *L, Random *random) {
    int count = lua_gettop(L);
    if (count == 0) {
        lua_pushnumber(L, random_fraction(random));
        return 1;
    }
    if (count > 2) return luaL_error(L, "wrong number of arguments");
    lua_Integer low = count == 2 ? luaL_checkinteger(L, 1) : 1, high = luaL_checkinteger(L, count);
    if (count == 1 && high == 0) {
        lua_pushinteger(L, (lua_Integer)random_next(random));
        return 1;
    }
    luaL_argcheck(L, low <= high, count, "interval is empty");
    uint64_t drawn = (uint64_t)low + random_up_to(random, (uint64_t)high - (uint64_t)low);
    lua_pushinteger(L, (lua_Integer)drawn);
    return 1;
}

static uint64_t seed_argument(lua_State *L, int index) {
    int is_integer;
    lua_Number number = luaL_optnumber(L, index, 0);
    lua_Integer integer = lua_tointegerx(L, index, &is_integer);
    return is_integer ? (uint64_t)integer : load_u64(&number);
}

/* Without an argument it goes on from the present sequence, so that runs still repeat. */
static int reseed(lua_State *L, Random *random) {
    uint64_t first = lua_isnone(L, 1) ? random_next(random) : seed_argument(L, 1),
             second = seed_argument(L, 2);
    *random = random_seeded(first, second, 0);
    lua_pushinteger(L, (lua_Integer)first);
    lua_pushinteger(L, (lua_Integer)second);
    return 2;
}

static int driver_random(lua_State *L) {
    watch_unknowable(L, DRIVERS_RANDOM);
    return draw(L, lua_touserdata(L, lua_upvalueindex(1)));
}

static int driver_randomseed(lua_State *L) {
    watch_unknowable(L, DRIVERS_RANDOM);
    return reseed(L, lua_touserdata(L, lua_upvalueindex(1)));
}

static Random *task_sequence(lua_State *L) {
    Worker *worker = worker_of(L);
    return worker->step ? &worker->step->random : &worker->random;
}

static int task_random(lua_State *L) {
    return draw(L, task_sequence(L));
}

static int task_randomseed(lua_State *L) {
    return reseed(L, task_sequence(L));
}

/* table.sort's stack. It sorts positions in a copy, so an error leaves the list as it was. */
enum { LIST = 1, COMPARATOR, ITEMS };

static bool item_is_less(void *data, uint64_t a, uint64_t b) {
    lua_State *L = data;
    lua_rawgeti(L, ITEMS, (lua_Integer)a);
    lua_rawgeti(L, ITEMS, (lua_Integer)b);
    bool less = lua_compare(L, -2, -1, LUA_OPLT);
    lua_pop(L, 2);
    return less;
}

static bool comparator_says_less(void *data, uint64_t a, uint64_t b) {
    lua_State *L = data;
    lua_pushvalue(L, COMPARATOR);
    lua_rawgeti(L, ITEMS, (lua_Integer)a);
    lua_rawgeti(L, ITEMS, (lua_Integer)b);
    lua_call(L, 2, 1);
    bool less = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return less;
}

static int table_sort(lua_State *L) {
    if (!lua_isuserdata(L, LIST)) luaL_checktype(L, LIST, LUA_TTABLE);
    lua_Integer count = luaL_len(L, LIST);
    if (count < 2) return 0;
    luaL_argcheck(L, count < INT_MAX, LIST, "array too big");
    if (!lua_isnoneornil(L, COMPARATOR)) luaL_checktype(L, COMPARATOR, LUA_TFUNCTION);
    lua_settop(L, COMPARATOR);
    lua_createtable(L, (int)count, 0);
    uint64_t *positions = lua_newuserdatauv(L, 2 * (size_t)count * sizeof *positions, 0);
    for (lua_Integer i = 1; i <= count; i++) {
        positions[i - 1] = (uint64_t)i;
        lua_geti(L, LIST, i);
        lua_rawseti(L, ITEMS, i);
    }
    sort_words(positions, positions + count, (size_t)count,
               lua_isnil(L, COMPARATOR) ? item_is_less : comparator_says_less, L);
    for (lua_Integer i = 1; i <= count; i++) {
        lua_rawgeti(L, ITEMS, (lua_Integer)positions[i - 1]);
        lua_seti(L, LIST, i);
    }
    return 0;
}

/* system(3) would have the whole process ignore Ctrl-C meanwhile. */
static int execute(lua_State *L) {
    const char *command = luaL_optstring(L, 1, NULL);
    if (!command) {
        lua_pushboolean(L, true);
        return 1;
    }
    pid_t child;
    int status = -1;
    errno =
        posix_spawn(&child, "/bin/sh", NULL, NULL, (char *[]){"sh", "-c", (char *)command, NULL}, environ);
    if (errno) return luaL_execresult(L, status);
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR) return luaL_execresult(L, -1);
    errno = 0;
    return luaL_execresult(L, status);
}

void library_open_driver(lua_State *L, Random *random) {
    library_wrap(L, "os", "execute", execute);
    lua_pushlightuserdata(L, random);
    lua_pushcclosure(L, driver_random, 1);
    replace(L, "math", "random", false);
    lua_pushlightuserdata(L, random);
    lua_pushcclosure(L, driver_randomseed, 1);
    replace(L, "math", "randomseed", false);
    library_wrap(L, "table", "sort", table_sort);
}

static int refuse_exit(lua_State *L) {
    return luaL_error(L, "os.exit cannot be called in a task: raise an error to stop the job");
}

/* One write for the line, so that workers' lines do not mix. */
static int print_line(lua_State *L) {
    int count = lua_gettop(L);
    luaL_Buffer line;
    luaL_buffinit(L, &line);
    for (int i = 1; i <= count; i++) {
        if (i > 1) luaL_addchar(&line, '\t');
        luaL_tolstring(L, i, NULL);
        luaL_addvalue(&line);
    }
    luaL_pushresult(&line);
    lua_insert(L, 1);
    lua_settop(L, 1);
    flockfile(stdout);
    library_call_original(L); /* of one string, it cannot raise */
    funlockfile(stdout);
    return 0;
}

static int noted_gsub(lua_State *L) {
    int count = library_call_original(L);
    Worker *worker = worker_of(L);
    worker->gsub_text = lua_topointer(L, -2);
    worker->gsub_count = lua_tointeger(L, -1);
    return count;
}

static int noted_assert(lua_State *L) {
    worker_of(L)->assert_message = lua_topointer(L, 2);
    return lua_toboolean(L, 1) ? lua_gettop(L) : library_call_original(L);
}

/* An interrupt cannot find a running coroutine, so each one polls. */
static int polled_coroutine(lua_State *L) {
    library_call_original(L);
    int made = lua_gettop(L);
    if (lua_isfunction(L, made)) lua_getupvalue(L, made, 1);
    lua_sethook(lua_tothread(L, -1), worker_poll, LUA_MASKCOUNT, POLL_INSTRUCTIONS);
    lua_settop(L, made);
    return 1;
}

void library_open_worker(lua_State *L) {
    library_wrap(L, "math", "random", task_random);
    library_wrap(L, "math", "randomseed", task_randomseed);
    library_wrap(L, "table", "sort", table_sort);
    library_wrap(L, "os", "execute", execute);
    library_wrap(L, "os", "exit", refuse_exit);
    library_wrap(L, LUA_GNAME, "print", print_line);
    library_wrap(L, "string", "gsub", noted_gsub);
    library_wrap(L, LUA_GNAME, "assert", noted_assert);
    library_wrap(L, "coroutine", "create", polled_coroutine);
    library_wrap(L, "coroutine", "wrap", polled_coroutine);
}
