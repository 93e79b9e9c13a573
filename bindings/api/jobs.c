/* Running a job for Lua. Each result is decoded while later tasks still run, in a protected call. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "api/core.h"
#include "api/interning.h"
#include "base/machine.h"
#include "rdd/kinds.h"
#include "rdd/narrow.h"
#include "record/order.h"
#include "record/table.h"
#include "worker/pacing.h"
#include "worker/records.h"

bool api_run(lua_State *L, int owner, const Job *job, Error *error) {
    Driver *driver = luaL_testudata(L, owner, CONTEXT_TYPE);
    if (!driver) driver = ((Handle *)lua_touserdata(L, owner))->driver;
    if (!driver || !driver->engine) return error_set(error, ERROR_USAGE, "the context has been stopped");
    if (driver->running) return error_set(error, ERROR_USAGE, "the context is already running a job");
    Call call;
    Job named = *job;
    if (!named.name) {
        api_current_call(L, &call);
        named.name = call.operation;
        named.site = call.site;
    }
    driver->running = L;
    pacing_collect_if_due(L);
    bool succeeded = engine_run(driver->engine, &named, error);
    driver->running = NULL;
    return succeeded;
}

#define UNCOLLECTED_BYTES (64 * KIB)
/* Tasks can outrun the decoding. This many results may wait, so that one slow task seldom idles the rest. */
#define WAITING_RESULTS_PER_WORKER ((size_t)64)

typedef enum Form {
    FORM_RECORDS,
    FORM_VALUES,
    FORM_MAP,
    FORM_PARTITIONS,
    FORM_COUNTS,
    FORM_SPOOLS,
    FORM_SUMMARY,
    FORM_NOTHING
} Form;

static const char *const form_names[] = {"records", "values",  "map",     "partitions", "counts",
                                         "spools",  "summary", "nothing", NULL};

enum { RDD = 1, SINK, PARAMS, FORM, INTO, PARTITIONS, CONTINUES, MERGES };

typedef struct Results {
    lua_State *L;
    Form form;
    bool pairs;
    bool is_begun; /* the action has decoded much already */
    uint64_t count;
    size_t bytes, byte_limit; /* of the results that the driver keeps */
    lua_Integer length;       /* of the list that records are added to */
    int64_t wanted;           /* how many more it takes */
    TaskResult *kept;         /* for FORM_SUMMARY */
    Buffer *gathered;         /* for FORM_MAP */
    size_t index;             /* of `latest` */
    TaskResult *latest;
    size_t unchecked; /* roughly, the bytes decoded since the heap's size was checked */
    Interning interning;
} Results;

/* The memory limit bounds a result's encoding. As Lua values it is larger, so this refuses it before the
 * system would kill the process for it. */
static void note_decoded(lua_State *L, Results *results, size_t encoded_size) {
    results->unchecked += encoded_size + sizeof(Value);
    if (LIKELY(results->unchecked < 16 * MIB)) return;
    results->unchecked = 0;
    size_t heap = (size_t)lua_gc(L, LUA_GCCOUNT) * KIB;
    if (heap > machine_memory() / 5 * 3)
        luaL_error(
            L,
            "the result would fill this machine's memory: it has taken %I MiB so far; save it to files, "
            "or read it with toLocalIterator()",
            (lua_Integer)(heap / MIB));
}

static void add_records(lua_State *L, Results *results) {
    Slice rest = buffer_slice(&results->latest->bytes);
    bool pairs = results->pairs && results->form == FORM_RECORDS;
    for (uint64_t i = 0; i < results->latest->count && results->wanted > 0; i++, results->wanted--) {
        Slice records = rest;
        Value first = value_nil(), second = value_nil();
        values_next(&rest, &first);
        if (pairs) values_next(&rest, &second);
        if (pairs || value_is_table(first))
            interning_advance(L, &results->interning, records, records.size - rest.size);
        if (pairs)
            record_push_pair(L, first, second);
        else
            record_push(L, first);
        lua_rawseti(L, -2, ++results->length);
        note_decoded(L, results, (size_t)first.size + second.size);
    }
}

/* The distinct keys beyond an array of that size: an estimate, from how full their hashes leave a bitmap. */
static int count_keys(const TaskResult *pairs, int64_t array_size) {
    size_t words = pairs->count / 64 + 1, bits = 64 * words, empty = bits;
    uint64_t *seen = calloc(words, sizeof *seen);
    if (!seen) return 0;
    Slice rest = buffer_slice(&pairs->bytes);
    for (Value key, value; values_next(&rest, &key) && values_next(&rest, &value);) {
        if (key.kind == VALUE_INTEGER && key.integer >= 1 && key.integer <= array_size) continue;
        size_t bit = value_hash(key) % bits;
        empty -= ~seen[bit / 64] >> bit % 64 & 1;
        seen[bit / 64] |= (uint64_t)1 << bit % 64;
    }
    free(seen);
    return (int)fmin(ceil((double)bits * log((double)bits / (double)empty)), INT_MAX / 4);
}

/* The largest integer key that a table's array might hold, or 0. It looks no further than integers go. */
static int64_t largest_position(const TaskResult *pairs) {
    int64_t largest = 0, limit = (int64_t)size_min(2 * pairs->count, INT_MAX / 4);
    Slice rest = buffer_slice(&pairs->bytes);
    for (Value key, value; values_next(&rest, &key) && values_next(&rest, &value);) {
        if (key.kind != VALUE_INTEGER) break;
        if (key.integer > largest && key.integer <= limit) largest = key.integer;
    }
    return largest;
}

/* As Lua would, it gives the table an array only if that will be half full. */
static void push_table_for(lua_State *L, const TaskResult *pairs) {
    int keys = count_keys(pairs, 0), largest = (int)largest_position(pairs);
    int others = largest ? count_keys(pairs, largest) : keys;
    if (keys - others > largest / 2)
        lua_createtable(L, largest, others);
    else
        lua_createtable(L, 0, keys);
}

static void add_fields(lua_State *L, Results *results) {
    const TaskResult *result = results->latest;
    const char *next = result->bytes.bytes;
    for (uint64_t i = 0; i < result->count; i++) {
        Value key, value;
        next = value_read(value_read(next, &key), &value);
        record_push(L, key);
        if (value_is_table(key) || (key.kind == VALUE_FLOAT && key.real != key.real))
            luaL_error(L, "a Lua table cannot look up the key %s; use collect to get a list of pairs",
                       record_describe(L, -1));
        record_push(L, value);
        lua_rawset(L, -3);
        note_decoded(L, results, (size_t)key.size + value.size);
    }
}

/* Arguments: the RDD, the Results and the table that they go into. Returns that, or a map in its place. */
static int add_result(lua_State *L) {
    Results *results = lua_touserdata(L, 2);
    TaskResult *result = results->latest;
    switch (results->form) {
    case FORM_MAP:
        push_table_for(L, result);
        add_fields(L, results);
        return 1;
    case FORM_PARTITIONS: record_push(L, value_in(buffer_slice(&result->bytes))); break;
    case FORM_COUNTS: lua_pushinteger(L, (lua_Integer)result->count); break;
    case FORM_SPOOLS: spooled_push(L, RDD, result); break;
    default: add_records(L, results); return 1;
    }
    lua_rawseti(L, -2, (lua_Integer)results->index + 1);
    return 1;
}

/* All that decoding allocates stays alive, so collecting meanwhile would only cost time. */
static int call_uncollected(Results *results, int arguments) {
    lua_State *L = results->L;
    if (!results->is_begun) pacing_settle(L);
    results->is_begun = true;
    int held = pacing_hold(L), status = lua_pcall(L, arguments, 1, 0);
    pacing_release(L, held);
    return status;
}

static bool decode(Results *results, TaskResult *result, Error *error) {
    results->latest = result;
    lua_State *L = results->L;
    lua_pushcfunction(L, add_result);
    lua_pushvalue(L, RDD);
    lua_pushlightuserdata(L, results);
    lua_pushvalue(L, INTO);
    int status = results->bytes < UNCOLLECTED_BYTES ? lua_pcall(L, 3, 1, 0) : call_uncollected(results, 3);
    if (status == LUA_OK) {
        lua_replace(L, INTO);
        return true;
    }
    const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "a result cannot be read";
    error_set(error, status == LUA_ERRMEM ? ERROR_MEMORY : ERROR_USAGE, "%s", message);
    lua_pop(L, 1);
    return false;
}

static bool deliver(void *data, size_t index, TaskResult *result, Error *error) {
    Results *results = data;
    results->count += result->count;
    results->bytes += result->bytes.size;
    if (results->form != FORM_SPOOLS && !result_check_size(results->bytes, results->byte_limit, error))
        return false;
    if (results->form == FORM_SUMMARY)
        results->kept[index] = (TaskResult){.bytes = buffer_take(&result->bytes), .count = result->count};
    if (results->form >= FORM_SUMMARY) return true;
    if (results->form == FORM_MAP) {
        buffer_append(results->gathered, result->bytes.bytes, result->bytes.size);
        return buffer_check(results->gathered, error);
    }
    results->index = index;
    return decode(results, result, error);
}

/* Runs the job, and appends what its sink makes of all the results. Never raises. */
static bool run_for_summary(lua_State *L, const Job *job, Results *results, Buffer *summary, Error *error) {
    const Sink *sink = sink_find(slice_of(job->sink), error);
    if (!sink) return false;
    size_t count = job->partitions ? job->partition_count : job->rdd->partition_count;
    results->kept = memory_new(count, sizeof *results->kept, error);
    if (!results->kept) return false;
    ShuffleInput input = {.results = results->kept, .count = (uint32_t)count};
    bool succeeded = api_run(L, RDD, job, error) && sink->summarize(job->params, &input, summary, error) &&
                     buffer_check(summary, error);
    for (size_t i = 0; i < count; i++) buffer_destroy(&results->kept[i].bytes);
    free(results->kept);
    return succeeded;
}

/* A Lua table that grows enters all its keys again, so a map is made at its full size, after the job. */
static bool run_for_map(lua_State *L, const Job *job, Results *results, Error *error) {
    results->gathered = api_push_buffer(L);
    if (!api_run(L, RDD, job, error)) return false;
    TaskResult pairs = {.bytes = *results->gathered, .count = results->count};
    return decode(results, &pairs, error);
}

static void choose_partitions(lua_State *L, Job *job) {
    job->partition_count = lua_rawlen(L, PARTITIONS);
    uint32_t *partitions = array_push(L, job->partition_count, sizeof *partitions);
    for (size_t i = 0; i < job->partition_count; i++) {
        lua_rawgeti(L, PARTITIONS, (lua_Integer)i + 1);
        partitions[i] = rdd_check_partition(L, job->rdd, -1);
        lua_pop(L, 1);
    }
    job->partitions = partitions;
}

static int core_run(lua_State *L) {
    lua_settop(L, MERGES);
    luaL_checktype(L, INTO, LUA_TTABLE);
    Results results = {
        .L = L,
        .form = (Form)luaL_checkoption(L, FORM, NULL, form_names),
        .pairs = api_check_rdd(L, RDD)->pairs,
        .is_begun = lua_rawlen(L, INTO) * sizeof(Value) >= UNCOLLECTED_BYTES,
        .byte_limit = api_check_rdd(L, RDD)->home->settings->memory,
        .length = (lua_Integer)lua_rawlen(L, INTO),
    };
    Job job = {
        .rdd = rdd_check_laid_out(L, RDD),
        .sink = luaL_checkstring(L, SINK),
        .params = api_check_value(L, PARAMS),
        .deliver = deliver,
        .data = &results,
        .continues = lua_toboolean(L, CONTINUES),
        .merges = lua_toboolean(L, MERGES),
    };
    results.wanted = field_integer(job.params, "limit", INT64_MAX);
    if (results.form <= FORM_MAP) job.window = WAITING_RESULTS_PER_WORKER * job.rdd->home->settings->workers;
    if (!lua_isnil(L, PARTITIONS)) choose_partitions(L, &job);
    Error error;
    if (results.form == FORM_SUMMARY) {
        Buffer *summary = api_push_buffer(L);
        if (!run_for_summary(L, &job, &results, summary, &error)) return api_raise(L, &error);
        Slice bytes = buffer_slice(summary);
        TaskResult values = {.bytes = *summary, .count = values_count(bytes)};
        if (!decode(&results, &values, &error)) return api_raise(L, &error);
    } else if (results.form == FORM_MAP) {
        if (!run_for_map(L, &job, &results, &error)) return api_raise(L, &error);
    } else if (!api_run(L, RDD, &job, &error)) {
        return api_raise(L, &error);
    }
    lua_pushvalue(L, INTO);
    lua_pushinteger(L, (lua_Integer)results.count);
    return 2;
}

static int core_draw_picks(lua_State *L) {
    Value params = api_check_value(L, 1);
    Buffer *picks = api_push_buffer(L), *partitions = api_push_buffer(L);
    Error error;
    if (!sample_draw_picks(params, picks, partitions, &error)) return api_raise(L, &error);
    lua_pushlstring(L, picks->bytes, picks->size);
    record_push(L, value_in(buffer_slice(partitions)));
    return 2;
}

void core_add_jobs(lua_State *L) {
    static const luaL_Reg functions[] = {{"run", core_run}, {"drawPicks", core_draw_picks}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
