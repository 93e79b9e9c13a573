#include "spark/worker/process.h"

#include <unistd.h>

#include "base/machine.h"
#include "io/relay.h"
#include "record/table.h"
#include "spark/modules.h"

static void prepare_state(void *process, lua_State *L) {
    modules_install(L, &((Process *)process)->modules);
}

static void enter_folder(Slice folder) {
    Buffer path = {0};
    buffer_append(&path, folder.bytes, folder.size);
    /* Where the driver's folder is not shared, a relative path fails when it is used, and is named then. */
    int ignored = chdir(buffer_text(&path));
    (void)ignored;
    buffer_destroy(&path);
}

static bool start(Process *self, Value orders, Error *error) {
    size_t memory = (size_t)field_integer(orders, "memory", 0);
    self->settings = (Settings){.workers = 1,
                                .parallelism = 1,
                                .max_failures = (uint32_t)field_integer(orders, "maxFailures", 1),
                                .memory = memory ? memory : machine_memory() / 5 * 3 / machine_cores(),
                                .buffer_size = (size_t)field_integer(orders, "bufferSize", 0),
                                .seed = (uint64_t)field_integer(orders, "seed", 0)};
    self->storage.limit = settings_storage_memory(&self->settings);
    WorkerOptions options = {
        .jit = (JitMode)field_integer(orders, "jit", 0), .prepare = prepare_state, .data = self};
    if (!(self->scratch = scratch_new(NULL, error)) ||
        !(self->store = block_store_new(&self->storage, error)) ||
        !(self->input_cache = input_cache_new(error)) || !(self->host = worker_host_new(&options, error)))
        return false;
    self->operators = worker_host_operators(self->host);
    enter_folder(field_string(orders, "folder"));
    self->executor = local_executor_new((TaskWorld){&self->settings, &self->operators, self->scratch,
                                                    &self->storage, &self->cancelled, &self->wire.files},
                                        error);
    return self->executor != NULL;
}

static bool fetch_blob(Process *self, int64_t id, Buffer *bytes, Error *error) {
    Message reply;
    wire_put_integer(wire_begin(&self->wire, "blob"), id);
    if (!wire_ask(&self->wire, &reply, error)) return false;
    Slice content = wire_take(&reply.fields);
    buffer_clear(bytes);
    buffer_append(bytes, content.bytes, content.size);
    return buffer_check(bytes, error);
}

static bool need_blob(Process *self, int64_t id, Error *error) {
    if (id == self->modules_id || id_map_get(&self->blobs, (uint64_t)id)) return true;
    if (id < 0) {
        self->modules_id = fetch_blob(self, id, &self->modules, error) ? id : 0;
        return self->modules_id != 0;
    }
    Buffer bytes = {0};
    Blob *blob =
        fetch_blob(self, id, &bytes, error) ? blob_copy_of(self->store, (uint64_t)id, &bytes, error) : NULL;
    buffer_destroy(&bytes);
    if (blob && id_map_put(&self->blobs, blob->id, blob, error)) return true;
    blob_unref(blob);
    return false;
}

static bool lists(Slice integers, int64_t wanted) {
    while (integers.size)
        if (wire_take_integer(&integers) == wanted) return true;
    return false;
}

static bool keep_blobs(Process *self, Slice ids, Error *error) {
    for (size_t i = self->blobs.count; i-- > 0;) {
        uint64_t id = self->blobs.entries[i].id;
        if (!lists(ids, (int64_t)id)) blob_unref(id_map_remove(&self->blobs, id));
    }
    while (ids.size)
        if (!need_blob(self, wire_take_integer(&ids), error)) return false;
    return true;
}

/* The lists have an RDD's id and a serial number for each of Spark's caches. */
static bool keep_caches(Process *self, Slice live, Error *error) {
    for (Slice known = buffer_slice(&self->caches); known.size;) {
        int64_t rdd = wire_take_integer(&known), serial = wire_take_integer(&known);
        bool lives = false;
        for (Slice rest = live; rest.size && !lives;) {
            int64_t other = wire_take_integer(&rest);
            lives = wire_take_integer(&rest) == serial && other == rdd;
        }
        if (!lives) block_store_drop_rdd(self->store, (uint32_t)rdd);
    }
    buffer_clear(&self->caches);
    buffer_append(&self->caches, live.bytes, live.size);
    return buffer_check(&self->caches, error);
}

bool process_prepare(Process *process, Value orders, Error *error) {
    atomic_store(&process->cancelled, false);
    return (process->executor || start(process, orders, error)) &&
           keep_blobs(process, field_string(orders, "blobs"), error) &&
           keep_caches(process, field_string(orders, "caches"), error);
}

void process_destroy(Process *process) {
    Error ignored;
    if (process->executor) process->executor->ops->close(process->executor);
    worker_host_delete(process->host);
    keep_blobs(process, (Slice){0}, &ignored);
    keep_caches(process, (Slice){0}, &ignored);
    block_store_delete(process->store);
    input_cache_delete(process->input_cache);
    scratch_delete(process->scratch);
    id_map_destroy(&process->blobs);
    buffer_destroy(&process->modules);
    buffer_destroy(&process->caches);
    wire_close(&process->wire);
}
