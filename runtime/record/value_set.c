#include "record/value_set.h"

#include <stdlib.h>

#include "base/digest.h"
#include "record/table.h"

/* The slot that holds this encoding, or else the empty one where it belongs. */
static Slice *find_slot(Slice *slots, size_t slot_count, Slice encoding) {
    size_t at = digest_of(encoding) % slot_count;
    while (slots[at].size && !slice_equal(slots[at], encoding)) at = (at + 1) % slot_count;
    return &slots[at];
}

static void drop_repeats(ValueSet *set) {
    if (set->bytes.failed || set->bytes.size == set->settled_size) return;
    Slice rest = buffer_slice(&set->bytes);
    size_t slot_count = 2 * values_count(rest) + 1, kept = 0;
    Slice *slots = calloc(slot_count, sizeof *slots);
    set->bytes.failed = !slots;
    if (!slots) return;
    const char *start = rest.bytes;
    for (Value value; values_next(&rest, &value); start = rest.bytes) {
        size_t size = (size_t)(rest.bytes - start);
        Slice *slot = find_slot(slots, slot_count, (Slice){start, size});
        if (slot->size) continue;
        *slot = (Slice){memmove(set->bytes.bytes + kept, start, size), size};
        kept += size;
    }
    free(slots);
    set->bytes.size = set->settled_size = kept;
}

void value_set_add(ValueSet *set, Value value) {
    value_append(&set->bytes, value);
    if (set->bytes.size > 2 * set->settled_size + KIB) drop_repeats(set);
}

void value_set_add_all(ValueSet *set, Slice values) {
    for (Value value; values_next(&values, &value);) value_set_add(set, value);
}

Slice value_set_values(ValueSet *set) {
    drop_repeats(set);
    return buffer_slice(&set->bytes);
}

void value_set_append_list(ValueSet *set, Buffer *list) {
    drop_repeats(set);
    size_t begun = list_begin(list);
    buffer_append(list, set->bytes.bytes, set->bytes.size);
    list_end(list, begun, values_count(buffer_slice(&set->bytes)));
    if (set->bytes.failed) list->failed = true;
}

void value_set_destroy(ValueSet *set) {
    buffer_destroy(&set->bytes);
    set->settled_size = 0;
}
