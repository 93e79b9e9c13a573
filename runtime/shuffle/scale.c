#include "shuffle/scale.h"

#include "record/table.h"

enum { STRING_BYTES = 32, TABLE_BYTES = 64, ITEM_BYTES = 24, FIELD_BYTES = 40, GARBAGE_FACTOR = 3 };
/* A weighing is put off while the states would fit even if each fold had added this much. */
#define LARGE_GROWTH KIB

void scale_note_folds(Scale *scale, size_t count, size_t bytes) {
    scale->later_folds += count;
    scale->later_bytes += bytes;
}

size_t scale_estimate(const Scale *scale, size_t keys) {
    size_t by_folds = (size_t)(scale->growth * (double)scale->later_folds);
    size_t by_keys = scale->weight / size_max(scale->keys, 1) * (keys - scale->keys);
    return scale->weight + size_max(size_max(by_folds, by_keys), GARBAGE_FACTOR * scale->later_bytes);
}

bool scale_is_due(const Scale *scale, size_t keys, size_t room) {
    size_t estimate = scale_estimate(scale, keys);
    if (scale->folds == 0 || estimate > room) return true;
    return scale->later_folds >= scale->folds && estimate + LARGE_GROWTH * scale->later_folds > room;
}

static size_t weight_of(Value value) {
    if (value.kind == VALUE_STRING) return STRING_BYTES + (size_t)value.size;
    TableCursor cursor = table_cursor(value);
    size_t weight = TABLE_BYTES + (size_t)cursor.count * (cursor.key ? FIELD_BYTES : ITEM_BYTES);
    /* Keys count without a header, as field names are mostly shared between states. */
    if (cursor.key) weight += (size_t)(cursor.item - cursor.key);
    for (Value item; table_next_item(&cursor, &item);)
        if (value_is_view(item)) weight += weight_of(item);
    return weight;
}

size_t scale_weigh(const Value *states, size_t count) {
    size_t weight = 0;
    for (size_t i = 0; i < count; i++)
        if (value_is_view(states[i])) weight += weight_of(states[i]);
    return GARBAGE_FACTOR * weight;
}

void scale_set(Scale *scale, size_t weight, size_t keys) {
    double growth = (double)(size_max(weight, scale->weight) - scale->weight) / (double)scale->later_folds;
    *scale =
        (Scale){.weight = weight, .keys = keys, .folds = scale->folds + scale->later_folds, .growth = growth};
}
