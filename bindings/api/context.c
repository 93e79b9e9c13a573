/* `sc`: a userdata that owns an engine and the host of its workers. */
#include <sched.h>

#include "api/core.h"
#include "spark/modules.h"
#include "spark/spark_executor.h"
#include "worker/accumulator.h"
#include "worker/broadcast.h"

static const char *const jit_names[] = {[JIT_AUTO] = "auto", [JIT_ALWAYS] = "always", [JIT_OFF] = "off"};

Engine *driver_engine(const Driver *driver) {
    return driver->engine;
}

bool driver_cancel(Driver *driver) {
    driver->cancellers++;
    Engine *engine = driver->engine;
    bool cancelled = engine && engine_cancel(engine);
    driver->cancellers--;
    return cancelled;
}

static void use_files(const Driver *driver) {
    vfs_use(driver->bridge ? &driver->bridge->wire.files : NULL);
}

Driver *api_check_driver(lua_State *L, int index) {
    Driver *driver = luaL_testudata(L, index, CONTEXT_TYPE);
    if (!driver) driver = ((Handle *)luaL_checkudata(L, index, RDD_TYPE))->driver;
    if (!driver || !driver->engine) call_fail(L, "the context has been stopped");
    use_files(driver);
    return driver;
}

void context_push(lua_State *L, int owner) {
    if (luaL_testudata(L, owner, CONTEXT_TYPE))
        lua_pushvalue(L, owner);
    else
        lua_getiuservalue(L, owner, 1);
}

void driver_stop(lua_State *L, Driver *driver) {
    use_files(driver);
    while (driver->handles) handle_release(driver->handles);
    Engine *engine = atomic_exchange(&driver->engine, NULL);
    while (driver->cancellers) sched_yield();
    if (engine) {
        broadcasts_release(L, engine_home(engine)->store);
        engine_delete(engine);
    }
    worker_host_delete(driver->host);
    driver->host = NULL;
    vfs_use(NULL);
    bridge_close(driver->bridge);
    driver->bridge = NULL;
}

static void prepare_worker(void *data, lua_State *L) {
    const Driver *driver = data;
    if (!driver->prepare) return;
    lua_pushcfunction(L, driver->prepare);
    lua_pushlightuserdata(L, driver->prepare_data);
    lua_call(L, 1, 0);
}

static void take_note(void *data, const StageReport *stage, Value note) {
    (void)stage;
    const Driver *driver = data;
    if (driver->running) accumulators_take_note(driver->running, note);
}

static void list_modules(void *driver, Buffer *modules) {
    modules_list(((Driver *)driver)->running, modules);
}

static bool join_cluster(Driver *driver, const Options *options, Settings *settings, Error *error) {
    if (options->restricted)
        return error_set(error, ERROR_USAGE, "a restricted context cannot use a cluster");
    driver->bridge = bridge_open(&options->cluster, error);
    if (!driver->bridge) return false;
    settings->workers = (uint32_t)size_min(driver->bridge->cores, WORKER_LIMIT);
    if (!settings->parallelism) settings->parallelism = driver->bridge->cores;
    settings->partition_bytes = 128 * MIB; /* Spark's tasks and blocks cost more than local ones */
    settings->memory = 0;                  /* the limit is each worker process's */
    return true;
}

static bool run_on_cluster(Driver *driver, const Options *options, Error *error) {
    WorkerSetup setup = {options->jit, options->settings.memory, list_modules, driver};
    Executor *executor = spark_executor_new(driver->bridge, engine_home(driver->engine), setup, error);
    if (executor) engine_use_executor(driver->engine, executor);
    return executor != NULL;
}

static bool driver_start(Driver *driver, const Options *options, Error *error) {
    WorkerOptions worker_options = {.jit = options->jit, .prepare = prepare_worker, .data = driver};
    Settings settings = options->settings;
    driver->host = worker_host_new(&worker_options, error);
    if (!driver->host || (options->cluster.master && !join_cluster(driver, options, &settings, error)))
        return false;
    driver->engine = engine_new(&settings, worker_host_operators(driver->host), error);
    return driver->engine && (!driver->bridge || run_on_cluster(driver, options, error)) &&
           engine_listen(driver->engine, (EngineListener){.note = take_note, .data = driver}, error);
}

Driver *api_push_context(lua_State *L, const Options *options, lua_CFunction prepare, void *data) {
    lua_pushcfunction(L, api_open);
    lua_call(L, 0, 0);
    Driver *driver = lua_newuserdatauv(L, sizeof *driver, 2);
    *driver = (Driver){.jit = options->jit, .prepare = prepare, .prepare_data = data};
    luaL_setmetatable(L, CONTEXT_TYPE);
    Error error;
    if (!driver_start(driver, options, &error)) {
        driver_stop(L, driver);
        api_raise(L, &error);
    }
    return driver;
}

static int free_options(lua_State *L) {
    options_destroy(lua_touserdata(L, 1));
    return 0;
}

static Options *push_options(lua_State *L) {
    Options *options = lua_newuserdatauv(L, sizeof *options, 0);
    *options = (Options){0};
    if (luaL_newmetatable(L, "sparkl.Options")) {
        lua_pushcfunction(L, free_options);
        lua_setfield(L, -2, "__gc");
    }
    lua_setmetatable(L, -2);
    return options;
}

static int core_context(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    Options *options = push_options(L);
    Error error;
    for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1)) {
        if (!options_set(options, luaL_checkstring(L, -2), luaL_checkstring(L, -1), &error))
            return api_raise(L, &error);
    }
    if (options->restricted) return call_fail(L, "only the host program can make a restricted context");
    api_push_context(L, options, NULL, NULL);
    return 1;
}

static int core_stop(lua_State *L) {
    Driver *driver = luaL_checkudata(L, 1, CONTEXT_TYPE);
    if (driver->running) return call_fail(L, "the context is running a job");
    driver_stop(L, driver);
    return 0;
}

static int core_context_of(lua_State *L) {
    api_check_driver(L, 1);
    context_push(L, 1);
    return 1;
}

static int core_state(lua_State *L) {
    if (!luaL_testudata(L, 1, PARTITIONER_TYPE)) luaL_checkudata(L, 1, CONTEXT_TYPE);
    if (lua_getiuservalue(L, 1, 2) == LUA_TTABLE) return 1;
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, 1, 2);
    return 1;
}

static int core_settings(lua_State *L) {
    const Driver *driver = api_check_driver(L, 1);
    const Settings *settings = engine_settings(driver->engine);
    lua_createtable(L, 0, 8);
    set_integer(L, "workers", settings->workers);
    set_integer(L, "parallelism", settings->parallelism);
    set_integer(L, "maxFailures", settings->max_failures);
    set_integer(L, "memory", settings->memory);
    set_integer(L, "seed", settings->seed);
    set_boolean(L, "fresh", settings->fresh);
    set_text(L, "checkpointDir", settings->checkpoint_dir);
    set_text(L, "jit", jit_names[driver->jit]);
    return 1;
}

static int core_last_job(lua_State *L) {
    const JobReport *job = engine_last_job(api_check_driver(L, 1)->engine);
    if (job)
        api_push_report(L, job);
    else
        lua_pushnil(L);
    return 1;
}

static int make_broadcast(lua_State *L) {
    broadcast_push(L, 2, lua_touserdata(L, 1));
    return 1;
}

static int core_broadcast(lua_State *L) {
    lua_settop(L, 2);
    lua_pushlightuserdata(L, engine_home(api_check_driver(L, 1)->engine)->store);
    lua_replace(L, 1);
    return call_located(L, make_broadcast);
}

static int make_accumulator(lua_State *L) {
    accumulator_push(L, 1, lua_isnoneornil(L, 2) ? 0 : 2);
    return 1;
}

static int core_accumulator(lua_State *L) {
    return call_located(L, make_accumulator);
}

static int context_to_text(lua_State *L) {
    const Driver *driver = luaL_checkudata(L, 1, CONTEXT_TYPE);
    if (driver->engine)
        lua_pushfstring(L, "sparkl context on local[%d]", (int)engine_settings(driver->engine)->workers);
    else
        lua_pushliteral(L, "sparkl context, stopped");
    return 1;
}

void core_add_contexts(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"context", core_context},
        {"stop", core_stop},
        {"contextOf", core_context_of},
        {"state", core_state},
        {"settings", core_settings},
        {"lastJob", core_last_job},
        {"broadcast", core_broadcast},
        {"accumulator", core_accumulator},
        {NULL, NULL},
    };
    static const luaL_Reg metamethods[] = {
        {"__gc", core_stop}, {"__close", core_stop}, {"__tostring", context_to_text}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
    luaL_newmetatable(L, CONTEXT_TYPE);
    luaL_setfuncs(L, metamethods, 0);
    lua_pop(L, 1);
}
