/* The key table and the sort, against value_compare, on keys chosen to be nearly alike. */
#include <criterion/criterion.h>
#include <math.h>

#include "base/random.h"
#include "record/table.h"
#include "shuffle/best.h"
#include "shuffle/key_table.h"

static Value awkward_number(Random *random) {
    static const int64_t centres[] = {0, (int64_t)1 << 45, (int64_t)1 << 53, INT64_MAX - 2, INT64_MIN + 2};
    static const double reals[] = {0.0,    -0.0,    0.5,      1.0,       -1.5, 0x1p53,
                                   0x1p63, -0x1p63, INFINITY, -INFINITY, NAN,  -NAN};
    if (random_up_to(random, 2) == 0) return value_float(reals[random_up_to(random, COUNT_OF(reals) - 1)]);
    return value_integer(centres[random_up_to(random, COUNT_OF(centres) - 1)] +
                         ((int64_t)random_up_to(random, 4) - 2));
}

static Value string_after_stem(size_t stem, Random *random, Arena *arena) {
    size_t size = stem + random_up_to(random, 4);
    char *bytes = arena_alloc(arena, size);
    memset(bytes, 'a', stem);
    for (size_t i = stem; i < size; i++) bytes[i] = "\0\1\2\377"[random_up_to(random, 3)];
    return value_string(bytes, size);
}

/* The lengths lie around the edges of words, of inline keys and of the normal form. */
static Value awkward_string(Random *random, Arena *arena) {
    static const size_t stems[] = {0, 5, 13, 125, 254};
    return string_after_stem(stems[random_up_to(random, COUNT_OF(stems) - 1)], random, arena);
}

static Value awkward_value(Random *random, Arena *arena, int depth) {
    uint64_t choice = random_up_to(random, depth ? 8 : 5);
    if (choice == 0) return (Value){.kind = VALUE_NULL + (uint32_t)random_up_to(random, 2)};
    if (choice <= 3) return awkward_number(random);
    if (choice <= 5) return awkward_string(random, arena);
    Value items[3], table;
    for (size_t i = 0; i < COUNT_OF(items); i++)
        items[i] = random_up_to(random, 2) ? awkward_value(random, arena, depth - 1) : value_nil();
    if (choice <= 7) {
        cr_assert(list_make(arena, items, COUNT_OF(items), &table));
        return table;
    }
    Buffer map = {0};
    TABLE_APPEND(&map, {value_text("x"), items[0]}, {value_text("y"), items[1]});
    table = value_in(buffer_slice(&map));
    cr_assert(value_keep(&table, arena));
    buffer_destroy(&map);
    return table;
}

static Value *awkward_values(size_t count, uint64_t seed, Arena *arena) {
    Random random = random_seeded(seed, 0, 0);
    Value *values = arena_alloc(arena, count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = awkward_value(&random, arena, 2);
    return values;
}

static bool is_identical(Value a, Value b) {
    if (a.kind != b.kind) return false;
    if (value_is_view(a)) return slice_equal(value_slice(a), value_slice(b));
    return a.integer == b.integer || (a.kind == VALUE_FLOAT && isnan(a.real) && isnan(b.real));
}

Test(key_table, equal_keys_share_an_entry_that_keeps_the_first_one) {
    enum { COUNT = 2000 };
    Arena arena = {0};
    Error error;
    KeyTable table = {0};
    Value *keys = awkward_values(COUNT, 1, &arena), *entries[COUNT];
    cr_assert(key_table_add(&table, keys, COUNT, entries, &error));
    size_t distinct = 0;
    for (size_t i = 0; i < COUNT; i++) {
        size_t first = 0;
        while (value_compare(keys[first], keys[i]) != 0) first++;
        cr_assert_eq(entries[i], first == i ? key_table_value(&table, distinct++) : entries[first]);
        cr_assert(is_identical(key_table_key(&table, key_table_index(&table, entries[i])), keys[first]));
    }
    cr_assert_eq(table.count, distinct);
    key_table_destroy(&table);
    arena_destroy(&arena);
}

Test(key_table, finds_what_was_added_through_growth_and_nothing_else) {
    enum { COUNT = 100000, SOME = 1000 };
    Error error;
    KeyTable table = {0};
    Value keys[SOME], *entries[SOME];
    for (int64_t first = 0; first < COUNT; first += SOME) {
        for (int64_t i = 0; i < SOME; i++) keys[i] = value_integer((first + i) << 20);
        cr_assert(key_table_add(&table, keys, SOME, entries, &error));
    }
    size_t wrong = 0;
    for (int64_t first = 0; first < 2 * (int64_t)COUNT; first += SOME) {
        for (int64_t i = 0; i < SOME; i++) keys[i] = value_float((double)((first + i) << 19));
        key_table_find(&table, keys, SOME, entries);
        for (int64_t i = 0; i < SOME; i++)
            wrong += entries[i] != (i % 2 ? NULL : key_table_value(&table, (size_t)(first + i) / 2));
    }
    cr_assert_eq(wrong, 0);
    key_table_clear(&table);
    key_table_find(&table, &(Value){.kind = VALUE_INTEGER}, 1, entries);
    cr_assert_null(entries[0]);
    key_table_destroy(&table);
}

/* Key i of a run of integers that starts narrow, spreads, takes in a stranger, and becomes narrow again. */
static Value spreading_key(int64_t origin, int64_t i) {
    if (i == 3000) i = 100000;
    return value_integer((int64_t)((uint64_t)origin + (uint64_t)(i % 2 ? i : -i)));
}

Test(key_table, close_integers_are_indexed_directly_until_another_key_comes) {
    enum { COUNT = 60000 };
    static const int64_t origins[] = {0, 1 << 20, INT64_MAX - COUNT, INT64_MIN + 5};
    for (size_t round = 0; round < COUNT_OF(origins); round++) {
        Error error;
        KeyTable table = {0};
        size_t wrong = 0, direct = 0;
        for (int64_t i = 0; i < COUNT; i++) {
            Value keys[] = {spreading_key(origins[round], i), spreading_key(origins[round], i / 2)},
                  *found[2];
            size_t expected = table.count;
            key_table_find(&table, keys, 1, found);
            wrong += found[0] || !key_table_add(&table, keys, 2, found, &error);
            wrong += key_table_index(&table, found[0]) != expected ||
                     key_table_index(&table, found[1]) != expected / 2;
            direct += table.is_direct;
        }
        cr_assert_eq(wrong, 0);
        cr_assert(direct > 0 && direct < COUNT);
        Value keys[] = {value_boolean(true), spreading_key(origins[round], 7)}, *found[2];
        cr_assert(key_table_add(&table, keys, 2, found, &error));
        cr_assert(!table.is_direct && key_table_index(&table, found[1]) == 7);
        key_table_destroy(&table);
    }
}

static void assert_stably_sorted(const Pile *pile, const Value *keys) {
    size_t wrong = 0;
    for (size_t i = 0; i < pile_count(pile); i++) {
        int64_t place = pile_value(pile, i).integer;
        wrong += !is_identical(pile_key(pile, i), keys[place]);
        if (i == 0) continue;
        int order = sort_compare(pile_key(pile, i - 1), pile_key(pile, i), pile->descending);
        wrong += order > 0 || (order == 0 && pile_value(pile, i - 1).integer >= place);
    }
    cr_assert_eq(wrong, 0);
}

static void check_sort(const Value *keys, size_t count, bool descending) {
    Error error;
    Pile pile = {.descending = descending};
    bool ok = true;
    for (size_t i = 0; i < count; i++) ok &= pile_add(&pile, keys[i], value_integer((int64_t)i), &error);
    cr_assert(ok && pile_sort(&pile, &error));
    cr_assert_eq(pile_count(&pile), count);
    assert_stably_sorted(&pile, keys);
    pile_destroy(&pile);
}

Test(pile, sorts_stably_in_both_directions) {
    static const size_t counts[] = {0, 1, 2, 17, 300, 30000};
    for (size_t round = 0; round < 2 * COUNT_OF(counts); round++) {
        Arena arena = {0};
        check_sort(awkward_values(counts[round / 2], round, &arena), counts[round / 2], round % 2);
        arena_destroy(&arena);
    }
}

Test(pile, sorts_strings_that_share_a_start_of_any_length) {
    Value keys[100];
    for (size_t stem = 0; stem < 8 * SORT_WORDS + 16; stem++) {
        Arena arena = {0};
        Random random = random_seeded(stem, 0, 0);
        for (size_t i = 0; i < COUNT_OF(keys); i++) keys[i] = string_after_stem(stem, &random, &arena);
        check_sort(keys, COUNT_OF(keys), stem % 3 == 0);
        arena_destroy(&arena);
    }
}

Test(pile, keeps_a_key_that_starts_its_value_once) {
    Arena arena = {0};
    Error error;
    enum { COUNT = 200 };
    Value *values = awkward_values(COUNT, 3, &arena);
    size_t wrong = 0;
    for (size_t i = 0; i < (size_t)COUNT * COUNT; i++) {
        Value key = values[i / COUNT], value = values[i % COUNT];
        Pile pile = {0};
        wrong += !pile_add(&pile, key, value, &error) || !is_identical(pile_key(&pile, 0), key) ||
                 !is_identical(pile_value(&pile, 0), value);
        wrong += is_identical(key, value) && pile.bytes.size > value_encoded_size(value) + 12;
        pile_destroy(&pile);
    }
    cr_assert_eq(wrong, 0);
    arena_destroy(&arena);
}

Test(best, is_the_start_of_the_sorted_whole) {
    enum { COUNT = 3000 };
    Arena arena = {0};
    Error error;
    Value *keys = awkward_values(COUNT, 7, &arena);
    for (size_t limit = 1; limit < 4 * (size_t)COUNT; limit *= 3) {
        Best best = best_of(limit, limit % 4 == 1);
        Pile all = {.descending = best.pile.descending};
        bool ok = true;
        for (int64_t i = 0; i < COUNT; i++)
            ok &= best_offer(&best, keys[i], value_integer(i), &error) &&
                  pile_add(&all, keys[i], value_integer(i), &error);
        cr_assert(ok && best_settle(&best, &error) && pile_sort(&all, &error));
        cr_assert_eq(pile_count(&best.pile), size_min(limit, COUNT));
        for (size_t i = 0; i < pile_count(&best.pile); i++)
            ok &= pile_value(&best.pile, i).integer == pile_value(&all, i).integer;
        cr_assert(ok);
        pile_destroy(&best.pile);
        pile_destroy(&all);
    }
    arena_destroy(&arena);
}
