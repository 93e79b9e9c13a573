#include "shell/interrupt.h"

#include <errno.h>
#include <lauxlib.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

/* Code that no hook reaches, such as one long C call, is killed by a second signal after this long. */
#define PATIENCE_MS 1000
#define WAKING_MICROSECONDS 50000
#define COROUTINE_POLL_INSTRUCTIONS 10000

static _Atomic(sparkl_context *) target;
static lua_State *driver;
static atomic_int pending;
static atomic_llong pending_since_ms;
static atomic_bool is_waiting;

/* It stays set, so a script cannot swallow the interruption with pcall. It spares the library's own Lua,
 * which may be cleaning up. */
static void stop_script(lua_State *L, lua_Debug *frame) {
    static const char library[] = "@sparkl/";
    if (!pending) return;
    lua_sethook(L, stop_script, LUA_MASKCOUNT, 1);
    lua_getinfo(L, "S", frame);
    if (!strncmp(frame->source, library, sizeof library - 1)) return;
    lua_pushliteral(L, "interrupted");
    lua_error(L);
}

/* Runs coroutine.create or coroutine.wrap, its upvalue, and hooks the new coroutine. */
static int new_polling_coroutine(lua_State *L) {
    lua_tocfunction(L, lua_upvalueindex(1))(L);
    int result = lua_gettop(L);
    if (lua_isfunction(L, result)) lua_getupvalue(L, result, 1);
    lua_sethook(lua_tothread(L, -1), stop_script, LUA_MASKCOUNT, COROUTINE_POLL_INSTRUCTIONS);
    lua_settop(L, result);
    return 1;
}

void interrupt_watch_coroutines(lua_State *L) {
    static const char *const makers[] = {"create", "wrap"};
    lua_getglobal(L, "coroutine");
    for (size_t i = 0; i < sizeof makers / sizeof *makers; i++) {
        lua_getfield(L, -1, makers[i]);
        lua_pushcclosure(L, new_polling_coroutine, 1);
        lua_setfield(L, -2, makers[i]);
    }
    lua_pop(L, 1);
}

static long long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* A signal that comes just before a read does not wake it, so an alarm follows. */
static void keep_waking(int number) {
    (void)number;
    suseconds_t delay = is_waiting && pending ? WAKING_MICROSECONDS : 0;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = delay}, NULL);
}

void interrupt_set_waiting(bool waiting) {
    if (waiting) sigaction(SIGALRM, &(struct sigaction){.sa_handler = keep_waking}, NULL);
    is_waiting = waiting;
    keep_waking(0);
}

static void on_signal(int number) {
    int saved_errno = errno;
    if (!pending) pending_since_ms = now_ms();
    if (number != SIGPIPE && now_ms() - pending_since_ms > PATIENCE_MS) {
        signal(number, SIG_DFL);
        raise(number);
    }
    if (!pending || pending == SIGINT) pending = number;
    if (is_waiting) keep_waking(number);
    sparkl_context *context = target;
    if (context) {
        sparkl_cancel(context);
        lua_sethook(driver, stop_script, LUA_MASKCOUNT, 1); /* Lua allows this call in a handler */
    }
    errno = saved_errno;
}

void interrupt_install(sparkl_context *context, lua_State *L) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    driver = L;
    target = context;
    /* Without SA_RESTART, a script that waits for input is woken. */
    struct sigaction action = {.sa_handler = on_signal};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction inherited;
        sigaction(numbers[i], NULL, &inherited);
        if (inherited.sa_handler != SIG_IGN) sigaction(numbers[i], &action, NULL); /* as under nohup */
    }
}

void interrupt_detach(void) {
    target = NULL;
}

int interrupt_pending(void) {
    return pending;
}

void interrupt_clear(void) {
    int expected = SIGINT;
    if (atomic_compare_exchange_strong(&pending, &expected, 0)) lua_sethook(driver, NULL, 0, 0);
}
