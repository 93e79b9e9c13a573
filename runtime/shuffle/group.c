#include "shuffle/group.h"

#include <assert.h>
#include <stdlib.h>

#include "record/table.h"
#include "shuffle/groups.h"

typedef struct GroupStream {
    Stream stream;
    Part part;
    Groups groups;
    bool started;
    size_t given;      /* keys */
    TableCursor items; /* of the latest key, in a sequence */
    BatchBuilder out;
    Split *split;
} GroupStream;

static bool refuse_group(const GroupStream *self, Error *error) {
    Buffer key = {0};
    value_describe(key_table_key(&self->groups.table, 0), 60, &key);
    bool is_largest = self->groups.staged.size > VALUE_SIZE_LIMIT - MIB;
    error_set(error, ERROR_MEMORY,
              "the values of the key %s are too many for one list: read them one at a time with "
              "groupByKey{stream = true}, or fold them with reduceByKey or aggregateByKey%s",
              buffer_text(&key), is_largest ? "" : ", or raise --memory");
    buffer_destroy(&key);
    return false;
}

static Stream *open_part(void *whole, const Part *part, Error *error) {
    return ((Stream *)whole)->pairs ? group_into_lists(part, error) : group_in_sequence(part, error);
}

static bool start(GroupStream *self, Error *error) {
    self->started = true;
    bool fits = false;
    if (!groups_load(&self->groups, &self->part, &fits, error)) return false;
    if (fits) return groups_lay_out(&self->groups, error);
    if (self->part.one_key) return refuse_group(self, error);
    self->split = groups_split(&self->groups, &self->part, open_part, self, error);
    return self->split != NULL;
}

static void gather_lists(GroupStream *self) {
    const KeyTable *table = &self->groups.table;
    BatchBuilder *out = &self->out;
    for (size_t bytes = 0; self->given < table->count && out->count < BATCH_RECORDS && bytes < BATCH_BYTES;) {
        Value key = key_table_key(table, self->given), list = *key_table_value(table, self->given++);
        out->keys[out->count] = key;
        out->values[out->count++] = list;
        bytes += (size_t)key.size + list.size;
    }
}

static void gather_sequence(GroupStream *self) {
    const KeyTable *table = &self->groups.table;
    BatchBuilder *out = &self->out;
    for (size_t bytes = 0; out->count + 2 <= BATCH_RECORDS && bytes < BATCH_BYTES;) {
        Value *next = &out->values[out->count];
        if (table_next_item(&self->items, next)) {
            out->count++;
        } else if (self->given < table->count) {
            next[0] = key_table_key(table, self->given);
            self->items = table_cursor(*key_table_value(table, self->given++));
            next[1] = value_integer(self->items.count);
            out->count += 2;
        } else {
            return;
        }
        bytes += next->size;
    }
}

static bool group_next(Stream *stream, Batch *batch, Error *error) {
    GroupStream *self = (GroupStream *)stream;
    if (!self->started && !start(self, error)) return false;
    if (self->split) return split_next(self->split, batch, error);
    self->out.count = 0;
    if (!batch_builder_reserve(&self->out, BATCH_RECORDS, error)) return false;
    if (stream->pairs)
        gather_lists(self);
    else
        gather_sequence(self);
    part_note_progress(&self->part, self->given, self->groups.table.count);
    *batch = batch_builder_batch(&self->out);
    return true;
}

/* A part with one key is its own group, so it is passed on as it is read. */
static bool lone_group_next(Stream *stream, Batch *batch, Error *error) {
    GroupStream *self = (GroupStream *)stream;
    Side *side = self->part.sides;
    Batch read;
    if (!side_stream(side, stream->task, error) || !stream_next(side->stream, &read, error)) return false;
    *batch = (Batch){.count = read.count, .values = read.values};
    if (self->started) return true;
    self->started = true;
    assert(read.count > 0);
    if (!batch_builder_reserve(&self->out, read.count + 2, error)) return false;
    self->out.values[0] = read.keys[0];
    self->out.values[1] = value_integer((int64_t)fetch_record_count(side->stored));
    memcpy(self->out.values + 2, read.values, read.count * sizeof(Value));
    *batch = (Batch){.count = read.count + 2, .values = self->out.values};
    return true;
}

static void group_close(Stream *stream) {
    GroupStream *self = (GroupStream *)stream;
    split_delete(self->split);
    part_destroy(&self->part);
    groups_destroy(&self->groups);
    batch_builder_destroy(&self->out);
    free(self);
}

static Stream *group_new(const StreamOps *ops, const Part *part, bool pairs, Error *error) {
    GroupStream *self = part_stream_new(sizeof *self, ops, part, error);
    if (!self) return NULL;
    self->stream.pairs = self->out.pairs = pairs;
    self->groups = groups_of(part, 0, part->side_count);
    return &self->stream;
}

static const StreamOps group_ops = {.next = group_next, .close = group_close};
static const StreamOps lone_group_ops = {.next = lone_group_next, .close = group_close};

Stream *group_into_lists(const Part *part, Error *error) {
    return group_new(&group_ops, part, true, error);
}

Stream *group_in_sequence(const Part *part, Error *error) {
    assert(part->side_count == 1);
    return group_new(part->one_key ? &lone_group_ops : &group_ops, part, false, error);
}
