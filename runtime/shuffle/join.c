#include "shuffle/join.h"

#include <assert.h>
#include <stdlib.h>

#include "shuffle/copy.h"
#include "shuffle/groups.h"

/* One side is held as groups, and the other streams past them. */
typedef struct JoinStream {
    Stream stream;
    Part part;
    JoinKind kind;
    bool started;
    Groups groups;
    size_t streamed; /* LEFT or RIGHT */
    bool streamed_ended;
    Batch batch;     /* of the streamed side */
    size_t position; /* in the batch; then, among the held keys */
    Buffer found;    /* each record's group, or NULL */
    Slice rest;      /* of the group at `position`, if some of it has been given */
    bool *matched;   /* for each held key, if those without a match are kept */
    BatchBuilder out;
    Split *split;
} JoinStream;

static bool only_filters(JoinKind kind) {
    return kind == JOIN_SEMI || kind == JOIN_ANTI;
}

static bool keeps_unmatched(JoinKind kind, size_t side) {
    return kind == JOIN_FULL || kind == (side == LEFT ? JOIN_LEFT : JOIN_RIGHT);
}

/* Adds key, {left, right} to `out`, which has room. One of the two may be nil. */
static inline bool add_match(BatchBuilder *out, Value key, Value left, Value right, Error *error) {
    size_t most = 4 + 2 * VALUE_HEADER_LIMIT + (size_t)left.size + right.size;
    if (UNLIKELY(most > VALUE_SIZE_LIMIT))
        return error_set(error, ERROR_MEMORY, "two joined values are too large for one record (2 GiB)");
    char *body = arena_alloc(&out->arena, most + COPY_PADDING);
    if (!body) return error_no_memory(error);
    store_u32(body, right.kind == VALUE_NIL ? 1 : 2);
    char *end = value_write_padded(body + 4, left);
    if (right.kind != VALUE_NIL) end = value_write_padded(end, right);
    size_t size = (size_t)(end - body);
    out->arena.next = body + ((size + 7) & ~(size_t)7); /* gives back what was not needed */
    out->keys[out->count] = key;
    out->values[out->count++] = (Value){.kind = VALUE_LIST, .size = (uint32_t)size, .bytes = body};
    return true;
}

static Slice items_of(const Value *list) {
    return (Slice){list->bytes + 4, list->size - 4};
}

/* Joins `value` of the streamed side with what is left of a group, until that ends or `out` is full. */
static inline bool add_matches(JoinStream *self, Value key, Value value, const Value *group, Error *error) {
    Slice rest = self->rest.size ? self->rest : items_of(group);
    const char *item = rest.bytes, *end = item + rest.size;
    do {
        Value held;
        item = value_read(item, &held);
        bool added = self->streamed == LEFT ? add_match(&self->out, key, value, held, error)
                                            : add_match(&self->out, key, held, value, error);
        if (!added) return false;
    } while (item != end && !batch_builder_is_full(&self->out));
    self->rest = (Slice){item, (size_t)(end - item)};
    return true;
}

static bool match_batch(JoinStream *self, Error *error) {
    Value *const *found = (Value *const *)self->found.bytes;
    const KeyTable *table = &self->groups.table;
    bool keeps_lone = keeps_unmatched(self->kind, self->streamed), from_left = self->streamed == LEFT;
    while (self->position < self->batch.count && !batch_builder_is_full(&self->out)) {
        Value key = self->batch.keys[self->position], value = self->batch.values[self->position];
        const Value *group = found[self->position];
        if (group) {
            if (self->matched) self->matched[key_table_index(table, group)] = true;
            /* 1 joins 1.0, and the result has the left one. */
            if (!from_left && key.kind != VALUE_STRING)
                key = key_table_key(table, key_table_index(table, group));
            if (!add_matches(self, key, value, group, error)) return false;
        } else if (keeps_lone) {
            Value left = from_left ? value : value_nil(), right = from_left ? value_nil() : value;
            if (!add_match(&self->out, key, left, right, error)) return false;
        }
        self->position += self->rest.size == 0;
    }
    return true;
}

static bool filter_batch(JoinStream *self, Error *error) {
    Value *const *found = (Value *const *)self->found.bytes;
    BatchBuilder *out = &self->out;
    if (!batch_builder_reserve(out, self->batch.count, error)) return false;
    for (; self->position < self->batch.count; self->position++) {
        out->keys[out->count] = self->batch.keys[self->position];
        out->values[out->count] = self->batch.values[self->position];
        out->count += (found[self->position] != NULL) == (self->kind == JOIN_SEMI);
    }
    return true;
}

static bool read_streamed(JoinStream *self, Error *error) {
    Stream *input = side_stream(&self->part.sides[self->streamed], self->part.task, error);
    if (!input || !stream_next(input, &self->batch, error)) return false;
    self->position = 0;
    self->streamed_ended = self->batch.count == 0;
    return true;
}

static bool look_up_batch(JoinStream *self, Error *error) {
    Value **found = buffer_as_array(&self->found, self->batch.count, sizeof(Value *), error);
    if (!found) return false;
    key_table_find(&self->groups.table, self->batch.keys, self->batch.count, found);
    for (size_t i = 0; i < self->batch.count; i++)
        if (found[i]) __builtin_prefetch(found[i]->bytes);
    return true;
}

static bool add_unmatched(JoinStream *self, Error *error) {
    const KeyTable *table = &self->groups.table;
    while (self->position < table->count && !batch_builder_is_full(&self->out)) {
        size_t index = self->position;
        if (!self->matched[index] && !add_matches(self, key_table_key(table, index), value_nil(),
                                                  key_table_value(table, index), error))
            return false;
        self->position += self->rest.size == 0;
    }
    return true;
}

static bool fill_from_groups(JoinStream *self, Error *error) {
    while (self->out.count == 0 && !self->streamed_ended) {
        if (self->position == self->batch.count &&
            !(read_streamed(self, error) && look_up_batch(self, error)))
            return false;
        if (!(only_filters(self->kind) ? filter_batch(self, error) : match_batch(self, error))) return false;
    }
    return !self->streamed_ended || !self->matched || add_unmatched(self, error);
}

static bool add_lone_matches(JoinStream *self, const Batch *rights, Error *error) {
    if (!batch_builder_reserve(&self->out, rights->count, error)) return false;
    for (size_t i = 0; i < rights->count; i++) {
        Value key = self->streamed_ended ? rights->keys[i] : self->batch.keys[self->position];
        Value left = self->streamed_ended ? value_nil() : self->batch.values[self->position];
        if (!add_match(&self->out, key, left, rights->values[i], error)) return false;
    }
    return true;
}

/* The one key's right values may not fit in memory, so they are read again for each left value. */
static bool fill_for_one_key(JoinStream *self, Error *error) {
    Side *right = &self->part.sides[RIGHT];
    for (;;) {
        if (!self->streamed_ended && self->position == self->batch.count) {
            bool had_left = self->batch.count > 0;
            if (!read_streamed(self, error)) return false;
            if (self->streamed_ended && (had_left || !keeps_unmatched(self->kind, RIGHT))) return true;
        }
        Batch rights;
        if (!side_stream(right, self->part.task, error) || !stream_next(right->stream, &rights, error))
            return false;
        if (rights.count || self->streamed_ended) return add_lone_matches(self, &rights, error);
        side_close(right);
        self->position++;
    }
}

static bool hold_side(JoinStream *self, size_t side, bool *fits, Error *error) {
    groups_destroy(&self->groups);
    self->groups = groups_of(&self->part, side, 1);
    self->groups.keys_only = only_filters(self->kind);
    self->groups.unique = side == LEFT;
    self->streamed = side == LEFT ? RIGHT : LEFT;
    return groups_load(&self->groups, &self->part, fits, error);
}

/* Holding the left side keeps the order only if its keys are distinct, so it must be one that can be read
 * again if they are not. */
static bool should_try_holding_left(const JoinStream *self) {
    const Side *sides = self->part.sides;
    if (only_filters(self->kind) || sides[LEFT].stream || sides[RIGHT].stream) return false;
    return fetch_record_count(sides[LEFT].stored) < fetch_record_count(sides[RIGHT].stored) / 2;
}

static Stream *open_part(void *whole, const Part *part, Error *error) {
    return join_open(((JoinStream *)whole)->kind, part, error);
}

static bool start(JoinStream *self, Error *error) {
    self->started = true;
    bool fits = false;
    if (should_try_holding_left(self)) {
        uint64_t records = self->part.task->metrics.records;
        if (!hold_side(self, LEFT, &fits, error)) return false;
        if (!fits) self->part.task->metrics.records = records;
        side_close(&self->part.sides[LEFT]);
    }
    if (!fits && !hold_side(self, RIGHT, &fits, error)) return false;
    if (!fits) {
        self->split = groups_split(&self->groups, &self->part, open_part, self, error);
        return self->split != NULL;
    }
    if (keeps_unmatched(self->kind, self->groups.first_side)) {
        self->matched = memory_new(self->groups.table.count, sizeof(bool), error);
        if (!self->matched) return false;
    }
    return groups_lay_out(&self->groups, error);
}

static bool join_next(Stream *stream, Batch *batch, Error *error) {
    JoinStream *self = (JoinStream *)stream;
    if (!self->started && !self->part.one_key && !start(self, error)) return false;
    if (self->split) return split_next(self->split, batch, error);
    batch_builder_reset(&self->out);
    if (!batch_builder_reserve(&self->out, BATCH_RECORDS, error)) return false;
    if (!(self->part.one_key ? fill_for_one_key(self, error) : fill_from_groups(self, error))) return false;
    *batch = batch_builder_batch(&self->out);
    return true;
}

static void join_close(Stream *stream) {
    JoinStream *self = (JoinStream *)stream;
    split_delete(self->split);
    part_destroy(&self->part);
    groups_destroy(&self->groups);
    buffer_destroy(&self->found);
    free(self->matched);
    batch_builder_destroy(&self->out);
    free(self);
}

Stream *join_open(JoinKind kind, const Part *part, Error *error) {
    static const StreamOps ops = {.next = join_next, .close = join_close};
    assert(part->side_count == 2 && !(part->one_key && only_filters(kind)));
    JoinStream *self = part_stream_new(sizeof *self, &ops, part, error);
    if (!self) return NULL;
    self->kind = kind;
    self->out.pairs = true;
    return &self->stream;
}
