/* The join kind, and its check that the two sides have a type of key in common. Map tasks note the types of
 * what they shuffle. A side that is not shuffled is watched as it is read, and only if what has come so far
 * suggests a mismatch is the whole of it read, to be sure. If neither is shuffled, a partition may see only
 * one side, so it tells the driver, which decides once it has heard from them all. */
#include <assert.h>
#include <stdlib.h>

#include "rdd/keyed_kinds.h"
#include "record/table.h"
#include "shuffle/join.h"
#include "shuffle/key_types.h"

typedef struct Watch {
    Stream stream;
    Stream *input;
    unsigned *types;
} Watch;

static bool watch_next(Stream *stream, Batch *batch, Error *error) {
    Watch *self = (Watch *)stream;
    if (!stream_next(self->input, batch, error)) return false;
    *self->types |= key_types_of(batch);
    return true;
}

static void watch_close(Stream *stream) {
    stream_close(((Watch *)stream)->input);
    free(stream);
}

static Stream *watch_types(Stream *input, unsigned *types, Error *error) {
    static const StreamOps ops = {.next = watch_next, .close = watch_close};
    Watch *self = stream_new(sizeof *self, &ops, input->task, true, error);
    if (!self) {
        stream_close(input);
        return NULL;
    }
    self->input = input;
    self->types = types;
    return &self->stream;
}

typedef struct CheckedJoin {
    Stream stream;
    Stream *join;
    const PlanNode *node;
    uint32_t partition;
    unsigned types[2];
    bool only_filters; /* then keys that cannot match are no mistake */
} CheckedJoin;

static bool types_clash(const unsigned types[2]) {
    return types[LEFT] && types[RIGHT] && !(types[LEFT] & types[RIGHT]);
}

static bool refuse_types(const unsigned types[2], const char *site, const char *name, Error *error) {
    Buffer text = {0};
    key_types_describe(types[LEFT], &text);
    buffer_append_text(&text, " keys on the left, but ");
    key_types_describe(types[RIGHT], &text);
    error_set(error, ERROR_USAGE,
              "%s: %s: nothing can match: there are %s keys on the right; convert one side's keys, as with "
              "tonumber or tostring",
              site, name, buffer_text(&text));
    buffer_destroy(&text);
    return false;
}

static bool learn_types(CheckedJoin *self, size_t side, uint32_t partition, Error *error) {
    Stream *input = plan_open(self->node->inputs[side].parent, partition, self->stream.task, error);
    bool ok = input != NULL;
    for (Batch batch = {.count = 1}; ok && batch.count && types_clash(self->types);) {
        ok = stream_next(input, &batch, error);
        if (ok) self->types[side] |= key_types_of(&batch);
    }
    stream_close(input);
    return ok;
}

static bool check_types(CheckedJoin *self, Error *error) {
    for (uint32_t partition = 0; types_clash(self->types) && partition < self->node->partition_count;
         partition++)
        for (size_t side = LEFT; side <= RIGHT; side++)
            if (self->node->inputs[side].parent && !learn_types(self, side, partition, error)) return false;
    return !types_clash(self->types) || refuse_types(self->types, self->node->site, self->node->name, error);
}

static bool post_lone_side(const CheckedJoin *self, Error *error) {
    const PlanNode *node = self->node;
    if ((self->types[LEFT] && self->types[RIGHT]) || !node->inputs[LEFT].parent ||
        !node->inputs[RIGHT].parent)
        return true;
    Buffer note = {0};
    TABLE_APPEND(&note, {value_text(FINDING_FIELD), value_integer(node->id)},
                 {value_text("partition"), value_integer(self->partition)},
                 {value_text("left"), value_integer(self->types[LEFT])},
                 {value_text("right"), value_integer(self->types[RIGHT])});
    bool ok = buffer_check(&note, error);
    if (ok) task_post_note(self->stream.task, value_in(buffer_slice(&note)));
    buffer_destroy(&note);
    return ok;
}

static bool review_join(const Rdd *rdd, Slice findings, Error *error) {
    unsigned types[2] = {0};
    uint32_t count = 0;
    for (Value note; values_next(&findings, &note); count++) {
        types[LEFT] |= (unsigned)field_integer(note, "left", 0);
        types[RIGHT] |= (unsigned)field_integer(note, "right", 0);
    }
    return count < rdd->partition_count || !types_clash(types) ||
           refuse_types(types, rdd->site, rdd->name, error);
}

static bool checked_next(Stream *stream, Batch *batch, Error *error) {
    CheckedJoin *self = (CheckedJoin *)stream;
    if (!stream_next(self->join, batch, error)) return false;
    return self->only_filters || (check_types(self, error) && (batch->count || post_lone_side(self, error)));
}

static void checked_close(Stream *stream) {
    stream_close(((CheckedJoin *)stream)->join);
    free(stream);
}

static bool open_watched(CheckedJoin *self, size_t input, Side *side, Error *error) {
    if (!keyed_open_side(self->node, input, self->partition, self->stream.task, side, error)) return false;
    if (side->stream) {
        side->stream = watch_types(side->stream, &self->types[input], error);
        return side->stream != NULL;
    }
    for (uint32_t i = 0; i < side->stored.result_count; i++)
        self->types[input] |= side->stored.results[i].map_output->key_types;
    return true;
}

static JoinKind join_kind_of(Value params) {
    static const char *const names[] = {"inner", "left", "right", "full", "semi", "anti"};
    size_t kind = 0;
    while (kind < COUNT_OF(names) && !value_is_text(table_field(params, "how"), names[kind])) kind++;
    assert(kind < COUNT_OF(names));
    return (JoinKind)kind;
}

static Stream *compute_join(const PlanNode *node, uint32_t partition, Task *task, Error *error) {
    static const StreamOps ops = {.next = checked_next, .close = checked_close};
    CheckedJoin *self = stream_new(sizeof *self, &ops, task, true, error);
    if (!self) return NULL;
    JoinKind kind = join_kind_of(node->params);
    self->node = node;
    self->partition = partition;
    self->only_filters = kind == JOIN_SEMI || kind == JOIN_ANTI;
    Side sides[2] = {0};
    if (open_watched(self, LEFT, &sides[LEFT], error) && open_watched(self, RIGHT, &sides[RIGHT], error))
        self->join = join_open(kind, &(Part){task, sides, .side_count = 2}, error);
    else
        side_close(&sides[LEFT]);
    if (self->join) return &self->stream;
    free(self);
    return NULL;
}

const RddKind join_kind = {
    .name = "join", .define = keyed_define, .compute = compute_join, .review = review_join};
