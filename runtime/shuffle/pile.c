#include "shuffle/pile.h"

#include <stdlib.h>

#define AHEAD 16 /* records between a prefetch and its use */

static int compare_entries(const void *first, const void *second, void *data) {
    const SortEntry *a = first, *b = second;
    const Pile *pile = data;
    int order = sort_compare(pile_key_of(pile, *a), pile_key_of(pile, *b), pile->descending);
    return order ? order : (a->place > b->place) - (a->place < b->place);
}

/* Also starts loading a later key, of the `reach` entries that there are from here on. */
static inline Value key_ahead(const Pile *pile, const SortEntry *entries, size_t index, size_t reach) {
    SortEntry coming = entries[size_min(index + AHEAD, reach - 1)];
    __builtin_prefetch(pile->bytes.bytes + coming.place);
    __builtin_prefetch(pile->bytes.bytes + coming.place + coming.size - 1);
    return pile_key_of(pile, entries[index]);
}

static bool is_in_order(const Pile *pile, const SortEntry *entries, size_t count, size_t reach) {
    Value before = key_ahead(pile, entries, 0, reach);
    for (size_t i = 1; i < count; i++) {
        Value key = key_ahead(pile, entries, i, reach);
        if (!keys_are_identical(before, key) && sort_compare(before, key, pile->descending) > 0) return false;
        before = key;
    }
    return true;
}

/* False if the words are all padding, so that later ones would hardly tell more. */
static bool take_words(const Pile *pile, SortEntry *entries, size_t count, size_t reach, size_t depth) {
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t word = sort_word(key_ahead(pile, entries, i, reach), depth, false);
        entries[i].word = pile->descending ? ~word : word;
        bits |= word;
    }
    return bits != 0;
}

/* The first word, from `depth` on, in which the keys may differ. Only strings are looked into. */
static size_t first_unshared_word(const Pile *pile, const SortEntry *entries, size_t count, size_t depth) {
    Value first = pile_key_of(pile, entries[0]);
    size_t shared = first.kind == VALUE_STRING ? first.size : 0;
    for (size_t i = 1; i < count && shared >= 8 * depth + 7; i++) {
        Value key = key_ahead(pile, entries, i, count);
        if (key.kind != VALUE_STRING) return depth;
        shared = size_min(shared, key.size);
        if (memcmp(first.bytes, key.bytes, shared) == 0) continue;
        for (shared = 0; first.bytes[shared] == key.bytes[shared];) shared++;
    }
    return size_max(depth, (shared + 1) / 8);
}

/* Sorts by the words that the entries have, then each stretch of equal words by the next word. */
static void sort_from(Pile *pile, SortEntry *entries, SortEntry *spare, size_t count, size_t depth) {
    sort_by_word(entries, spare, count);
    for (size_t start = 0, end = 1; start < count; start = end++) {
        while (end < count && entries[end].word == entries[start].word) end++;
        SortEntry *tied = entries + start;
        size_t ties = end - start, reach = (size_t)(pile_entries(pile) + pile_count(pile) - tied);
        if (ties == 1 || is_in_order(pile, tied, ties, reach)) continue;
        size_t next = ties > count / 2 ? first_unshared_word(pile, tied, ties, depth + 1) : depth + 1;
        if (next < SORT_WORDS && take_words(pile, tied, ties, reach, next))
            sort_from(pile, tied, spare, ties, next);
        else
            qsort_r(tied, ties, sizeof *tied, compare_entries, pile);
    }
}

bool pile_sort(Pile *pile, Error *error) {
    SortEntry *spare = (SortEntry *)buffer_reserve(&pile->entries, pile->entries.size);
    if (!spare) return error_no_memory(error);
    sort_from(pile, pile_entries(pile), spare, pile_count(pile), 0);
    return true;
}

bool pile_keep_first(Pile *pile, size_t count, Error *error) {
    Pile kept = {.descending = pile->descending};
    bool ok = pile_sort(pile, error);
    count = size_min(count, pile_count(pile));
    for (size_t i = 0; ok && i < count; i++)
        ok = pile_add(&kept, key_ahead(pile, pile_entries(pile), i, count), pile_value(pile, i), error);
    pile_destroy(pile);
    *pile = kept;
    return ok;
}

void pile_clear(Pile *pile) {
    buffer_clear(&pile->bytes);
    buffer_clear(&pile->entries);
}

void pile_destroy(Pile *pile) {
    buffer_destroy(&pile->bytes);
    buffer_destroy(&pile->entries);
}
