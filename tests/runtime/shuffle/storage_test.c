/* Where map outputs and spills go, and what they leave behind. The Lua tests check the operators' answers. */
#include <criterion/criterion.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "record/order.h"
#include "record/table.h"
#include "shuffle/combine.h"
#include "shuffle/combiners.h"
#include "shuffle/group.h"
#include "shuffle/join.h"
#include "shuffle/merge.h"
#include "shuffle/shuffle_write.h"

typedef struct Rig {
    Task task;
    Budget storage;
    atomic_bool cancelled;
    Buffer records;
    size_t record_count;
    Error error;
} Rig;

/* One key has a fifth of the pairs, if `skewed`. */
static void rig_create(Rig *rig, size_t task_memory, size_t storage, size_t records, bool skewed) {
    *rig = (Rig){.storage.limit = storage, .record_count = records};
    rig->task = (Task){.cancelled = &rig->cancelled, .budget.limit = task_memory, .storage = &rig->storage};
    rig->task.scratch = scratch_new(NULL, &rig->error);
    cr_assert(rig->task.scratch);
    Random random = random_seeded(1, 0, 0);
    for (size_t i = 0; i < records; i++) {
        value_append(&rig->records,
                     value_integer(skewed && i % 5 == 0 ? -1 : (int64_t)random_up_to(&random, records)));
        value_append(&rig->records, value_integer((int64_t)i));
    }
}

static void rig_destroy(Rig *rig) {
    cr_assert_eq(rig->task.budget.used, 0);
    cr_assert_eq(rig->storage.used, 0);
    scratch_delete(rig->task.scratch);
    buffer_destroy(&rig->records);
}

static Stream *rig_input(Rig *rig) {
    return stream_of_block((Block){buffer_slice(&rig->records), rig->record_count}, true, &rig->task,
                           &rig->error);
}

static TaskResult rig_shuffle(Rig *rig, int64_t partitions) {
    Buffer partitioner = {0};
    TABLE_APPEND(&partitioner, {value_text("kind"), value_text("hash")},
                 {value_text("count"), value_integer(partitions)});
    TaskResult result = {0};
    cr_assert(shuffle_write(rig_input(rig), value_in(buffer_slice(&partitioner)), 0, &result, &rig->error),
              "%s", rig->error.message);
    buffer_destroy(&partitioner);
    return result;
}

/* Appends each batch's size and records, and closes the stream. */
static void transcribe(Stream *stream, Buffer *transcript, Error *error) {
    cr_assert(stream, "%s", error->message);
    bool ok = true;
    for (Batch batch = {.count = 1}; ok && batch.count;) {
        ok = stream_next(stream, &batch, error);
        value_append(transcript, value_integer((int64_t)batch.count));
        if (ok) batch_encode(&batch, 0, batch.count, transcript);
    }
    cr_assert(ok, "%s", error->message);
    stream_close(stream);
}

static size_t open_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    size_t count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

enum { FETCH, COMBINE, SEQUENCE, JOIN, SORT, OPERATORS };

static Stream *open_operator(int which, Rig *rig, Fetch fetch) {
    Side sides[] = {{.stored = fetch}, {.stored = fetch}};
    if (which == SEQUENCE) return group_in_sequence(&(Part){&rig->task, sides, .side_count = 1}, &rig->error);
    if (which == JOIN) return join_open(JOIN_FULL, &(Part){&rig->task, sides, .side_count = 2}, &rig->error);
    Stream *input = fetch_open(fetch, true, &rig->task, &rig->error);
    if (which == COMBINE) return combine_fully(combiner_counting(&rig->error), input, false, &rig->error);
    return which == SORT ? sort_stream(input, false, &rig->error) : input;
}

/* Returns the bytes that the operator spilled. */
static uint64_t run_operator(int which, size_t storage, Buffer *transcript) {
    Rig rig;
    rig_create(&rig, 256 * KIB, storage, 60000, which != JOIN);
    TaskResult result = rig_shuffle(&rig, 2);
    rig.task.metrics.spilled_bytes = 0;
    for (uint32_t bin = 0; bin < 2; bin++)
        transcribe(open_operator(which, &rig, (Fetch){&result, 1, bin, true}), transcript, &rig.error);
    map_output_delete(result.map_output);
    rig_destroy(&rig);
    return rig.task.metrics.spilled_bytes;
}

Test(shuffle_storage, batches_are_the_same_from_memory_and_from_disk) {
    for (int which = 0; which < OPERATORS; which++) {
        Buffer in_memory = {0}, on_disk = {0};
        cr_assert_eq(run_operator(which, SIZE_MAX, &in_memory), 0);
        cr_assert_eq(run_operator(which, 0, &on_disk) > 0, which != FETCH, "operator %d", which);
        cr_assert(slice_equal(buffer_slice(&in_memory), buffer_slice(&on_disk)), "operator %d", which);
        buffer_destroy(&in_memory);
        buffer_destroy(&on_disk);
    }
}

Test(shuffle_storage, an_operator_that_is_closed_early_gives_everything_back) {
    Rig rig;
    rig_create(&rig, 256 * KIB, 256 * KIB, 30000, true);
    TaskResult result = rig_shuffle(&rig, 1);
    size_t descriptors = open_descriptors(), stored = rig.storage.used;
    for (int which = 0; which < OPERATORS; which++) {
        Stream *stream = open_operator(which, &rig, (Fetch){&result, 1, 0, true});
        Batch batch;
        cr_assert(stream_next(stream, &batch, &rig.error) && batch.count > 0);
        stream_close(stream);
        cr_assert_eq(rig.storage.used, stored);
        cr_assert_eq(open_descriptors(), descriptors);
    }
    map_output_delete(result.map_output);
    rig_destroy(&rig);
}

Test(shuffle_storage, an_output_on_disk_holds_no_descriptor_and_takes_its_file_with_it) {
    Rig rig;
    rig_create(&rig, MIB, 0, 1000, false);
    TaskResult first = rig_shuffle(&rig, 4);
    size_t descriptors = open_descriptors();
    TaskResult second = rig_shuffle(&rig, 4);
    cr_assert_eq(open_descriptors(), descriptors);
    char *path = memory_copy_text(second.map_output->path.bytes, &rig.error);
    cr_assert(path_exists(path));
    map_output_delete(second.map_output);
    cr_assert_not(path_exists(path));
    free(path);
    map_output_delete(first.map_output);
    rig_destroy(&rig);
}

static uint64_t digest_of(size_t memory, size_t records, int64_t partitions) {
    Rig rig;
    rig_create(&rig, memory, memory, records, false);
    TaskResult result = rig_shuffle(&rig, partitions);
    uint64_t digest = 0;
    cr_assert(map_output_digest(result.map_output, &digest, &rig.error));
    map_output_delete(result.map_output);
    rig_destroy(&rig);
    return digest;
}

Test(shuffle_storage, a_digest_depends_on_records_and_bins_but_not_on_memory) {
    uint64_t digest = digest_of(64 * MIB, 50000, 3);
    cr_assert_eq(digest, digest_of(64 * KIB, 50000, 3));
    cr_assert_neq(digest, digest_of(64 * MIB, 50001, 3));
    cr_assert_neq(digest, digest_of(64 * MIB, 50000, 4));
}

Test(shuffle_storage, empty_bins_cost_nothing) {
    Rig rig;
    rig_create(&rig, 64 * MIB, 64 * MIB, 10, false);
    TaskResult result = rig_shuffle(&rig, 100000);
    cr_assert_eq(result.count, 10);
    cr_assert_lt(rig.storage.used, KIB);
    map_output_delete(result.map_output);
    rig_destroy(&rig);
}

Test(shuffle_storage, bins_with_few_records_share_index_entries) {
    enum { BINS = 2000, RECORDS = 5000 };
    for (size_t storage = 0; storage <= MIB; storage += MIB) {
        Rig rig;
        rig_create(&rig, 64 * MIB, storage, RECORDS, true);
        TaskResult result = rig_shuffle(&rig, BINS);
        cr_assert_lt(result.map_output->piece_count, BINS / 10);
        int64_t sum = 0, misplaced = 0;
        for (uint32_t bin = 0; bin < BINS; bin++) {
            Stream *stream = fetch_open((Fetch){&result, 1, bin, true}, true, &rig.task, &rig.error);
            for (Batch batch; stream_next(stream, &batch, &rig.error) && batch.count;)
                for (size_t i = 0; i < batch.count; i++) {
                    sum += batch.values[i].integer;
                    misplaced += (value_hash(batch.keys[i]) >> 32) * BINS >> 32 != bin;
                }
            stream_close(stream);
        }
        cr_assert(sum == RECORDS * (RECORDS - 1) / 2 && misplaced == 0 &&
                  rig.task.metrics.records == RECORDS);
        map_output_delete(result.map_output);
        rig_destroy(&rig);
    }
}

Test(shuffle_storage, a_lost_file_is_an_error_that_names_it) {
    Rig rig;
    rig_create(&rig, MIB, 0, 1000, false);
    TaskResult result = rig_shuffle(&rig, 1);
    cr_assert_eq(remove(result.map_output->path.bytes), 0);
    Stream *stream = fetch_open((Fetch){&result, 1, 0, true}, true, &rig.task, &rig.error);
    Batch batch;
    cr_assert_not(stream_next(stream, &batch, &rig.error));
    cr_assert(strstr(rig.error.message, result.map_output->path.bytes));
    stream_close(stream);
    map_output_delete(result.map_output);
    rig_destroy(&rig);
}
