/* Defining steps, and asking the compiler about them. */
#include "api/core.h"
#include "record/table.h"
#include "worker/define.h"
#include "worker/pacing.h"

static const char *const op_names[] = {
    [STEP_MAP] = "map",
    [STEP_FILTER_MAP] = "filterMap",
    [STEP_FILTER] = "filter",
    [STEP_FLAT_MAP] = "flatMap",
    [STEP_MAP_VALUES] = "mapValues",
    [STEP_FLAT_MAP_VALUES] = "flatMapValues",
    [STEP_KEY_BY] = "keyBy",
    [STEP_FOREACH] = "foreach",
    [STEP_KEYS] = "keys",
    [STEP_VALUES] = "values",
    [STEP_TO_PAIRS] = "toPairs",
    [STEP_PARTITION] = "partition",
    [STEP_PARTITION_WITH_INDEX] = "partitionWithIndex",
    [STEP_PARTITION_RESULT] = "partitionResult",
    [STEP_FOREACH_PARTITION] = "foreachPartition",
    [STEP_COMBINE] = "combine",
    NULL,
};

enum { OWNER = 1, OP, PAIRS_IN, PAIRS_OUT, FIRST_SLOT, ARGUMENTS = FIRST_SLOT + STEP_SLOTS - 1 };

static void push_blobs(lua_State *L, const StepDefinition *step) {
    lua_createtable(L, (int)step->blob_count, 0);
    for (size_t i = 0; i < step->blob_count; i++) {
        blob_push(L, OWNER, step->blobs[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

static int define(lua_State *L) {
    Call call;
    api_current_call(L, &call);
    StepSpec spec = {
        .op = (StepOp)luaL_checkoption(L, OP, NULL, op_names),
        .label = call.operation,
        .site = call.site,
        .pairs_in = lua_toboolean(L, PAIRS_IN),
        .pairs_out = lua_toboolean(L, PAIRS_OUT),
        .store = lua_isnil(L, OWNER) ? NULL : engine_home(api_check_driver(L, OWNER)->engine)->store,
    };
    for (int slot = 0; slot < STEP_SLOTS; slot++)
        spec.slots[slot] = lua_isnil(L, FIRST_SLOT + slot) ? 0 : FIRST_SLOT + slot;
    StepDefinition step = step_define(L, &spec);
    lua_pushlstring(L, step.code.bytes, step.code.size);
    lua_pushboolean(L, step.pairs_out);
    if (step.blob_count == 0) return 2;
    push_blobs(L, &step);
    return 3;
}

static int core_step(lua_State *L) {
    lua_settop(L, ARGUMENTS);
    pacing_collect_if_due(L);
    return call_located(L, define);
}

static int core_parameter_count(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    lua_Debug function;
    lua_getinfo(L, ">u", &function);
    lua_pushinteger(L, function.nparams);
    return 1;
}

/* Adds what the compiler says of a step, if it has a function, to the list on top of the stack. */
static void add_verdict(lua_State *L, const Rdd *rdd, Value code, Buffer *text) {
    if (code.kind != VALUE_STRING) return;
    WorkerHost *host = api_check_driver(L, 1)->host;
    Error error;
    buffer_clear(text);
    if (!worker_host_explain(host, value_slice(code), rdd->blobs, rdd->blob_count, rdd->dependency_count,
                             text, &error) ||
        !buffer_check(text, &error))
        api_raise(L, &error);
    if (text->size == 0) return;
    lua_pushlstring(L, text->bytes, text->size);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
}

static int core_explain(lua_State *L) {
    const Rdd *rdd = api_check_rdd(L, 1);
    Value params = rdd_params(rdd), name;
    Buffer *text = api_push_buffer(L);
    lua_newtable(L);
    add_verdict(L, rdd, table_field(params, "code"), text);
    for (TableCursor names = table_cursor(table_field(params, "otherSteps"));
         table_next_item(&names, &name);) {
        Value code = table_field(params, lua_pushlstring(L, name.bytes, name.size));
        lua_pop(L, 1);
        add_verdict(L, rdd, code, text);
    }
    return 1;
}

void core_add_steps(lua_State *L) {
    static const luaL_Reg functions[] = {{"step", core_step},

                                         {"parameterCount", core_parameter_count},
                                         {"explain", core_explain},
                                         {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
