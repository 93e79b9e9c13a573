#include "compiler/states.h"

#include <assert.h>

#include "compiler/collector.h"
#include "worker/fast.h"

#define BOX_SIZE (sizeof(Table) + sizeof(Value))
#define LEAST_ROOM 64 /* roots, before a run */
#define LEAST_GARBAGE MIB
#define CACHED_BYTES (512 * KIB)

typedef struct RootBlock {
    struct RootBlock *older;
    size_t used, capacity;
    _Alignas(Table) char bytes[];
} RootBlock;

void states_create(States *states) {
    *states = (States){.box = {.size = BOX_SIZE, .field_count = 1, .is_lasting = true}};
}

void states_reset(States *states) {
    while (states->blocks) {
        RootBlock *older = states->blocks->older;
        bulk_free(states->blocks, sizeof(RootBlock) + states->blocks->capacity);
        states->blocks = older;
    }
    arena_destroy(&states->frame.lasting);
    states->root_bytes = states->survived = states->frame.largest_hash = 0;
    states->is_broken = false;
}

static size_t room_for(States *states, size_t size, size_t least) {
    RootBlock *block = states->blocks;
    if (!block || block->capacity - block->used < least * size) {
        size_t whole = 4 * KIB;
        while (whole < 4 * LEAST_ROOM * size || whole < size_min(states->root_bytes, HUGE_PAGE)) whole *= 2;
        size_t capacity = whole - READ_AHEAD - sizeof *block;
        if (!(block = bulk_alloc(sizeof *block + capacity))) return 0;
        *block = (RootBlock){states->blocks, 0, capacity};
        states->blocks = block;
        states->root_bytes += capacity;
    }
    return (block->capacity - block->used) / size;
}

void state_release(Value state) {
    value_table(state)->is_pinned = true;
}

void state_write(States *states, Value *state, Value value) {
    bool is_table = value.kind == KIND_TABLE;
    Layout *layout = is_table ? states->layout : &states->box;
    Table *root = state->kind == STATE_NATIVE ? value_table(*state) : NULL;
    if (!root || root->layout != layout) {
        if (root) state_release(*state);
        RootBlock *block = states->blocks;
        assert(block->capacity - block->used >= layout->size);
        root = (Table *)(void *)(block->bytes + block->used);
        block->used += layout->size;
    }
    if (is_table) {
        memmove(root, value.bytes, layout->size);
    } else {
        table_clear(root, layout);
        root->fields[0] = value;
    }
    *state = (Value){.kind = STATE_NATIVE,
                     .size = is_table ? (uint32_t)(states->table_head >> 32) : 0,
                     .bytes = (const char *)root};
}

static Value plain_value(Value state, Arena *arena) {
    const Table *root = value_table(state);
    return state.size == 0 ? root->fields[0] : table_encode(arena, root);
}

Value state_read(States *states, Value *state) {
    Frame *frame = &states->frame;
    Value value = plain_value(*state, &frame->scratch);
    if (value.kind == VALUE_STRING || value.kind == VALUE_DECLINED) return value;
    Table *table = states->layout ? frame_alloc(frame, false, states->layout->size) : NULL;
    if (!table || !table_decode_into(frame, table, states->layout, value)) return value_declined();
    state_write(states, state, table_value(table));
    return table_value(value_table(*state));
}

/* The roots first, and then both ends of their lists, so that all the misses of each step overlap. */
void states_fetch(const States *states, Value *const *places, size_t count) {
    if (states->root_bytes < CACHED_BYTES || states->is_broken) return;
    for (size_t i = 0; i < count; i++) {
        if (places[i]->kind != STATE_NATIVE) continue;
        __builtin_prefetch(places[i]->bytes);
        __builtin_prefetch(&value_table(*places[i])->fields[0].bytes);
    }
    for (size_t i = 0; states->layout && states->layout->is_array && i < count; i++) {
        const Table *root = places[i]->kind == STATE_NATIVE ? value_table(*places[i]) : NULL;
        if (!root || root->count == 0) continue;
        __builtin_prefetch(root->items);
        __builtin_prefetch(&root->items[root->count]);
    }
}

bool states_adopt(States *states, Value value, Value *state) {
    if (states->is_broken || !room_for(states, BOX_SIZE, 1) || !value_keep(&value, &states->frame.lasting))
        return false;
    state_write(states, state, value);
    return true;
}

Value states_export(States *states, Value state, Arena *arena) {
    if (states->is_broken) return value_declined();
    Value value = plain_value(state, arena);
    return state.size != 0 || value_keep(&value, arena) ? value : value_declined();
}

static void collect(States *states) {
    Collector collector = {0};
    for (RootBlock *block = states->blocks; block; block = block->older) {
        for (size_t at = 0; at < block->used;) {
            Table *root = (Table *)(void *)(block->bytes + at);
            at += root->layout->size;
            if (!root->is_pinned) collector_keep_contents(&collector, root);
        }
    }
    states->is_broken = !collector_finish(&collector, &states->frame.lasting);
    states->survived = arena_used(&states->frame.lasting);
    states->frame.largest_hash = 0;
}

size_t states_prepare(States *states, Layout *layout, uint32_t program) {
    states->layout = layout;
    states->table_head = (uint64_t)program << 32 | STATE_NATIVE;
    frame_reset_scratch(&states->frame);
    size_t garbage_allowed = size_min(LEAST_GARBAGE, states->frame.scratch_limit / 16);
    if (!states->is_broken &&
        arena_used(&states->frame.lasting) >
            3 * frame_needs(&states->frame, states->survived) + states->root_bytes + garbage_allowed)
        collect(states);
    /* One record may convert its state, and then replace it with another kind. */
    return states->is_broken ? 0 : room_for(states, (layout ? layout->size : 0) + BOX_SIZE, LEAST_ROOM);
}
