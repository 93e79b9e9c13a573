#include "shuffle/pile.h"

#include <stdlib.h>

#define FEW_TIES 8

static inline Value key_at(const Pile *pile, SortEntry entry) {
    Value key;
    value_read(pile->bytes.bytes + entry.place, &key);
    return key;
}

static int compare_entries(const void *first, const void *second, void *data) {
    const SortEntry *a = first, *b = second;
    const Pile *pile = data;
    int order = sort_compare(key_at(pile, *a), key_at(pile, *b), pile->descending);
    return order ? order : (a->place > b->place) - (a->place < b->place);
}

static bool is_in_order(const Pile *pile, const SortEntry *entries, size_t count) {
    Value before = key_at(pile, entries[0]);
    for (size_t i = 1; i < count; i++) {
        Value key = key_at(pile, entries[i]);
        if (sort_compare(before, key, pile->descending) > 0) return false;
        before = key;
    }
    return true;
}

/* Sorts by the words that the entries have, then each stretch of equal words by the next word. */
static void sort_from(Pile *pile, SortEntry *entries, SortEntry *spare, size_t count, size_t depth) {
    sort_by_word(entries, spare, count);
    for (size_t start = 0, end = 1; start < count; start = end++) {
        while (end < count && entries[end].word == entries[start].word) end++;
        SortEntry *tied = entries + start;
        size_t ties = end - start;
        if (ties == 1 || is_in_order(pile, tied, ties)) continue;
        if (ties <= FEW_TIES || depth + 1 == SORT_WORDS) {
            qsort_r(tied, ties, sizeof *tied, compare_entries, pile);
            continue;
        }
        for (size_t i = 0; i < ties; i++)
            tied[i].word = sort_word(key_at(pile, tied[i]), depth + 1, pile->descending);
        sort_from(pile, tied, spare, ties, depth + 1);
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
    for (size_t i = 0; ok && i < size_min(count, pile_count(pile)); i++)
        ok = pile_add(&kept, pile_key(pile, i), pile_value(pile, i), error);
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
