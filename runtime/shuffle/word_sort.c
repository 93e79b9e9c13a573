/* Most significant digit first. A digit spans the range that the words really have, so shared leading bits
 * cost nothing. Small buckets are left for one insertion sort at the end. */
#include "shuffle/word_sort.h"

#include <assert.h>
#include <string.h>

#define DIGIT_BITS 11
#define SMALL_BUCKET 16

static int bit_length(uint64_t word) {
    return 64 - __builtin_clzll(word);
}

static void insertion_sort(SortEntry *entries, size_t count) {
    for (size_t i = 1; i < count; i++) {
        if (entries[i - 1].word <= entries[i].word) continue;
        SortEntry moved = entries[i];
        size_t place = i;
        do entries[place] = entries[place - 1];
        while (--place && entries[place - 1].word > moved.word);
        entries[place] = moved;
    }
}

/* Each level takes at least five bits off the range, which bounds the recursion. */
static void distribute(SortEntry *entries, SortEntry *spare, size_t count) {
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t word = entries[i].word;
        least = word < least ? word : least;
        most = word > most ? word : most;
    }
    if (least == most) return;
    int bits = bit_length(count) < DIGIT_BITS ? bit_length(count) + 1 : DIGIT_BITS;
    int shift = bit_length(most - least) > bits ? bit_length(most - least) - bits : 0;
    size_t buckets = ((most - least) >> shift) + 1;

    uint32_t ends[1 << DIGIT_BITS], total = 0, largest = 0;
    memset(ends, 0, buckets * sizeof ends[0]);
    for (size_t i = 0; i < count; i++) ends[(entries[i].word - least) >> shift]++;
    for (size_t b = 0; b < buckets; b++) {
        uint32_t size = ends[b];
        largest = size > largest ? size : largest;
        ends[b] = total;
        total += size;
    }
    for (size_t i = 0; i < count; i++) spare[ends[(entries[i].word - least) >> shift]++] = entries[i];
    memcpy(entries, spare, count * sizeof *entries);

    if (shift == 0 || largest <= SMALL_BUCKET) return;
    for (size_t b = 0, start = 0; b < buckets; start = ends[b++])
        if (ends[b] - start > SMALL_BUCKET) distribute(entries + start, spare, ends[b] - start);
}

void sort_by_word(SortEntry *entries, SortEntry *spare, size_t count) {
    assert(count <= UINT32_MAX);
    if (count > SMALL_BUCKET) distribute(entries, spare, count);
    insertion_sort(entries, count);
}
