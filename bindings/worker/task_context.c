#include "worker/task_context.h"

#include "worker/copies.h"
#include "worker/stack.h"
#include "worker/tally.h"
#include "worker/watch.h"

static const char completions_key = 0;

/* A userdata whose user value is the function. It stands in for the step that gave it, which has closed. */
typedef struct Completion {
    LiveStep step;
    StepRun run;
} Completion;

static int on_completion(lua_State *L) {
    Worker *worker = worker_of(L);
    luaL_checktype(L, 2, LUA_TFUNCTION);
    if (!worker->task || !worker->step) return luaL_error(L, "onCompletion: no task is running");
    registry_push_table(L, &completions_key, NULL);
    Completion *completion = lua_newuserdatauv(L, sizeof *completion, 1);
    *completion = (Completion){*worker->step, {.code = worker->step->run->code}};
    completion->step.run = &completion->run;
    lua_pushvalue(L, 2);
    lua_setiuservalue(L, -2, 1);
    list_add(L, lua_gettop(L) - 1);
    worker->has_completions = true;
    return 0;
}

/* These two fields differ between runs of one script, so reading them is noted. */
static int index_task(lua_State *L) {
    const Task *task = worker_of(L)->task;
    const char *name = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";
    if (task && strcmp(name, "stage") == 0)
        lua_pushinteger(L, task->stage);
    else if (task && strcmp(name, "location") == 0)
        lua_pushstring(L, task->location);
    else
        return 0;
    watch_unknowable(L, "where a task runs");
    return 1;
}

static int current_task(lua_State *L) {
    const Worker *worker = worker_of(L);
    const Task *task = worker->task;
    if (!task) return 0;
    lua_createtable(L, 0, 3);
    lua_pushinteger(L, (lua_Integer)task->partition + 1);
    lua_setfield(L, -2, "partition");
    lua_pushinteger(L, (lua_Integer)task->attempt + 1);
    lua_setfield(L, -2, "attempt");
    lua_pushcfunction(L, on_completion);
    lua_setfield(L, -2, "onCompletion");
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_setmetatable(L, -2);
    return 1;
}

static int refuse_driver_field(lua_State *L) {
    return luaL_error(L,
                      "there is no sparkl.%s in a task: contexts, RDDs and partitioners belong to the driver",
                      luaL_tolstring(L, 2, NULL));
}

void task_context_open(lua_State *L) {
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, refuse_driver_field);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, index_task);
    lua_setfield(L, -2, "__index");
    lua_pushcclosure(L, current_task, 1);
    lua_setfield(L, -2, "task");
}

typedef struct Completing {
    Activity activity;
    TaskEnd end;
    Completion *running; /* kept alive at 0 in the list */
} Completing;

static int run_newest(lua_State *L) {
    Completing *completing = lua_touserdata(L, 1);
    Worker *worker = worker_of(L);
    registry_push_table(L, &completions_key, NULL);
    lua_Integer count = (lua_Integer)lua_rawlen(L, 2);
    if (!count) return 0;
    lua_rawgeti(L, 2, count);
    lua_pushnil(L);
    lua_rawseti(L, 2, count);
    worker->has_completions = true;
    lua_pushvalue(L, 3);
    lua_rawseti(L, 2, 0);

    completing->running = lua_touserdata(L, 3);
    worker->step = &completing->running->step;
    lua_getiuservalue(L, 3, 1);
    lua_call(L, 0, 0);
    tallies_post(L, worker->step, completing->end == TASK_SUCCEEDED ? PROGRESS_COMPLETE : 0, count);
    return 0;
}

bool task_context_complete(Worker *worker, TaskEnd end, Error *error) {
    /* They are to run after a cancellation too. */
    static const atomic_bool never = false;
    Task *task = worker->task;
    const atomic_bool *cancelled = task->cancelled;
    if (worker->has_completions && atomic_load(cancelled)) task->cancelled = &never;
    bool succeeded = true;
    while (worker->has_completions) {
        Error ignored;
        Completing completing = {.end = end};
        bool reports = succeeded && end == TASK_SUCCEEDED;
        worker->has_completions = false;
        succeeded &= worker_call(worker, run_newest, &completing.activity, reports ? error : &ignored);
        if (completing.running) tallies_free(&completing.running->step, worker);
    }
    task->cancelled = cancelled;
    return succeeded || end != TASK_SUCCEEDED;
}
