#include "compiler/partition.h"

#include <lauxlib.h>

#include "compiler/collector.h"
#include "worker/chain.h"
#include "worker/records.h"

#define LEAST_GARBAGE (4 * MIB)

typedef void (*RootVisitor)(void *data, Value *root);

static void visit_roots(Partition *partition, RootVisitor visit, void *data) {
    for (size_t i = 0; i < HELD_VALUES; i++) visit(data, &partition->held[i]);
    for (Roots *roots = partition->roots; roots; roots = roots->outer)
        for (size_t i = 0; i < roots->count; i++) visit(data, &roots->values[i]);
}

typedef struct Keeping {
    Partition *partition;
    Slice kept[KEPT_TEXTS];
    size_t count;
    bool failed;
} Keeping;

static bool is_within(Slice whole, Value part) {
    uintptr_t offset = (uintptr_t)part.bytes - (uintptr_t)whole.bytes;
    return offset <= whole.size && part.size <= whole.size - offset;
}

static void keep_text(void *data, Value *root) {
    Keeping *keeping = data;
    if (root->kind != VALUE_STRING) return;
    bool is_kept = false;
    for (size_t i = 0; i < KEPT_TEXTS; i++) is_kept |= is_within(keeping->partition->kept[i], *root);
    if (!is_kept) *root = frame_keep(&keeping->partition->frame, *root);
    keeping->failed |= root->kind == VALUE_DECLINED;
    if (keeping->count < KEPT_TEXTS) keeping->kept[keeping->count++] = value_slice(*root);
}

static void keep_root(void *collector, Value *root) {
    collector_keep(collector, root);
}

static bool collect(Partition *partition) {
    Collector collector = {0};
    visit_roots(partition, keep_root, &collector);
    for (const Known *table = partition->program->copied; table; table = table->next)
        if (shape_is(table->shape, SHAPE_WRITTEN)) collector_keep_contents(&collector, table->copy);
    bool done = collector_finish(&collector, &partition->frame.lasting);
    partition->survived = arena_used(&partition->frame.lasting);
    partition->frame.largest_hash = 0;
    return done;
}

bool partition_reclaim(Partition *partition) {
    Frame *frame = &partition->frame;
    Keeping keeping = {.partition = partition};
    frame_settle(frame);
    size_t needed = frame_needs(frame, partition->survived);
    size_t allowed = size_min(3 * needed + LEAST_GARBAGE, (partition->survived + frame->lasting_limit) / 2);
    if (arena_used(&frame->lasting) > allowed)
        keeping.failed = !collect(partition);
    else
        visit_roots(partition, keep_text, &keeping);
    memcpy(partition->kept, keeping.kept, sizeof keeping.kept);
    frame_reset_scratch(frame);
    return !keeping.failed;
}

enum { VALUE = 1, PARTITION, ARENA, PASSED, RECORD };

/* Raises if a table within the value on top has come before, as the function could tell that from a copy. */
static void note_passed(lua_State *L) {
    if (!lua_istable(L, -1)) return;
    luaL_checkstack(L, 4, NULL);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, PASSED) != LUA_TNIL) lua_error(L);
    lua_copy(L, -2, -1);
    lua_pushboolean(L, true);
    lua_rawset(L, PASSED);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) note_passed(L);
}

static int encode_reference(lua_State *L) {
    Value *value = lua_touserdata(L, VALUE);
    Partition *partition = lua_touserdata(L, PARTITION);
    if (partition->passed == LUA_NOREF) {
        lua_newtable(L);
        lua_newtable(L);
        lua_pushliteral(L, "k");
        lua_setfield(L, -2, "__mode");
        lua_setmetatable(L, -2);
        partition->passed = luaL_ref(L, LUA_REGISTRYINDEX);
    }
    lua_rawgeti(L, LUA_REGISTRYINDEX, partition->passed);
    lua_rawgeti(L, LUA_REGISTRYINDEX, value->integer);
    *value = record_keep(L, RECORD, "record", lua_touserdata(L, ARENA));
    note_passed(L);
    return 0;
}

/* Only a batch's last record can be a reference. */
static bool resolve_reference(Partition *partition, Window *window, Value *value) {
    lua_State *L = partition->L;
    if (value->kind != VALUE_REFERENCE) return true;
    if (!lua_checkstack(L, 4)) return false;
    lua_pushcfunction(L, encode_reference);
    lua_pushlightuserdata(L, value);
    lua_pushlightuserdata(L, partition);
    lua_pushlightuserdata(L, &window->references);
    if (lua_pcall(L, 3, 0, 0) == LUA_OK) return true;
    lua_pop(L, 1);
    return false;
}

int64_t partition_fill_window(Partition *partition, Window *window) {
    const PartitionFeed *feed = &window->feed;
    window->before += window->end;
    window->position = window->end = 0;
    if (!window->is_exhausted && *feed->position == feed->batch->count) {
        partition->has_failed = !feed->refill(feed->owner, feed->index, partition->error);
        if (partition->has_failed) return -1;
        window->is_exhausted = feed->batch->count == 0;
    }
    if (window->is_exhausted) return 0;
    const Batch *batch = feed->batch;
    size_t first = *feed->position, count = size_min(batch->count - first, PULLED_RECORDS);
    if (batch->keys) memcpy(window->keys, batch->keys + first, count * sizeof(Value));
    for (size_t i = 0; i < count; i++) window->values[i] = batch_value(batch, first + i);
    arena_reset(&window->references);
    if (batch->keys && !resolve_reference(partition, window, &window->keys[count - 1])) return -1;
    if (!resolve_reference(partition, window, &window->values[count - 1])) return -1;
    window->end = count;
    *feed->position += count;
    return 1;
}

int64_t partition_pull(Partition *partition, Window *window) {
    if (window->is_exhausted) return 0;
    if (atomic_load_explicit(partition->frame.cancelled, memory_order_relaxed) ||
        !partition_reclaim(partition))
        return -1;
    return partition_fill_window(partition, window);
}
