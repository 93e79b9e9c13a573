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

/* Records are often sorted by themselves, or by how they start. Such a pair is kept as its value, this tag,
 * and the u32 size of its key. */
enum { TAG_KEY_IN_VALUE = TAG_SHORT_STRING - 1 };

static inline bool key_is_in_value(Value key, Value value) {
    if (key.size < 8 || key.kind != value.kind || key.size > value.size) return false;
    if (key.kind != VALUE_STRING && key.size != value.size) return false;
    return key.bytes == value.bytes || memcmp(key.bytes, value.bytes, key.size) == 0;
}

static ALWAYS_INLINE char *piled_write(char *to, Value key, Value value) {
    if (!key_is_in_value(key, value)) return value_write_padded(value_write_padded(to, key), value);
    to = value_write_padded(to, value);
    *to = TAG_KEY_IN_VALUE;
    store_u32(to + 1, key.size);
    return to + 5;
}

/* Decodes a pair as a pile keeps it, and returns its end. */
static ALWAYS_INLINE const char *piled_read(const char *from, Value *key, Value *value) {
    from = value_read(from, key);
    if (*from != TAG_KEY_IN_VALUE) return value_read(from, value);
    *value = *key;
    key->size = load_u32(from + 1);
    return from + 5;
}

static inline bool pile_add(Pile *pile, Value key, Value value, Error *error) {
    size_t most = (size_t)key.size + value.size + 2 * VALUE_HEADER_LIMIT + COPY_PADDING;
    if (UNLIKELY(pile->bytes.size + most > PILE_BYTES_LIMIT))
        return error_set(error, ERROR_MEMORY, "more than 4 GiB of records cannot be ranked at once");
    char *start = buffer_reserve(&pile->bytes, most);
    SortEntry *entry = (SortEntry *)buffer_reserve(&pile->entries, sizeof(SortEntry));
    if (UNLIKELY(!start || !entry)) return error_no_memory(error);
    size_t size = (size_t)(piled_write(start, key, value) - start);
    *entry = (SortEntry){sort_word(key, 0, pile->descending), (uint32_t)pile->bytes.size, (uint32_t)size};
    pile->bytes.size += size;
    pile->entries.size += sizeof(SortEntry);
    return true;
}

/* Views of a record, until the pile is changed. */
static inline Value pile_key_of(const Pile *pile, SortEntry entry) {
    Value key, value;
    piled_read(pile->bytes.bytes + entry.place, &key, &value);
    return key;
}

static inline Value pile_key(const Pile *pile, size_t index) {
    return pile_key_of(pile, pile_entries(pile)[index]);
}

static inline Value pile_value(const Pile *pile, size_t index) {
    Value key, value;
    piled_read(pile->bytes.bytes + pile_entries(pile)[index].place, &key, &value);
    return value;
}

/* Call it once: afterwards the pile may be read and cleared, but not added to. */
bool pile_sort(Pile *pile, Error *error);
/* Sorts, and keeps only the first `count` records. The pile may be added to afterwards. */
bool pile_keep_first(Pile *pile, size_t count, Error *error);
void pile_clear(Pile *pile);
void pile_destroy(Pile *pile);
