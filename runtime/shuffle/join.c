#include "shuffle/join.h"

#include <assert.h>
#include <stdlib.h>

#include "shuffle/copy.h"
#include "shuffle/groups.h"

#define AHEAD 16 /* records between the prefetch of a group and its use */

/* One side is held as groups, and the other streams past them. */
typedef struct JoinStream {
    Stream stream;
    Part part;
    JoinKind kind;
    bool started;
    Groups groups;
    size_t streamed; /* LEFT or RIGHT */
    bool streamed_ended;
    Batch batch;      /* of the streamed side */
    size_t position;  /* in the batch; then, among the held keys */
    Buffer found;     /* each record's group, or NULL */
    const char *item; /* where to go on in the group at `position`, or NULL at its start */
    bool *matched;    /* for each held key, if those without a match are kept */
    Batch rights;     /* in a part with one key: what is left of the right side's batch */
    BatchBuilder out;
    Buffer lists;  /* what the values in `out` view */
    size_t wanted; /* the room in `lists` that the next match takes */
    Split *split;
} JoinStream;

static bool only_filters(JoinKind kind) {
    return kind == JOIN_SEMI || kind == JOIN_ANTI;
}

static bool keeps_unmatched(JoinKind kind, size_t side) {
    return kind == JOIN_FULL || kind == (side == LEFT ? JOIN_LEFT : JOIN_RIGHT);
}

/* A group of a few bytes is moved into the table's Value itself, which spares each match a cache miss. Its
 * first byte is then this plus its size, where a list has its kind. */
#define INLINE_GROUP 0x80U

static void inline_small_groups(const KeyTable *table) {
    for (size_t i = 0; i < table->count; i++) {
        Value *group = key_table_value(table, i), list = *group;
        if (list.size - 4 >= sizeof(Value)) continue;
        *(unsigned char *)group = (unsigned char)(INLINE_GROUP + list.size - 4);
        memcpy((char *)group + 1, list.bytes + 4, sizeof(Value) - 1);
    }
}

static inline Slice items_of(const Value *group) {
    unsigned first = *(const unsigned char *)group;
    if (first >= INLINE_GROUP) return (Slice){(const char *)group + 1, first - INLINE_GROUP};
    return (Slice){group->bytes + 4, group->size - 4};
}

static ALWAYS_INLINE void prefetch_items(const Value *group) {
    Slice items = items_of(group);
    __builtin_prefetch(items.bytes);
    if (items.size < sizeof(Value)) return;
    __builtin_prefetch(items.bytes + 64);
    __builtin_prefetch(items.bytes + size_min(items.size, 96) + COPY_PADDING);
}

/* An output batch being filled, in a form that the compiler can keep in registers. */
typedef struct Matches {
    Value *keys, *values;
    size_t count, capacity;
    char *next, *end;
    size_t wanted;
} Matches;

static size_t room_for_match(Value left, Value right) {
    return 4 + 2 * VALUE_HEADER_LIMIT + COPY_PADDING + (size_t)left.size + right.size;
}

static bool reserve_matches(JoinStream *self, size_t count, size_t bytes, Error *error) {
    if (self->wanted > VALUE_SIZE_LIMIT)
        return error_set(error, ERROR_MEMORY, "two joined values are too large for one record (2 GiB)");
    return batch_builder_reserve(&self->out, count, error) && buffer_as_array(&self->lists, bytes, 1, error);
}

static inline Matches matches_begin(const JoinStream *self) {
    char *bytes = self->lists.bytes;
    return (Matches){
        self->out.keys, self->out.values, 0, self->out.capacity, bytes, bytes + self->lists.capacity, 0};
}

static inline void matches_end(JoinStream *self, const Matches *out) {
    self->out.count = out->count;
    self->wanted = out->wanted;
}

/* Adds key, {left, right}, unless there is no room. One of the two may be nil. */
static ALWAYS_INLINE bool add_match(Matches *out, Value key, Value left, Value right) {
    if (UNLIKELY(out->count == out->capacity ||
                 room_for_match(left, right) > (size_t)(out->end - out->next))) {
        out->wanted = room_for_match(left, right);
        return false;
    }
    char *body = out->next;
    store_u32(body, right.kind == VALUE_NIL ? 1 : 2);
    out->next = value_write_padded(body + 4, left);
    if (right.kind != VALUE_NIL) out->next = value_write_padded(out->next, right);
    out->keys[out->count] = key;
    out->values[out->count++] =
        (Value){.kind = VALUE_LIST, .size = (uint32_t)(out->next - body), .bytes = body};
    return true;
}

/* Joins a value of the streamed side with a group. If the room runs out, `*resume` is where to go on. */
static ALWAYS_INLINE bool add_matches(Matches *out, Value key, Value value, bool is_left, const Value *group,
                                      const char **resume) {
    Slice items = items_of(group);
    const char *item = *resume ? *resume : items.bytes, *end = items.bytes + items.size;
    do {
        Value held;
        *resume = item;
        item = value_read(item, &held);
        if (!(is_left ? add_match(out, key, value, held) : add_match(out, key, held, value))) return false;
    } while (item != end);
    *resume = NULL;
    return true;
}

static ALWAYS_INLINE void match_batch(JoinStream *self, bool is_left) {
    Value *const *found = (Value *const *)self->found.bytes;
    const KeyTable *table = &self->groups.table;
    const Batch batch = self->batch;
    const char *resume = self->item;
    bool keeps_lone = keeps_unmatched(self->kind, self->streamed);
    Matches out = matches_begin(self);
    size_t i = self->position;
    for (; i < batch.count; i++) {
        __builtin_prefetch(found[i + 2 * (size_t)AHEAD]);
        if (found[i + AHEAD]) prefetch_items(found[i + AHEAD]);
        Value key = batch.keys[i], value = batch.values[i], nil = value_nil();
        if (!found[i]) {
            if (keeps_lone && !add_match(&out, key, is_left ? value : nil, is_left ? nil : value)) break;
            continue;
        }
        if (self->matched) self->matched[key_table_index(table, found[i])] = true;
        /* 1 joins 1.0, and the result has the left one. */
        if (!is_left && key.kind != VALUE_STRING && !key_table_has_same_integer(found[i], key))
            key = key_table_key(table, key_table_index(table, found[i]));
        if (!add_matches(&out, key, value, is_left, found[i], &resume)) break;
    }
    self->position = i;
    self->item = resume;
    matches_end(self, &out);
}

static void add_unmatched(JoinStream *self) {
    const KeyTable *table = &self->groups.table;
    Matches out = matches_begin(self);
    for (; self->position < table->count; self->position++) {
        if (self->matched[self->position]) continue;
        Value key = key_table_key(table, self->position), *group = key_table_value(table, self->position);
        if (!add_matches(&out, key, value_nil(), self->streamed == LEFT, group, &self->item)) break;
    }
    matches_end(self, &out);
}

static void filter_batch(JoinStream *self) {
    Value *const *found = (Value *const *)self->found.bytes;
    BatchBuilder *out = &self->out;
    for (; self->position < self->batch.count; self->position++) {
        out->keys[out->count] = self->batch.keys[self->position];
        out->values[out->count] = self->batch.values[self->position];
        out->count += (found[self->position] != NULL) == (self->kind == JOIN_SEMI);
    }
}

static bool read_streamed(JoinStream *self, Error *error) {
    Stream *input = side_stream(&self->part.sides[self->streamed], self->part.task, error);
    if (!input || !stream_next(input, &self->batch, error)) return false;
    self->position = 0;
    self->streamed_ended = self->batch.count == 0;
    return true;
}

static bool look_up_batch(JoinStream *self, Error *error) {
    Value **found =
        buffer_as_array(&self->found, self->batch.count + 2 * (size_t)AHEAD, sizeof(Value *), error);
    if (!found) return false;
    key_table_find(&self->groups.table, self->batch.keys, self->batch.count, found);
    for (size_t i = 0; i < 2 * (size_t)AHEAD; i++) found[self->batch.count + i] = NULL;
    return true;
}

static bool fill_from_groups(JoinStream *self, Error *error) {
    do {
        bool needs_batch = !self->streamed_ended && self->position == self->batch.count;
        if (needs_batch && !(read_streamed(self, error) && look_up_batch(self, error))) return false;
        size_t count = size_max(self->batch.count, BATCH_RECORDS);
        if (!reserve_matches(self, count, size_max(self->wanted, BATCH_BYTES / 4), error)) return false;
        if (only_filters(self->kind))
            filter_batch(self);
        else if (!self->streamed_ended && self->streamed == LEFT)
            match_batch(self, true);
        else if (!self->streamed_ended)
            match_batch(self, false);
        else if (self->matched)
            add_unmatched(self);
        else
            break;
    } while (self->out.count == 0 && (!self->streamed_ended || self->wanted));
    return true;
}

/* Joins the left record at `position`, or none if that side has ended, with as many of `rights` as fit. */
static bool add_lone_matches(JoinStream *self, Batch *rights, Error *error) {
    Value left = self->streamed_ended ? value_nil() : self->batch.values[self->position];
    self->wanted = room_for_match(left, rights->values[0]);
    if (!reserve_matches(self, BATCH_RECORDS, size_max(self->wanted, BATCH_BYTES / 4), error)) return false;
    Matches out = matches_begin(self);
    for (; rights->count; rights->count--, rights->keys++, rights->values++) {
        Value key = self->streamed_ended ? *rights->keys : self->batch.keys[self->position];
        if (!add_match(&out, key, left, *rights->values)) break;
    }
    matches_end(self, &out);
    return true;
}

/* The one key's right values may not fit in memory, so they are read again for each left value. */
static bool fill_for_one_key(JoinStream *self, Error *error) {
    Side *right = &self->part.sides[RIGHT];
    while (self->rights.count == 0) {
        if (!self->streamed_ended && self->position == self->batch.count) {
            bool had_left = self->batch.count > 0;
            if (!read_streamed(self, error)) return false;
            if (self->streamed_ended && (had_left || !keeps_unmatched(self->kind, RIGHT))) return true;
        }
        if (!side_stream(right, self->part.task, error) || !stream_next(right->stream, &self->rights, error))
            return false;
        if (self->rights.count) break;
        if (self->streamed_ended) return true;
        side_close(right);
        self->position++;
    }
    return add_lone_matches(self, &self->rights, error);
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
    if (only_filters(self->kind)) return true;
    if (!groups_lay_out(&self->groups, error)) return false;
    inline_small_groups(&self->groups.table);
    return true;
}

static bool join_next(Stream *stream, Batch *batch, Error *error) {
    JoinStream *self = (JoinStream *)stream;
    if (!self->started && !self->part.one_key && !start(self, error)) return false;
    if (self->split) return split_next(self->split, batch, error);
    self->out.count = 0;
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
    buffer_destroy(&self->lists);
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
