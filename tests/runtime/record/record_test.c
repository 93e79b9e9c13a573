#include <criterion/criterion.h>
#include <math.h>

#include "record/batch.h"
#include "record/order.h"
#include "record/table.h"
#include "record/value_set.h"

static Arena arena;

static void free_arena(void) {
    arena_destroy(&arena);
}

TestSuite(record, .fini = free_arena);

static Value kept(Buffer *buffer) {
    Value value = value_in(buffer_slice(buffer));
    cr_assert(value_keep(&value, &arena));
    buffer_destroy(buffer);
    return value;
}

static Value list_of(Value a, Value b) {
    Value list;
    cr_assert(list_make(&arena, (Value[]){a, b}, 2, &list));
    return list;
}

static Value map_of(Value key, Value value) {
    Buffer map = {0};
    TABLE_APPEND(&map, {key, value});
    return kept(&map);
}

static Value object_of(Value table) {
    Buffer object = {0};
    size_t begun = object_begin(&object, slice_of("Class"));
    value_append(&object, table);
    object_end(&object, begun);
    return kept(&object);
}

typedef struct Ranked {
    int rank;
    Value value;
} Ranked;

static size_t ranked_values(Ranked *into) {
    static char long_text[200] = {'b'};
    Value nil = value_nil(), one = value_integer(1), x = value_text("x");
    const Ranked values[] = {{1, {.kind = VALUE_NULL}},
                             {2, value_boolean(false)},
                             {3, value_boolean(true)},
                             {4, value_float(-INFINITY)},
                             {5, value_integer(INT64_MIN)},
                             {5, value_float(-0x1p63)},
                             {6, value_float(-1.5)},
                             {7, value_integer(-1)},
                             {8, value_integer(0)},
                             {8, value_float(-0.0)},
                             {8, value_float(0.0)},
                             {9, one},
                             {9, value_float(1)},
                             {10, value_float(0x1p53)},
                             {11, value_integer((1LL << 53) + 1)},
                             {12, value_integer(INT64_MAX)},
                             {13, value_float(0x1p63)},
                             {14, value_float(NAN)},
                             {14, value_float(-NAN)},
                             {15, value_text("")},
                             {16, value_text("1")},
                             {17, value_text("b")},
                             {18, value_string(long_text, sizeof long_text)},
                             {19, value_text("\xff")},
                             {20, list_of(nil, nil)},
                             {21, list_of(nil, x)},
                             {22, list_of(one, nil)},
                             {22, map_of(one, value_float(1))},
                             {22, object_of(list_of(one, nil))},
                             {23, list_of(one, one)},
                             {24, map_of(value_integer(100), one)},
                             {25, map_of(x, one)},
                             {25, object_of(map_of(x, value_float(1)))},
                             {26, map_of(x, x)}};
    memcpy(into, values, sizeof values);
    return COUNT_OF(values);
}

static int sign(int number) {
    return (number > 0) - (number < 0);
}

Test(record, order_equality_and_hash_follow_one_rule) {
    Ranked values[64];
    size_t count = ranked_values(values);
    for (size_t i = 0; i < count * count; i++) {
        Ranked a = values[i / count], b = values[i % count];
        cr_assert_eq(sign(value_compare(a.value, b.value)), sign(a.rank - b.rank), "%d, %d", a.rank, b.rank);
        cr_assert_eq(value_equal(a.value, b.value), a.rank == b.rank);
        cr_assert_eq(value_hash(a.value) == value_hash(b.value), a.rank == b.rank, "%d, %d", a.rank, b.rank);
    }
}

Test(record, every_value_is_read_back_exactly_and_no_cut_of_it_is_valid) {
    Ranked values[64];
    Error error;
    for (size_t i = 0, count = ranked_values(values); i < count; i++) {
        Buffer bytes = {0};
        value_append(&bytes, values[i].value);
        Value read = value_in(buffer_slice(&bytes));
        cr_assert(bytes.size == value_encoded_size(read) && read.kind == values[i].value.kind);
        cr_assert(value_is_view(read) ? value_equal(read, values[i].value)
                                      : read.integer == values[i].value.integer);
        for (size_t size = 0; size <= bytes.size; size++)
            cr_assert_eq(values_validate((Slice){bytes.bytes, size}, 1, &error), size == bytes.size);
        buffer_destroy(&bytes);
    }
}

Test(record, nesting_past_the_limit_is_refused) {
    Value nested = value_integer(1);
    Error error;
    for (int depth = 1; depth <= STORED_DEPTH_LIMIT + 1; depth++) {
        nested = list_of(nested, value_nil());
        if (depth < STORED_DEPTH_LIMIT) continue;
        Buffer bytes = {0};
        value_append(&bytes, nested);
        cr_assert_eq(values_validate(buffer_slice(&bytes), 1, &error), depth == STORED_DEPTH_LIMIT);
        buffer_destroy(&bytes);
    }
}

Test(record, a_description_is_short_and_has_no_control_characters) {
    Buffer text = {0};
    value_describe(map_of(value_text("note"), list_of(value_float(2), value_text("a\x1b\n\xc2\x9b"))), 100,
                   &text);
    cr_assert_str_eq(buffer_text(&text), "{note = {2.0, \"a\\x1B\\n\\xC2\\x9B\"}}");
    buffer_clear(&text);
    value_describe(value_text("caf\xc3\xa9 au lait"), 5, &text);
    cr_assert_str_eq(buffer_text(&text), "\"caf\xc3\xa9...\"");
    buffer_destroy(&text);
}

Test(record, a_set_keeps_first_comings_and_stays_small) {
    ValueSet set = {0};
    for (int64_t i = 0; i < 100000; i++) value_set_add(&set, value_integer(9 - i % 10));
    cr_assert_lt(set.bytes.capacity, 8 * KIB);
    Slice rest = value_set_values(&set);
    Value value;
    for (int64_t wanted = 9; wanted >= 0; wanted--)
        cr_assert(values_next(&rest, &value) && value.integer == wanted);
    cr_assert_eq(rest.size, 0);
    value_set_destroy(&set);
}
