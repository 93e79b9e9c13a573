/* Pairs copied into memory to be sorted by key, stably. A zeroed Pile is empty, and sorts ascending. */
#pragma once

#include "shuffle/copy.h"
#include "shuffle/sort_key.h"
#include "shuffle/word_sort.h"

/* No record may be added to a pile with more bytes than this. */
#define PILE_BYTES_LIMIT ((size_t)UINT32_MAX)

typedef struct Pile {
    Buffer bytes;
    Buffer entries; /* a SortEntry for each record, with its place and size in `bytes` */
    bool descending;
} Pile;

static inline size_t pile_count(const Pile *pile) {
    return pile->entries.size / sizeof(SortEntry);
}

static inline SortEntry *pile_entries(const Pile *pile) {
    return (SortEntry *)pile->entries.bytes;
}

/* With the space that sorting takes. */
static inline size_t pile_memory(const Pile *pile) {
    return pile->bytes.size + 2 * pile->entries.size;
}

static inline bool pile_add(Pile *pile, Value key, Value value, Error *error) {
    size_t most = (size_t)key.size + value.size + 2 * VALUE_HEADER_LIMIT + COPY_PADDING;
    if (UNLIKELY(pile->bytes.size + most > PILE_BYTES_LIMIT))
        return error_set(error, ERROR_MEMORY, "more than 4 GiB of records cannot be ranked at once");
    char *start = buffer_reserve(&pile->bytes, most);
    SortEntry *entry = (SortEntry *)buffer_reserve(&pile->entries, sizeof(SortEntry));
    if (UNLIKELY(!start || !entry)) return error_no_memory(error);
    size_t size = (size_t)(value_write_padded(value_write_padded(start, key), value) - start);
    *entry = (SortEntry){sort_word(key, 0, pile->descending), (uint32_t)pile->bytes.size, (uint32_t)size};
    pile->bytes.size += size;
    pile->entries.size += sizeof(SortEntry);
    return true;
}

/* Views of a record, until the pile is changed. */
static inline Value pile_key(const Pile *pile, size_t index) {
    Value key;
    value_read(pile->bytes.bytes + pile_entries(pile)[index].place, &key);
    return key;
}

static inline Value pile_value(const Pile *pile, size_t index) {
    Value value;
    value_read(value_skip(pile->bytes.bytes + pile_entries(pile)[index].place), &value);
    return value;
}

/* Call it once: afterwards the pile may be read and cleared, but not added to. */
bool pile_sort(Pile *pile, Error *error);
/* Sorts, and keeps only the first `count` records. The pile may be added to afterwards. */
bool pile_keep_first(Pile *pile, size_t count, Error *error);
void pile_clear(Pile *pile);
void pile_destroy(Pile *pile);
