#include "worker/entries.h"

#include "record/order.h"
#include "worker/records.h"
#include "worker/stack.h"

static bool comes_before(const TableEntry *a, const TableEntry *b) {
    return a->hash != b->hash ? a->hash < b->hash : value_compare(a->key, b->key) < 0;
}

/* The hashes are uniform, so after a pass into buckets little is left for insertion to do. */
static void sort_by_hash(const TableEntry *found, size_t count, TableEntry *sorted, uint32_t *starts,
                         size_t buckets) {
    memset(starts, 0, (buckets + 1) * sizeof *starts);
    for (size_t i = 0; i < count; i++) starts[((found[i].hash >> 32) * buckets >> 32) + 1]++;
    for (size_t i = 0; i < buckets; i++) starts[i + 1] += starts[i];
    for (size_t i = 0; i < count; i++) sorted[starts[(found[i].hash >> 32) * buckets >> 32]++] = found[i];
    for (size_t i = 1; i < count; i++) {
        TableEntry moved = sorted[i];
        size_t at = i;
        for (; at > 0 && comes_before(&moved, &sorted[at - 1]); at--) sorted[at] = sorted[at - 1];
        sorted[at] = moved;
    }
}

void table_entries_gather(TableEntries *entries, lua_State *L, int table, lua_Integer skipped) {
    table = lua_absindex(L, table);
    buffer_clear(&entries->found);
    entries->has_others = false;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        TableEntry entry = {0};
        if (!record_scalar(L, -2, &entry.key)) {
            entries->has_others = true;
        } else if (entry.key.kind != VALUE_INTEGER || entry.key.integer < 1 || entry.key.integer > skipped) {
            entry.hash = value_hash(entry.key);
            record_scalar(L, -1, &entry.value);
            buffer_append(&entries->found, &entry, sizeof entry);
        }
    }
    size_t count = entries->count = entries->found.size / sizeof(TableEntry), buckets = count / 2 + 1;
    char *room = buffer_reserve(&entries->sorted, entries->found.size + (buckets + 1) * sizeof(uint32_t));
    if (!room || entries->found.failed) raise_no_memory(L);
    entries->entries = (TableEntry *)room;
    sort_by_hash((TableEntry *)entries->found.bytes, count, entries->entries,
                 (uint32_t *)(room + entries->found.size), buckets);
}

void table_entries_destroy(TableEntries *entries) {
    buffer_destroy(&entries->found);
    buffer_destroy(&entries->sorted);
}
