#include "worker/sort.h"

#include <string.h>

#define INSERTION_LIMIT 6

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
