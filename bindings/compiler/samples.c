#include "compiler/samples.h"

#include "record/table.h"

#define SAMPLE_LIMIT 128
#define SAMPLE_BYTES_LIMIT (128 * KIB)

#define MAP_FIELDS_KEPT 300

static void append_sort(Buffer *bytes, Value value);

/* Beyond the first few, only items of a new kind tell anything. */
static void append_list(Buffer *bytes, Value list) {
    size_t begun = list_begin(bytes), count = 0;
    uint32_t kinds = 0;
    TableCursor cursor = table_cursor(list);
    for (Value item; table_next_item(&cursor, &item);) {
        if (count >= SAMPLED_ITEMS && kinds >> item.kind & 1) continue;
        kinds |= 1U << item.kind;
        append_sort(bytes, item);
        count++;
    }
    list_end(bytes, begun, count);
}

static void append_map(Buffer *bytes, Value map) {
    size_t begun = map_begin(bytes), count = size_min(table_count(map), MAP_FIELDS_KEPT);
    Value key, item;
    for (TableCursor cursor = table_cursor(map); cursor.index < count && table_next(&cursor, &key, &item);)
        value_append(bytes, key);
    map_end_keys(bytes, begun);
    for (TableCursor cursor = table_cursor(map); cursor.index < count && table_next_item(&cursor, &item);)
        append_sort(bytes, item);
    map_end(bytes, begun, count);
}

static void append_sort(Buffer *bytes, Value value) {
    if (value.kind == VALUE_LIST) {
        append_list(bytes, value);
    } else if (value.kind == VALUE_MAP) {
        append_map(bytes, value);
    } else if (value.kind == VALUE_OBJECT) {
        size_t begun = object_begin(bytes, value_slice(object_class(value)));
        append_sort(bytes, value_unwrapped(value));
        object_end(bytes, begun);
    } else {
        value_append(bytes, (Value){.kind = value.kind});
    }
}

bool samples_are_half_full(const Samples *samples) {
    return samples->count >= SAMPLE_LIMIT / 2 || samples->bytes.size > SAMPLE_BYTES_LIMIT / 2;
}

bool samples_are_full(const Samples *samples) {
    return samples->count == SAMPLE_LIMIT || samples->bytes.size > SAMPLE_BYTES_LIMIT;
}

bool samples_add(Samples *samples, Value key, Value value, Value state) {
    Buffer *bytes = &samples->bytes;
    if (samples_are_full(samples)) return false;
    size_t start = bytes->size;
    append_sort(bytes, key);
    append_sort(bytes, value);
    append_sort(bytes, state);
    bool is_new = !bytes->failed;
    for (size_t at = 0, end; is_new && at < start; at = end) {
        end = (size_t)(value_skip(value_skip(value_skip(bytes->bytes + at))) - bytes->bytes);
        is_new = !slice_equal((Slice){bytes->bytes + at, end - at},
                              (Slice){bytes->bytes + start, bytes->size - start});
    }
    samples->count += is_new;
    if (!is_new) bytes->size = start;
    bytes->failed = false;
    return is_new;
}
