#include "worker/worker.h"

#include <assert.h>
#include <lualib.h>
#include <pthread.h>
#include <stdlib.h>

#include "library/matcher.h"
#include "worker/copies.h"
#include "worker/library.h"
#include "worker/quick_strings.h"
#include "worker/records.h"
#include "worker/stack.h"
#include "worker/stand_in.h"
#include "worker/state.h"
#include "worker/task_context.h"
#include "worker/unpack.h"
#include "worker/watch.h"

#define LEAST_HEAP (4 * MIB)
#define STACK_RESERVE MIB /* for the 200 C calls that one Lua thread may nest */
#define MESSAGE_SHOWN 900 /* bytes of a function's own message; the rest of an Error is for its context */

Worker *worker_new(WorkerHost *host, size_t memory, Error *error) {
    Worker *worker = memory_new(1, sizeof *worker, error);
    if (!worker) return NULL;
    worker->host = host;
    worker->heap.limit = size_max(memory, LEAST_HEAP);
    worker->random = random_seeded(0, 0, 0);
    return worker;
}

void worker_delete(Worker *worker) {
    if (!worker) return;
    fast_forget(&worker->programs);
    if (worker->L) lua_close(worker->L);
    heap_destroy(&worker->heap);
    pattern_cache_delete(worker->patterns);
    free(worker->threads);
    free(worker);
}

static bool is_cancelled(const Worker *worker) {
    return worker->task && atomic_load(worker->task->cancelled);
}

void worker_poll(lua_State *L, lua_Debug *event) {
    (void)event;
    if (!is_cancelled(worker_of(L))) return;
    /* At every instruction from here on, so that no pcall can hold the error. */
    lua_sethook(L, worker_poll, LUA_MASKCOUNT, 1);
    raise_plain(L, "the job was cancelled");
}

void worker_interrupt(Worker *worker) {
    /* lua_sethook may be called at any moment, but it walks the thread's calls, which must not be freed under
     * it. */
    atomic_store(&worker->heap.paused, true);
    lua_State *running = atomic_load(&worker->running);
    if (running) lua_sethook(running, worker_poll, LUA_MASKCOUNT, 1);
    atomic_store(&worker->heap.paused, false);
}

static void find_stack_limit(Worker *worker) {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
    void *lowest;
    size_t size;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    worker->stack_limit = (char *)lowest + size_min(STACK_RESERVE, size / 2);
}

bool worker_check_stack(const Worker *worker, Error *error) {
    if (LIKELY((uintptr_t)__builtin_frame_address(0) > (uintptr_t)worker->stack_limit)) return true;
    return error_set(
        error, ERROR_USAGE,
        "a stage has too many partition-level operations in a row (over %zu): cut its lineage with "
        "checkpoint()",
        worker->depth);
}

static void watch_running_step(Watch *watch, lua_State *L) {
    Worker *worker = worker_of(L);
    Witness *witness = &worker->witness;
    watch->witness = worker->task && worker->step ? witness : NULL;
    if (!watch->witness || (witness->notes && witness->operation == worker->step->operation)) return;
    if (!witness->notes) *witness = (Witness){.notes = &worker->task->notes};
    witness->operation = worker->step->operation;
    watch->serial++;
}

static bool running_step_covers(lua_State *L, const char *module) {
    return unpack_has_module(&worker_of(L)->step->run->code, module);
}

static int set_up_state(lua_State *L) {
    Worker *worker = worker_of(L);
    luaL_openlibs(L);
    state_open_worker(L);
    task_context_open(L);
    lua_setglobal(L, "sparkl");
    library_open_worker(L);
    quick_strings_open(L);
    stand_ins_open(L);
    Watch *watch = watch_open(L);
    watch->update = watch_running_step;
    watch->covers = running_step_covers;
    const WorkerOptions *options = &worker->host->options;
    if (options->prepare) options->prepare(options->data, L);
    lua_settop(L, 0);
    state_name_library(L);
    unpack_open(L);
    return 0;
}

bool worker_start(Worker *worker, Error *error) {
    if (worker->L) return true;
    lua_State *L = lua_newstate(heap_allocate, &worker->heap);
    if (!L) return error_no_memory(error);
    *(Worker **)lua_getextraspace(L) = worker;
    lua_pushcfunction(L, set_up_state);
    int status = lua_pcall(L, 0, 0, 0);
    if (status != LUA_OK) {
        error_set(error, status == LUA_ERRMEM ? ERROR_MEMORY : ERROR_FUNCTION,
                  "cannot start a worker's Lua: %s",
                  lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : luaL_typename(L, -1));
        lua_close(L);
        return false;
    }
    worker->L = L;
    return true;
}

static bool leave_task(void *data, TaskEnd end, Error *error) {
    Worker *worker = data;
    Task *task = worker->task;
    bool succeeded = !worker->is_doomed;
    if (!succeeded) *error = worker->doom;
    worker->is_doomed = false;
    succeeded &= task_context_complete(worker, succeeded ? end : TASK_FAILED, error);
    assert(!worker->copies_in_use);
    worker->task_writes = false;
    worker->stage = task->stage;
    worker->task = NULL;
    worker->witness.notes = NULL;
    return succeeded;
}

static int begin_stage(lua_State *L) {
    copies_forget(L);
    unpack_sweep_broadcasts(L);
    return 0;
}

bool worker_begin_stage(Worker *worker, Error *error) {
    fast_forget(&worker->programs);
    return worker_call(worker, begin_stage, &(Activity){0}, error);
}

void worker_fail_task(Worker *worker, const Error *error) {
    if (!worker->is_doomed) worker->doom = *error;
    worker->is_doomed = true;
}

bool worker_join(Worker *worker, Task *task, Error *error) {
    if (worker->task == task) return true;
    assert(!worker->task);
    if (!worker->stack_limit) find_stack_limit(worker);
    if (!worker_start(worker, error) || !task_on_completion(task, leave_task, worker, error)) return false;
    worker->task = task;
    return task->stage == worker->stage || worker_begin_stage(worker, error);
}

static void push_message(lua_State *L, int problem) {
    if (lua_isstring(L, problem) || luaL_getmetafield(L, problem, "__tostring") != LUA_TNIL)
        luaL_tolstring(L, problem, NULL);
    else
        record_describe(L, problem);
}

/* The message handler. It makes the list {message, traceback, record}. */
static int gather_failure(lua_State *L) {
    Worker *worker = worker_of(L);
    if (worker->is_doomed || is_cancelled(worker)) return 1;
    lua_createtable(L, 3, 0);
    push_message(L, 1);
    lua_rawseti(L, 2, 1);
    state_push_traceback(L, L, 1);
    lua_rawseti(L, 2, 2);
    lua_settop(L, 2);
    stand_ins_complete(L);
    if (worker->activity->describe) worker->activity->describe(worker->activity, L);
    if (lua_gettop(L) > 2) lua_rawseti(L, 2, 3);
    lua_settop(L, 2);
    return 1;
}

/* An item of the failure on top of the stack, or NULL. */
static const char *failure_item(lua_State *L, int item) {
    if (!lua_istable(L, -1)) return item == 1 && lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
    const char *text = lua_rawgeti(L, -1, item) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
    lua_pop(L, 1);
    return text;
}

static void describe_cause(const Worker *worker, lua_State *L, int status, Error *error) {
    const char *message = failure_item(L, 1);
    if (status != LUA_ERRMEM) {
        error_set(error, ERROR_FUNCTION, "%.*s%s", MESSAGE_SHOWN, message ? message : "an error",
                  message && strlen(message) > MESSAGE_SHOWN ? "..." : "");
    } else if (worker->heap.was_full) {
        error_set(
            error, ERROR_MEMORY,
            "a function needs more than the %zu MiB that each worker has for Lua objects: keep less in "
            "tables, groups and captured values, use more partitions or fewer workers, or raise --memory",
            worker->heap.limit / MIB);
    } else {
        error_no_memory(error);
    }
}

static void describe_failure(Worker *worker, lua_State *L, int status, Error *error) {
    describe_cause(worker, L, status, error);
    if (worker->step) error_append(error, "\n  in %s at %s", worker->step->label, worker->step->site);
    if (failure_item(L, 3)) error_append(error, "\n  record: %s", failure_item(L, 3));
    Buffer place = {0};
    if (worker->activity->locate) worker->activity->locate(worker->activity, &place);
    if (place.size) error_append(error, "\n  input: %s", buffer_text(&place));
    buffer_destroy(&place);
    /* One call says no more than the message does, if that has its line. */
    const char *calls = failure_item(L, 2), *colon = calls && *calls ? strstr(calls, ": ") : NULL;
    if (colon &&
        (strchr(colon, '\n') || strncmp(error->message, calls + 2, (size_t)(colon - calls) - 1) != 0))
        error_append(error, "\n  traceback:%s", calls);
}

static int make_thread(lua_State *L) {
    Worker *worker = worker_of(L);
    lua_State *thread = lua_newthread(L);
    luaL_ref(L, LUA_REGISTRYINDEX);
    worker->threads[worker->thread_count++] = thread;
    return 0;
}

static bool add_thread(Worker *worker, Error *error) {
    if (!array_grow(&worker->threads, &worker->thread_capacity, worker->thread_count, sizeof(lua_State *),
                    error))
        return false;
    lua_pushcfunction(worker->L, make_thread);
    int status = lua_pcall(worker->L, 0, 0, 0);
    if (status == LUA_OK) return true;
    describe_cause(worker, worker->L, status, error);
    lua_pop(worker->L, 1);
    return false;
}

/* An interrupt reaches only the thread that is running, so whichever starts or resumes must look for itself.
 */
static void run_on(Worker *worker, lua_State *thread) {
    atomic_store(&worker->running, thread);
    if (!thread) return;
    if (UNLIKELY(lua_gethook(thread) == worker_poll)) lua_sethook(thread, NULL, 0, 0);
    if (UNLIKELY(is_cancelled(worker))) lua_sethook(thread, worker_poll, LUA_MASKCOUNT, 1);
}

bool worker_call(Worker *worker, lua_CFunction function, Activity *activity, Error *error) {
    if (worker->depth == worker->thread_count && !add_thread(worker, error)) return false;
    lua_State *L = worker->threads[worker->depth++];
    Activity *outer = worker->activity;
    LiveStep *outer_step = worker->step;
    worker->activity = activity;
    worker->step = NULL;
    worker->gsub_text = worker->assert_message = NULL;

    run_on(worker, L);

    lua_pushcfunction(L, gather_failure);
    lua_pushcfunction(L, function);
    lua_pushlightuserdata(L, activity);
    int status = lua_pcall(L, 1, 0, 1);
    if (UNLIKELY(worker->is_doomed)) {
        if (error != &worker->doom) *error = worker->doom;
    } else if (UNLIKELY(status != LUA_OK) && (!worker->task || task_check_cancelled(worker->task, error))) {
        describe_failure(worker, L, status, error);
    }
    lua_settop(L, 0);

    worker->depth--;
    run_on(worker, worker->depth ? worker->threads[worker->depth - 1] : NULL);
    worker->activity = outer;
    worker->step = outer_step;
    worker->merging = worker->heap.hit_limit = worker->heap.was_full = false;
    return status == LUA_OK && !worker->is_doomed;
}
