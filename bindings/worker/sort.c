#include "worker/sort.h"

#include <math.h>
#include <string.h>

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

static uint64_t word_of_number(Value number) {
    double real = number.kind == VALUE_FLOAT ? number.real + 0.0 : (double)number.integer; /* never -0.0 */
    uint64_t bits = (uint64_t)value_float(real).integer;
    return bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
}

static uint64_t word_of_string(Value string) {
    uint64_t word = 0;
    for (uint32_t i = 0; i < 8; i++)
        word = word << 8 | (i < string.size ? (unsigned char)string.bytes[i] : 0);
    return word;
}

/* Gives each key a word, such that a lesser key has no greater one. False unless all are strings, or numbers.
 */
static bool find_words(const Value *keys, size_t count, SortEntry *entries) {
    bool are_strings = keys[0].kind == VALUE_STRING;
    for (size_t i = 0; i < count; i++) {
        Value key = keys[i];
        bool is_number = key.kind == VALUE_INTEGER || (key.kind == VALUE_FLOAT && !isnan(key.real));
        if (are_strings ? key.kind != VALUE_STRING : !is_number) return false;
        entries[i] = (SortEntry){are_strings ? word_of_string(key) : word_of_number(key), (uint32_t)i, 0};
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
