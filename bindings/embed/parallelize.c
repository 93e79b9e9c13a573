/* A host's arrays as an RDD. */
#include "api/host_values.h"
#include "embed/context.h"
#include "record/table.h"

typedef struct Records {
    const char *global;
    const sparkl_value *keys, *values;
    size_t count, partitions;
    Rdd *rdd;
} Records;

static inline bool append_record(Buffer *bytes, const sparkl_value *values, size_t index, Error *error) {
    const char *fault =
        values[index].type == SPARKL_NIL ? "a record cannot be nil" : host_value_fault(values[index]);
    if (UNLIKELY(fault)) return error_set(error, ERROR_USAGE, "at index %zu, %s", index, fault);
    value_append(bytes, value_from_host(values[index]));
    return true;
}

static Blob *encode_records(const Records *records, BlockStore *store, Error *error) {
    Buffer bytes = {0};
    bool fit = true;
    for (size_t i = 0; fit && i < records->count; i++) {
        fit = (!records->keys || append_record(&bytes, records->keys, i, error)) &&
              append_record(&bytes, records->values, i, error);
    }
    Blob *blob = fit && buffer_check(&bytes, error) ? blob_new(store, &bytes, error) : NULL;
    buffer_destroy(&bytes);
    return blob;
}

static Rdd *make_rdd(const Records *records, RddHome *home, Error *error) {
    Blob *blob = encode_records(records, home->store, error);
    if (!blob) return NULL;
    size_t slices = records->partitions ? records->partitions : home->settings->parallelism;
    Buffer params = {0};
    TABLE_APPEND(&params, {value_text("blob"), value_integer((int64_t)blob->id)},
                 {value_text("count"), value_integer((int64_t)records->count)},
                 {value_text("slices"), value_integer((int64_t)slices)});
    RddSpec spec = {
        .kind = "parallelize",
        .name = "sparkl_parallelize",
        .site = records->global,
        .pairs = records->keys != NULL,
        .blobs = &blob,
        .blob_count = 1,
    };
    bool has_params = buffer_check(&params, error);
    if (has_params) spec.params = value_in(buffer_slice(&params));
    Rdd *rdd = has_params ? rdd_new(home, &spec, error) : NULL;
    buffer_destroy(&params);
    blob_unref(blob);
    return rdd;
}

static int set_rdd(lua_State *L) {
    Records *records = lua_touserdata(L, 1);
    context_push_sc(L);
    Engine *engine = driver_engine(api_check_driver(L, 2));
    records->rdd = make_rdd(records, engine_home(engine), &context_of(L)->error);
    if (!records->rdd) return context_raise(L);
    api_push_rdd(L, 2, records->rdd);
    lua_setglobal(L, records->global);
    return 0;
}

sparkl_status sparkl_parallelize(sparkl_context *context, const char *global, const sparkl_value *keys,
                                 const sparkl_value *values, size_t count, size_t partitions) {
    if (!global || (count && !values)) return context_refuse(context, "the global or its records are NULL");
    if (partitions > PARTITION_LIMIT)
        return context_refuse(context, "an RDD has at most %d partitions", PARTITION_LIMIT);
    Records records = {global, keys, values, count, partitions, NULL};
    sparkl_status status = context_call(context, set_rdd, &records);
    rdd_unref(records.rdd);
    return status;
}
