/* The sparkl interpreter. This file opens a context and hands it to sparkl.shell.main, along with the few
 * things that Lua cannot do for itself: the `host` table that is described there. */
#include "shell/command.h"
#include "shell/editor.h"
#include "shell/interrupt.h"
#include <errno.h>
#include <glob.h>
#include <lauxlib.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>

#define LISTENERS "sparkl.shell.listeners" /* in the registry */

typedef struct Shell {
    sparkl_context *context;
    Command command;
    /* Events arrive while a call on the driver's stack is under way, so they run on a Lua thread of their
     * own. */
    lua_State *events;
} Shell;

/* ---- Events ---- */

static int call_job_listener(lua_State *L) {
    if (lua_getfield(L, 1, "job") == LUA_TNIL) return 0;
    const sparkl_progress *progress = lua_touserdata(L, 2);
    sparkl_push_job(L, progress);
    lua_pushboolean(L, progress->ended);
    lua_call(L, 2, 0);
    return 0;
}

static int call_message_listener(lua_State *L) {
    lua_getfield(L, 1, "message");
    lua_pushstring(L, lua_touserdata(L, 2));
    lua_call(L, 1, 0);
    return 0;
}

static void dispatch(const Shell *shell, lua_CFunction caller, const void *event) {
    lua_State *L = shell->events;
    if (!L) return;
    lua_pushcfunction(L, caller);
    lua_getfield(L, LUA_REGISTRYINDEX, LISTENERS);
    lua_pushlightuserdata(L, (void *)event);
    if (lua_pcall(L, 2, 0, 0) != LUA_OK) fprintf(stderr, "sparkl: %s\n", lua_tostring(L, -1));
    lua_settop(L, 0);
}

static void on_progress(void *data, const sparkl_progress *progress) {
    Shell *shell = data;
    /* The signal may have come just before this job began. */
    if (interrupt_pending()) sparkl_cancel(shell->context);
    dispatch(shell, call_job_listener, progress);
}

static void on_message(void *data, const char *text) {
    dispatch(data, call_message_listener, text);
}

/* ---- Leaving ---- */

static int shell_close(Shell *shell, int status) {
    interrupt_detach();
    shell->events = NULL;
    bool flushed = fflush(stdout) == 0;
    if ((!flushed || ferror(stdout)) && !interrupt_pending()) {
        fprintf(stderr, "sparkl: cannot write to standard output%s%s\n", flushed ? "" : ": ",
                flushed ? "" : strerror(errno));
        if (status == EXIT_SUCCESS) status = EXIT_FAILURE;
    }
    sparkl_close(shell->context);
    command_destroy(&shell->command);
    return interrupt_pending() ? EXIT_SIGNAL_BASE + interrupt_pending() : status;
}

/* os.exit leaves as the end of a script does, with the report written and scratch removed. */
static int os_exit(lua_State *L) {
    Shell *shell = lua_touserdata(L, lua_upvalueindex(1));
    int status = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : (int)luaL_optinteger(L, 1, EXIT_SUCCESS);
    if (!shell->events) return 0; /* a finalizer has called it, on the way out */
    lua_getfield(L, LUA_REGISTRYINDEX, LISTENERS);
    lua_getfield(L, -1, "exit");
    lua_pushinteger(L, status);
    lua_call(L, 1, 1);
    exit(shell_close(shell, (int)lua_tointeger(L, -1)));
}

static void adapt_libraries(void *shell, lua_State *L) {
    lua_getglobal(L, "os");
    lua_pushlightuserdata(L, shell);
    lua_pushcclosure(L, os_exit, 1);
    lua_setfield(L, -2, "exit");
    lua_pop(L, 1);
    interrupt_watch_coroutines(L);
}

/* ---- The host table ---- */

static int host_signal(lua_State *L) {
    int number = interrupt_pending();
    lua_pushstring(L, number ? sigabbrev_np(number) : NULL);
    return 1;
}

static int host_resume(lua_State *L) {
    (void)L;
    interrupt_clear();
    clearerr(stdin);
    return 0;
}

static int host_clock(lua_State *L) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    lua_pushnumber(L, (double)now.tv_sec + (double)now.tv_nsec / 1e9);
    return 1;
}

static int host_columns(lua_State *L) {
    int descriptor = fileno(((luaL_Stream *)luaL_checkudata(L, 1, LUA_FILEHANDLE))->f);
    struct winsize size;
    if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return 0;
    lua_pushinteger(L, size.ws_col ? size.ws_col : 80);
    return 1;
}

static int push_paths(lua_State *L) {
    const glob_t *found = lua_touserdata(L, 1);
    lua_newtable(L);
    for (size_t i = 0; i < found->gl_pathc; i++) {
        lua_pushstring(L, found->gl_pathv[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int host_glob(lua_State *L) {
    glob_t found = {0};
    glob(luaL_checkstring(L, 1), GLOB_MARK, NULL, &found);
    lua_pushcfunction(L, push_paths);
    lua_pushlightuserdata(L, &found);
    int status = lua_pcall(L, 1, 1, 0);
    globfree(&found);
    return status == LUA_OK ? 1 : lua_error(L);
}

static void push_host(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"signal", host_signal},
        {"resume", host_resume},
        {"columns", host_columns},
        {"clock", host_clock},
        {"glob", host_glob},
        {"editor", editor_open},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    lua_pushstring(L, sparkl_version());
    lua_setfield(L, -2, "version");
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LISTENERS);
    lua_setfield(L, -2, "listeners");
}

static int run_lua_main(lua_State *L) {
    Shell *shell = lua_touserdata(L, 1);
    shell->events = lua_newthread(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, shell);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "sparkl.shell.main");
    lua_call(L, 1, 1);
    push_host(L);
    command_push(L, &shell->command);
    lua_call(L, 2, 1);
    return 1;
}

static int shell_run(Shell *shell, int argc, char **argv) {
    sparkl_context *context = shell->context;
    if (!command_parse(&shell->command, argc, argv, context)) return EXIT_USAGE;
    sparkl_status status = sparkl_on_progress(context, on_progress, shell);
    if (status == SPARKL_OK) status = sparkl_on_message(context, on_message, shell);
    if (status == SPARKL_OK) status = sparkl_on_driver_start(context, adapt_libraries, shell);
    if (status == SPARKL_OK) status = sparkl_open(context);
    if (status != SPARKL_OK) {
        fprintf(stderr, "sparkl: %s\n", sparkl_error(context));
        return status == SPARKL_USAGE ? EXIT_USAGE : EXIT_FAILURE;
    }
    lua_State *L = sparkl_lua(context);
    interrupt_install(context, L);
    lua_pushcfunction(L, run_lua_main);
    lua_pushlightuserdata(L, shell);
    if (lua_pcall(L, 1, 1, 0) == LUA_OK) return (int)lua_tointeger(L, -1);
    fprintf(stderr, "sparkl: %s\n", lua_tostring(L, -1));
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    Shell shell = {.context = sparkl_new()};
    return shell_close(&shell, shell_run(&shell, argc, argv));
}
