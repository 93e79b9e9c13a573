#include "shuffle/groups.h"

#include <assert.h>

#include "shuffle/copy.h"

#define LIST_HEADER 9 /* tag, size and count */
#define AHEAD 16      /* records between a prefetch and its use */

/* A cell is the values of one key on one side. */
typedef struct Note {
    uint32_t cell, size;
} Note;

typedef struct Cell {
    uint64_t size; /* and once laid out, where its next value goes */
    uint64_t count;
} Cell;

static size_t note_count(const Groups *groups) {
    return groups->notes.size / sizeof(Note);
}

static size_t cell_count(const Groups *groups) {
    return groups->table.count * groups->side_count;
}

static bool stage(Groups *groups, const Batch *batch, Value *const *found, size_t side, Error *error) {
    size_t most = batch->count * VALUE_HEADER_LIMIT + COPY_PADDING;
    for (size_t i = 0; i < batch->count; i++) most += batch->values[i].size;
    char *next = buffer_reserve(&groups->staged, most);
    Note *notes = (Note *)buffer_reserve(&groups->notes, batch->count * sizeof(Note));
    if (!next || !notes) return error_no_memory(error);
    const KeyTable table = groups->table;
    const size_t sides = groups->side_count;
    for (size_t i = 0; i < batch->count; i++) {
        char *end = value_write_padded(next, batch->values[i]);
        notes[i] =
            (Note){(uint32_t)(key_table_index(&table, found[i]) * sides + side), (uint32_t)(end - next)};
        next = end;
    }
    groups->staged.size = (size_t)(next - groups->staged.bytes);
    groups->notes.size += batch->count * sizeof(Note);
    return true;
}

/* Counts the memory that laying out will take too. */
static bool still_fits(Groups *groups, const Part *part) {
    size_t values = groups->staged.size, cells = groups->keys_only ? 0 : cell_count(groups);
    size_t bytes = key_table_memory(&groups->table) + 2 * values + groups->notes.size;
    bool within_claim = claim_set(&groups->claim, bytes + cells * (sizeof(Cell) + LIST_HEADER));
    if (values + groups->side_count * LIST_HEADER + 4 > VALUE_SIZE_LIMIT) return false;
    if (cell_count(groups) >= KEY_TABLE_LIMIT) return false;
    if (groups->unique && note_count(groups) > groups->table.count) return false;
    if (part->one_key) return within_claim || values <= groups->claim.budget->limit / 2;
    return within_claim || part->depth >= SPLIT_DEPTH_LIMIT;
}

static bool load_side(Groups *groups, Part *part, size_t side, bool *fits, Error *error) {
    Side *source = &part->sides[groups->first_side + side];
    Stream *input = side_metered(source, part->task, error);
    for (Batch batch; input && stream_next(input, &batch, error);) {
        if (batch.count == 0) {
            *fits = still_fits(groups, part);
            if (*fits) side_finish(source);
            return true;
        }
        Value **found = buffer_as_array(&groups->found, batch.count, sizeof(Value *), error);
        if (!found || !key_table_add(&groups->table, batch.keys, batch.count, found, error)) return false;
        if (!groups->keys_only && !stage(groups, &batch, found, side, error)) return false;
        *fits = !meter_reading(input).ends_at_mark || still_fits(groups, part);
        if (!*fits) return true;
    }
    return false;
}

bool groups_load(Groups *groups, Part *part, bool *fits, Error *error) {
    *fits = true;
    for (size_t side = 0; *fits && side < groups->side_count; side++)
        if (!load_side(groups, part, side, fits, error)) return false;
    return true;
}

static void measure_cells(const Groups *groups, Cell *cells) {
    memset(cells, 0, cell_count(groups) * sizeof(Cell));
    const Note *notes = (const Note *)groups->notes.bytes;
    for (size_t i = 0, count = note_count(groups); i < count; i++) {
        cells[notes[i].cell].size += notes[i].size;
        cells[notes[i].cell].count++;
    }
}

/* Writes the headers of one key's lists from `at`, and returns their end. */
static size_t place_lists(Groups *groups, Cell *cells, size_t at, Value *list) {
    char *lists = groups->lists.bytes;
    size_t start = at;
    bool nested = groups->side_count > 1;
    store_u32(lists + at, (uint32_t)(nested ? groups->side_count : cells->count));
    at += 4;
    for (Cell *cell = cells; cell < cells + groups->side_count; cell++) {
        size_t size = cell->size;
        if (nested) {
            lists[at] = TAG_LIST;
            store_u32(lists + at + 1, (uint32_t)size + 4);
            store_u32(lists + at + 5, (uint32_t)cell->count);
            at += LIST_HEADER;
        }
        cell->size = at;
        at += size;
    }
    *list = (Value){.kind = VALUE_LIST, .size = (uint32_t)(at - start), .bytes = lists + start};
    return at;
}

static void place_values(const Groups *groups, Cell *cells) {
    const Note *notes = (const Note *)groups->notes.bytes;
    const char *from = groups->staged.bytes;
    char *lists = groups->lists.bytes;
    for (size_t i = 0, count = note_count(groups); i < count; i++) {
        if (i + 2 * (size_t)AHEAD < count) {
            __builtin_prefetch(&cells[notes[i + 2 * (size_t)AHEAD].cell]);
            __builtin_prefetch(lists + cells[notes[i + AHEAD].cell].size);
        }
        Note note = notes[i];
        size_t at = cells[note.cell].size;
        cells[note.cell].size = at + note.size;
        copy_exact(lists + at, from, note.size);
        from += note.size;
    }
}

bool groups_lay_out(Groups *groups, Error *error) {
    assert(!groups->keys_only);
    size_t sides = groups->side_count, at = 0;
    size_t size = groups->staged.size + groups->table.count * (4 + (sides > 1 ? sides * LIST_HEADER : 0));
    Cell *cells = buffer_as_array(&groups->found, cell_count(groups), sizeof(Cell), error);
    if (!cells || !buffer_as_array(&groups->lists, size, 1, error)) return false;
    measure_cells(groups, cells);
    for (size_t key = 0; key < groups->table.count; key++)
        at = place_lists(groups, cells + key * sides, at, key_table_value(&groups->table, key));
    assert(at == size);
    place_values(groups, cells);
    buffer_destroy(&groups->found);
    buffer_destroy(&groups->staged);
    buffer_destroy(&groups->notes);
    claim_set(&groups->claim, key_table_memory(&groups->table) + size);
    return true;
}

/* The key with a quarter of all that is held, if there is one. Uses up the table's Values. */
static Value heavy_key(Groups *groups) {
    const Note *notes = (const Note *)groups->notes.bytes;
    for (size_t i = 0; i < note_count(groups); i++) {
        size_t key = notes[i].cell / groups->side_count;
        Value *weight = key_table_value(&groups->table, key);
        weight->integer += 2 * (int64_t)notes[i].size + (int64_t)sizeof(Note);
        if ((size_t)weight->integer > groups->claim.held / 4) return key_table_key(&groups->table, key);
    }
    return value_nil();
}

static bool unload(const Groups *groups, Split *split, BatchBuilder *out, Error *error) {
    const Note *notes = (const Note *)groups->notes.bytes;
    const char *from = groups->staged.bytes;
    size_t count = groups->keys_only ? groups->table.count : note_count(groups), bytes = 0;
    for (size_t i = 0, sides = groups->side_count; i < count; i++) {
        size_t cell = groups->keys_only ? i : notes[i].cell;
        Value value = value_boolean(true);
        if (!groups->keys_only) from = value_read(from, &value);
        if (!batch_builder_add(out, key_table_key(&groups->table, cell / sides), value, error)) return false;
        bytes += value.size;
        bool side_ends = i + 1 == count || (sides > 1 && notes[i + 1].cell % sides != cell % sides);
        if (!side_ends && out->count < BATCH_RECORDS && bytes < BATCH_BYTES) continue;
        Batch batch = batch_builder_batch(out);
        if (!split_add(split, groups->first_side + cell % sides, &batch, error)) return false;
        out->count = bytes = 0;
    }
    return true;
}

Split *groups_split(Groups *groups, Part *part, PartOpener open, void *data, Error *error) {
    Split *split = split_new(part, heavy_key(groups), open, data, error);
    BatchBuilder out = {.pairs = true};
    bool ok = split && unload(groups, split, &out, error);
    batch_builder_destroy(&out);
    groups_destroy(groups);
    for (size_t side = 0; ok && side < part->side_count; side++) ok = split_drain(split, part, side, error);
    if (ok) return split;
    split_delete(split);
    return NULL;
}

void groups_destroy(Groups *groups) {
    key_table_destroy(&groups->table);
    buffer_destroy(&groups->staged);
    buffer_destroy(&groups->notes);
    buffer_destroy(&groups->found);
    buffer_destroy(&groups->lists);
    claim_release(&groups->claim);
}
