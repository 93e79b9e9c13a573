/* A job's report as Lua tables; lua/sparkl/context.lua lists the fields. */
#include "api/core.h"
#include "base/clock.h"

static void set_metrics(lua_State *L, const TaskMetrics *metrics) {
    set_integer(L, "records", metrics->records);
    set_integer(L, "functionRecords", metrics->function_records);
    set_integer(L, "compiledRecords", metrics->compiled_records);
    set_integer(L, "skippedRecords", metrics->skipped_records);
    set_integer(L, "inputBytes", metrics->input_bytes);
    set_integer(L, "outputBytes", metrics->output_bytes);
    set_integer(L, "spilledBytes", metrics->spilled_bytes);
    set_integer(L, "cacheHits", metrics->cache_hits);
    set_integer(L, "cacheMisses", metrics->cache_misses);
    set_integer(L, "checkpointReads", metrics->checkpoint_reads);
    set_integer(L, "checkpointWrites", metrics->checkpoint_writes);
}

static double duration(double started, double ended) {
    return started == 0 ? 0 : (ended == 0 ? clock_seconds() : ended) - started;
}

static void set_times(lua_State *L, const JobReport *job, double started, double ended) {
    set_number(L, "started", started == 0 ? 0 : started - job->started);
    set_number(L, "seconds", duration(started, ended));
}

static void push_attempt(lua_State *L, const JobReport *job, const TaskReport *attempt) {
    lua_createtable(L, 0, 18);
    set_integer(L, "partition", attempt->partition + 1);
    set_integer(L, "attempt", attempt->attempt + 1);
    set_integer(L, "worker", attempt->worker + 1);
    set_boolean(L, "failed", attempt->failed);
    if (attempt->had_preference) set_boolean(L, "ranWherePreferred", attempt->ran_where_preferred);
    set_times(L, job, attempt->started, attempt->ended);
    set_metrics(L, &attempt->metrics);
}

static void push_rdd(lua_State *L, const RddReport *rdd) {
    lua_createtable(L, 0, 5);
    set_integer(L, "id", rdd->id);
    set_text(L, "name", rdd->name);
    set_text(L, "site", rdd->site);
    set_boolean(L, "cached", rdd->cached);
    set_boolean(L, "checkpointed", rdd->checkpointed);
}

static void set_stage_lists(lua_State *L, const JobReport *job, const StageReport *stage) {
    lua_createtable(L, (int)stage->parent_count, 0);
    for (size_t i = 0; i < stage->parent_count; i++) {
        lua_pushinteger(L, stage->parents[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, "parents");
    lua_createtable(L, (int)stage->rdd_count, 0);
    for (size_t i = 0; i < stage->rdd_count; i++) {
        push_rdd(L, &stage->rdds[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, "rdds");
    /* A running job is pushed ten times a second, which must not cost more with every task. */
    size_t attempt_count = job->ended == 0 ? 0 : stage->attempt_count;
    lua_createtable(L, (int)attempt_count, 0);
    for (size_t i = 0; i < attempt_count; i++) {
        push_attempt(L, job, &stage->attempts[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, "attempts");
}

static void push_stage(lua_State *L, const JobReport *job, const StageReport *stage) {
    lua_createtable(L, 0, 23);
    set_integer(L, "id", stage->id);
    set_text(L, "kind", stage->is_result ? "Result" : "ShuffleMap");
    set_text(L, "name", stage->name);
    set_text(L, "site", stage->site);
    set_integer(L, "tasks", stage->task_count);
    set_integer(L, "skipped", stage->skipped);
    set_integer(L, "finished", stage->finished);
    set_number(L, "runningProgress", stage->running_progress);
    set_times(L, job, stage->started, stage->ended);
    set_metrics(L, &stage->metrics);
    set_stage_lists(L, job, stage);
}

void api_push_report(lua_State *L, const JobReport *job) {
    luaL_checkstack(L, 8, NULL);
    lua_createtable(L, 0, 6);
    set_integer(L, "id", job->id);
    set_text(L, "name", job->name);
    set_text(L, "site", job->site);
    set_number(L, "seconds", duration(job->started, job->ended));
    if (job->failure) set_text(L, "error", job->failure->message);
    lua_createtable(L, (int)job->stage_count, 0);
    for (size_t i = 0; i < job->stage_count; i++) {
        push_stage(L, job, &job->stages[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, "stages");
}
