#include "worker/sort.h"

#include <math.h>
#include <string.h>

#include "shuffle/sort_key.h"
#include "shuffle/word_sort.h"

#define INSERTION_LIMIT 6
#define LEAST_FOR_RADIX 24

static void insertion_sort(uint64_t *words, size_t count, SortLess less, void *data) {
    for (size_t i = 1; i < count; i++) {
        uint64_t word = words[i];
        size_t at = i;
        for (; at > 0 && less(data, word, words[at - 1]); at--) words[at] = words[at - 1];
        words[at] = word;
    }
}

void sort_words(uint64_t *words, uint64_t *spare, size_t count, SortLess less, void *data) {
    if (count <= INSERTION_LIMIT) {
        insertion_sort(words, count, less, data);
        return;
    }
    size_t half = count / 2;
    sort_words(words, spare, half, less, data);
    sort_words(words + half, spare, count - half, less, data);
    if (!less(data, words[half], words[half - 1])) return;

    memcpy(spare, words, half * sizeof *words);
    size_t left = 0, right = half, out = 0;
    while (left < half && right < count)
        words[out++] = less(data, words[right], spare[left]) ? words[right++] : spare[left++];
    memcpy(words + out, spare + left, (half - left) * sizeof *words);
}

/* Gives each key a word, such that a lesser key has no greater one. False unless all are strings, or numbers.
 */
static bool find_words(const Value *keys, size_t count, SortEntry *entries) {
    bool are_strings = keys[0].kind == VALUE_STRING;
    for (size_t i = 0; i < count; i++) {
        Value key = keys[i];
        bool is_number = key.kind == VALUE_INTEGER || (key.kind == VALUE_FLOAT && !isnan(key.real));
        if (are_strings ? key.kind != VALUE_STRING : !is_number) return false;
        uint64_t word = are_strings ? leading_bytes(key.bytes, key.size) : number_word(key);
        entries[i] = (SortEntry){word, (uint32_t)i, 0};
    }
    return true;
}

void sort_positions(uint64_t *order, const Value *keys, size_t count, SortLess less, void *data) {
    _Static_assert(SORT_ROOM >= 2 * sizeof(SortEntry), "the entries and their spare room lie in `order`");
    SortEntry *spare = (SortEntry *)order, *entries = spare + count;
    if (!keys || count < LEAST_FOR_RADIX || count > UINT32_MAX || !find_words(keys, count, entries)) {
        for (size_t i = 0; i < count; i++) order[i] = i;
        sort_words(order, order + count, count, less, data);
        return;
    }
    sort_by_word(entries, spare, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && entries[end].word == entries[first].word; end++)
            order[end] = entries[end].place;
        sort_words(order + first, order + count, end - first, less, data);
    }
}
