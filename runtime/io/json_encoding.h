/* What the two JSON parsers, json.c and json_familiar.c, do alike. */
#pragma once

#include "io/file_format.h"
#include "io/json.h"

#define JSON_CLASS_HEADER (5 + sizeof JSON_OBJECT_CLASS) /* tag, size, and the name with its tag */
#define JSON_OBJECT_HEADER (JSON_CLASS_HEADER + 13) /* and a map's tag, size, count, and size of the keys */

/* Both have 8 readable bytes after them. */
static inline bool json_bytes_equal(const char *a, const char *b, size_t size) {
    for (; size >= 8; a += 8, b += 8, size -= 8)
        if (load_u64(a) != load_u64(b)) return false;
    return ((load_u64(a) ^ load_u64(b)) & (((uint64_t)1 << (8 * size)) - 1)) == 0;
}

/* value_write, which may write SHORT_TEXT bytes more. */
static inline char *json_value_write(char *to, Value value) {
    bool is_short = value.kind == VALUE_STRING && value.size <= SHORT_TEXT;
    return is_short ? short_text_write(to, value_slice(value)) : value_write(to, value);
}

/* These fill in the header at `start` for what has been written up to `end`, and return the table's end. */

static inline char *json_table_finish(char *start, char tag, size_t count, char *end) {
    start[0] = tag;
    store_u32(start + 1, (uint32_t)(end - start - 5));
    store_u32(start + 5, (uint32_t)count);
    return end;
}

static inline char *json_object_finish(char *start, size_t count, size_t keys_size, char *end) {
    char *table = value_write(start + 5, value_text(JSON_OBJECT_CLASS));
    if (count) store_u32(table + 9, (uint32_t)keys_size);
    end = json_table_finish(table, count ? TAG_MAP : TAG_LIST, count, count ? end : table + 9);
    start[0] = TAG_OBJECT;
    store_u32(start + 1, (uint32_t)(end - start - 5));
    return end;
}
