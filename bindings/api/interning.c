#include "api/interning.h"

#include "record/order.h"
#include "record/table.h"

#define LARGE_HEAP_KIB 8192
#define LONGEST_INTERNED 40
#define MOST_STRINGS 64
#define FEW_STRINGS 8
#define SCANNED_BYTES (4 * KIB)
#define SKIPPED_BYTES (64 * KIB) /* where it has found little to do */

static bool is_recent(Interning *self, Value text) {
    uint64_t hash = value_hash(text);
    uint16_t *slot = &self->recent[hash % COUNT_OF(self->recent)], tag = (uint16_t)(hash >> 48),
             before = *slot;
    *slot = tag;
    return before == tag;
}

/* Returns how many bytes it has read. A table's values lie where its encoding ends, so it just walks in. */
static size_t find_strings(Interning *self, Slice records, Value *strings, int *count) {
    const char *at = records.bytes, *end = at + size_min(records.size, SCANNED_BYTES);
    while (at < end && *count < MOST_STRINGS) {
        Value value;
        at = value_read(at, &value);
        if (value_is_table(value))
            at = table_cursor(value).item;
        else if (value.kind == VALUE_STRING && value.size <= LONGEST_INTERNED && !is_recent(self, value))
            strings[(*count)++] = value;
    }
    return (size_t)(at - records.bytes);
}

void interning_refill(lua_State *L, Interning *self, Slice records) {
    self->ahead = SKIPPED_BYTES;
    if (lua_gc(L, LUA_GCCOUNT) < LARGE_HEAP_KIB || !lua_checkstack(L, MOST_STRINGS)) return;
    Value strings[MOST_STRINGS];
    int count = 0;
    size_t size = find_strings(self, records, strings, &count);
    if (count < FEW_STRINGS && size < records.size) return;
    for (int i = 0; i < count; i++) lua_pushlstring(L, strings[i].bytes, strings[i].size);
    lua_pop(L, count);
    self->ahead = (ptrdiff_t)size;
}
