#include "embed/context.h"

#include <locale.h>
#include <lualib.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "embed/restricted.h"
#include "worker/state.h"

#define CONTEXT_KEY "sparkl.host_context"

static void set_usage_error(Error *error, const char *format, va_list arguments) {
    error->code = ERROR_USAGE;
    vsnprintf(error->message, sizeof error->message, format, arguments);
}

sparkl_status context_refuse(sparkl_context *context, const char *format, ...) {
    if (!context) return SPARKL_NO_MEMORY;
    va_list arguments;
    va_start(arguments, format);
    set_usage_error(&context->error, format, arguments);
    va_end(arguments);
    return SPARKL_USAGE;
}

int context_raise(lua_State *L) {
    lua_pushlightuserdata(L, &context_of(L)->error);
    return lua_error(L);
}

int context_raise_usage(lua_State *L, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_usage_error(&context_of(L)->error, format, arguments);
    va_end(arguments);
    return context_raise(L);
}

sparkl_status context_status(const sparkl_context *context) {
    switch (context->error.code) {
    case ERROR_USAGE: return SPARKL_USAGE;
    case ERROR_MEMORY: return SPARKL_NO_MEMORY;
    case ERROR_CANCELLED: return SPARKL_CANCELLED;
    default: return SPARKL_FAILED;
    }
}

sparkl_status context_check_unopened(sparkl_context *context, const char *call) {
    if (context && !context->L) return SPARKL_OK;
    return context_refuse(context, "%s must be called before the context is opened", call);
}

sparkl_context *context_of(lua_State *L) {
    return *(sparkl_context **)lua_getextraspace(L);
}

void context_push_sc(lua_State *L) {
    lua_getfield(L, LUA_REGISTRYINDEX, CONTEXT_KEY);
}

/* ---- Entering Lua ---- */

/* Lua formats, parses and compares text by the thread's locale. glibc gives the C locale without allocating.
 */
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous) {
    freelocale(uselocale(previous));
}

static int describe_error(lua_State *L) {
    if (lua_touserdata(L, 1) != &context_of(L)->error) luaL_tolstring(L, 1, NULL);
    return 1;
}

static void record_failure(sparkl_context *context, int status) {
    lua_State *L = context->L;
    if (lua_touserdata(L, -1) == &context->error) return;
    const char *text = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "unknown error";
    ErrorCode code = status == LUA_ERRMEM ? ERROR_MEMORY : ERROR_FUNCTION;
    error_set(&context->error, atomic_load(&context->cancelled) ? ERROR_CANCELLED : code, "%s", text);
}

static sparkl_status call_protected(sparkl_context *context, lua_CFunction body, void *data) {
    lua_State *L = context->L;
    int top = lua_gettop(L);
    if (!lua_checkstack(L, 3)) {
        error_no_memory(&context->error);
        return SPARKL_NO_MEMORY;
    }
    locale_t locale = enter_c_locale();
    lua_pushcfunction(L, describe_error);
    lua_pushcfunction(L, body);
    lua_pushlightuserdata(L, data);
    int status = lua_pcall(L, 1, 0, top + 1);
    if (status != LUA_OK) record_failure(context, status);
    lua_settop(L, top);
    leave_c_locale(locale);
    return status == LUA_OK ? SPARKL_OK : context_status(context);
}

sparkl_status context_call(sparkl_context *context, lua_CFunction body, void *data) {
    sparkl_status status = sparkl_open(context);
    if (status != SPARKL_OK) return status;
    if (atomic_load(&context->running))
        return context_refuse(context, "a context cannot be used from one of its own callbacks");
    atomic_store(&context->cancelled, false);
    atomic_store(&context->running, true);
    status = call_protected(context, body, data);
    atomic_store(&context->running, false);
    atomic_store(&context->cancelled, false);
    return status;
}

/* ---- Cancelling ---- */

/* Keeps raising until the call has ended, so that a script's pcall cannot swallow the cancellation. */
static void stop_script(lua_State *L, lua_Debug *activation) {
    (void)activation;
    sparkl_context *context = context_of(L);
    if (atomic_load(&context->running) && atomic_load(&context->cancelled))
        luaL_error(L, "the script was cancelled");
    lua_sethook(L, NULL, 0, 0);
}

static bool cancel_job(sparkl_context *context) {
    Driver *driver = atomic_load(&context->driver);
    return driver && driver_cancel(driver);
}

bool sparkl_cancel(sparkl_context *context) {
    if (!context) return false;
    bool running = atomic_load(&context->running);
    if (running) {
        atomic_store(&context->cancelled, true);
        lua_sethook(context->L, stop_script, LUA_MASKCOUNT, 1);
    }
    return cancel_job(context) || running;
}

/* ---- Events ---- */

static sparkl_progress summarize(const JobReport *job) {
    sparkl_progress progress = {
        .job = job->id,
        .name = job->name,
        .site = job->site,
        .stages = job->stage_count,
        .seconds = (job->ended ? job->ended : clock_seconds()) - job->started,
        .ended = job->ended != 0,
        .failure = job->failure ? job->failure->message : NULL,
        .report = job,
    };
    for (size_t i = 0; i < job->stage_count; i++) {
        const StageReport *stage = &job->stages[i];
        progress.finished_stages += stage->finished == stage->task_count;
        progress.tasks += stage->task_count;
        progress.finished_tasks += stage->finished;
        progress.records += stage->metrics.records;
        progress.function_records += stage->metrics.function_records;
        progress.compiled_records += stage->metrics.compiled_records;
    }
    return progress;
}

static void pass_progress(void *data, const JobReport *job) {
    sparkl_context *context = data;
    /* The cancellation may have come just before the job started. */
    if (!job->ended && atomic_load(&context->cancelled)) cancel_job(context);
    if (!context->progress.call) return;
    sparkl_progress progress = summarize(job);
    context->progress.call(context->progress.data, &progress);
}

static void pass_message(void *data, const char *text) {
    sparkl_context *context = data;
    if (context->message.call) context->message.call(context->message.data, text);
}

sparkl_status sparkl_on_progress(sparkl_context *context,
                                 void (*callback)(void *data, const sparkl_progress *progress), void *data) {
    sparkl_status status = context_check_unopened(context, __func__);
    if (status != SPARKL_OK) return status;
    context->progress.call = callback;
    context->progress.data = data;
    return SPARKL_OK;
}

sparkl_status sparkl_on_message(sparkl_context *context, void (*callback)(void *data, const char *text),
                                void *data) {
    sparkl_status status = context_check_unopened(context, __func__);
    if (status != SPARKL_OK) return status;
    context->message.call = callback;
    context->message.data = data;
    return SPARKL_OK;
}

void sparkl_push_job(lua_State *L, const sparkl_progress *progress) {
    api_push_report(L, progress->report);
}

/* ---- Opening and closing ---- */

static int prepare_worker(lua_State *L) {
    const sparkl_context *context = lua_touserdata(L, 1);
    if (context->options.restricted) restrict_library(L);
    additions_install(L, &context->additions, true);
    return 0;
}

static int prepare_driver(lua_State *L) {
    sparkl_context *context = context_of(L);
    luaL_checkversion(L);
    lua_gc(L, LUA_GCSTOP);
    luaL_openlibs(L);
    state_open(L, false);
    state_seed(L, context->options.settings.seed);
    lua_pushcfunction(L, api_open);
    lua_call(L, 0, 1);
    lua_setglobal(L, "sparkl");
    if (context->options.restricted) restrict_library(L);
    additions_install(L, &context->additions, false);
    state_seal(L);

    context->options.settings.formats = context->additions.formats;
    Driver *driver = api_push_context(L, &context->options, prepare_worker, context);
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, CONTEXT_KEY);
    lua_setglobal(L, "sc");

    Error error;
    EngineListener listener = {.progress = pass_progress, .message = pass_message, .data = context};
    if (!engine_listen(driver_engine(driver), listener, &error)) return api_raise(L, &error);
    lua_gc(L, LUA_GCRESTART);
    atomic_store(&context->driver, driver);
    return 0;
}

static void close_state(sparkl_context *context) {
    atomic_store(&context->driver, NULL);
    locale_t locale = enter_c_locale();
    if (context->L) lua_close(context->L);
    leave_c_locale(locale);
    if (context->warner) lua_close(context->warner);
    context->L = context->warner = NULL;
    heap_destroy(&context->heap);
    context->heap = (Heap){0};
}

static void pass_warning(void *warner, const char *text, int continues) {
    lua_warning(warner, text, continues);
}

sparkl_status sparkl_open(sparkl_context *context) {
    if (!context) return SPARKL_NO_MEMORY;
    if (context->L) return SPARKL_OK;
    context->heap.limit = SIZE_MAX;
    context->warner = luaL_newstate();
    context->L = context->warner ? lua_newstate(heap_allocate, &context->heap) : NULL;
    if (!context->L) {
        close_state(context);
        error_no_memory(&context->error);
        return SPARKL_NO_MEMORY;
    }
    lua_setwarnf(context->L, pass_warning, context->warner);
    *(sparkl_context **)lua_getextraspace(context->L) = context;
    sparkl_status status = call_protected(context, prepare_driver, NULL);
    if (status != SPARKL_OK) close_state(context);
    return status;
}

sparkl_context *sparkl_new(void) {
    return calloc(1, sizeof(sparkl_context));
}

void sparkl_close(sparkl_context *context) {
    if (!context) return;
    close_state(context);
    buffer_destroy(&context->value);
    additions_destroy(&context->additions);
    options_destroy(&context->options);
    free(context);
}

sparkl_status sparkl_configure(sparkl_context *context, const char *name, const char *value) {
    sparkl_status status = context_check_unopened(context, __func__);
    if (status != SPARKL_OK) return status;
    if (!name || !value) return context_refuse(context, "an option needs a name and a value");
    return options_set(&context->options, name, value, &context->error) ? SPARKL_OK : context_status(context);
}

const char *sparkl_option_name(size_t index) {
    return options_name(index);
}

const char *sparkl_error(const sparkl_context *context) {
    return context ? context->error.message : "out of memory";
}

const char *sparkl_version(void) {
    return SPARKL_VERSION;
}

lua_State *sparkl_lua(sparkl_context *context) {
    return sparkl_open(context) == SPARKL_OK ? context->L : NULL;
}

int luaopen_sparkl(lua_State *L) {
    luaL_checkversion(L);
    api_open(L);
    state_seal(L);
    return 1;
}
