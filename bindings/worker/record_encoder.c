/* Lua values into encoded Values. A table is traversed once: its values are written as they come, and moved
 * into key order afterwards unless they came as a list. Rows of a known shape take a shorter way. */
#include <assert.h>
#include <stdlib.h>

#include "record/order.h"
#include "record/table.h"
#include "worker/records.h"
#include "worker/row_shapes.h"
#include "worker/stack.h"

#define SMALL_MAP 24           /* fields that are sorted by insertion */
#define KEPT_SCRATCH (4 * MIB) /* a larger buffer is not kept for the next record */

/* One entry of a table whose value is already in the output. */
typedef struct Entry {
    Value key; /* of a table key, `integer` is its offset in the output until the entries are sorted */
    size_t at, size;
} Entry;

/* One for a Lua state. Encoding allocates no Lua object, so no finalizer can come in between. */
typedef struct Scratchpad {
    Buffer view, entries, sorted;
    /* By field count, how the latest map's entries were ordered: records of one shape need no moves. */
    uint8_t order[SMALL_MAP + 1][SMALL_MAP];
    RowShapes shapes;
} Scratchpad;

typedef struct Encoder {
    lua_State *L;
    Buffer *out;
    Scratchpad *pad;
    const char *name;
    size_t start;
    int depth;
    struct {
        int table, key; /* stack indices */
    } path[VALUE_DEPTH_LIMIT];
} Encoder;

static const char scratchpad_key = 0;

static int scratchpad_destroy(lua_State *L) {
    Scratchpad *pad = lua_touserdata(L, 1);
    buffer_destroy(&pad->view);
    buffer_destroy(&pad->entries);
    buffer_destroy(&pad->sorted);
    row_shapes_destroy(&pad->shapes);
    return 0;
}

static Scratchpad *scratchpad_of(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &scratchpad_key);
    Scratchpad *pad = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (LIKELY(pad)) return pad;
    pad = userdata_push(L, sizeof *pad, ROW_SHAPES_USER_VALUES, "sparkl.Scratchpad", scratchpad_destroy);
    for (size_t count = 0; count <= SMALL_MAP; count++)
        for (size_t i = 0; i < count; i++) pad->order[count][i] = (uint8_t)i;
    lua_rawsetp(L, LUA_REGISTRYINDEX, &scratchpad_key);
    return pad;
}

static void scratch_clear(Buffer *buffer) {
    if (UNLIKELY(buffer->capacity > KEPT_SCRATCH)) buffer_destroy(buffer);
    buffer_clear(buffer);
}

/* Pushes the path to the value that lies `depth` tables down. */
static const char *push_path(const Encoder *encoder, int depth) {
    const int shown = 12;
    lua_State *L = encoder->L;
    luaL_checkstack(L, 8, NULL);
    lua_pushstring(L, encoder->name);
    for (int i = 0; i < depth && i <= shown; i++) {
        if (i < shown)
            record_describe_key(L, encoder->path[i].key);
        else
            lua_pushliteral(L, "...");
        lua_concat(L, 2);
    }
    return lua_tostring(L, -1);
}

static _Noreturn void refuse(const Encoder *encoder, const char *problem) {
    raise_plain(encoder->L, "cannot store %s: %s", push_path(encoder, encoder->depth), problem);
}

static _Noreturn void refuse_type(const Encoder *encoder, int index) {
    lua_State *L = encoder->L;
    if (lua_type(L, index) == LUA_TSTRING) refuse(encoder, "it is a string of more than 2 GiB");
    refuse(encoder,
           lua_pushfstring(L, "it is a %s, and a record holds only booleans, numbers, strings and tables",
                           luaL_typename(L, index)));
}

static _Noreturn void refuse_depth(const Encoder *encoder) {
    for (int inner = 1; inner < encoder->depth; inner++)
        for (int outer = 0; outer < inner; outer++) {
            if (!lua_rawequal(encoder->L, encoder->path[inner].table, encoder->path[outer].table)) continue;
            raise_plain(encoder->L, "cannot store %s: it makes a cycle, back to %s",
                        push_path(encoder, inner), push_path(encoder, outer));
        }
    refuse(encoder, lua_pushfstring(encoder->L, "tables are nested more than %d deep", VALUE_DEPTH_LIMIT));
}

static void encode_table(Encoder *encoder, int index);

static inline void encode_value(Encoder *encoder, int index) {
    Value value;
    if (record_scalar(encoder->L, index, &value))
        value_append(encoder->out, value);
    else if (lua_istable(encoder->L, index))
        encode_table(encoder, index);
    else
        refuse_type(encoder, index);
}

static void check_output(const Encoder *encoder) {
    if (UNLIKELY(encoder->out->size - encoder->start > VALUE_SIZE_LIMIT))
        raise_plain(encoder->L, "cannot store %s: it takes more than 2 GiB", encoder->name);
    if (UNLIKELY(encoder->out->failed || encoder->pad->entries.failed || encoder->pad->sorted.failed))
        raise_no_memory(encoder->L);
}

static inline void add_entry(Encoder *encoder, Value key, size_t at, size_t end) {
    Entry entry = {key, at, end - at};
    buffer_append(&encoder->pad->entries, &entry, sizeof entry);
}

/* Makes entries of the `count` items that were written as the start of a list. */
static void add_items_as_entries(Encoder *encoder, size_t at, size_t count) {
    check_output(encoder);
    const char *bytes = encoder->out->bytes;
    for (size_t i = 1; i <= count; i++) {
        size_t end = (size_t)(value_skip(bytes + at) - bytes);
        add_entry(encoder, value_integer((int64_t)i), at, end);
        at = end;
    }
}

/* Writes the value above the key at `key_index`, and makes an entry of the two. */
static inline void encode_entry(Encoder *encoder, int key_index) {
    Value key;
    if (UNLIKELY(!record_scalar(encoder->L, key_index, &key))) {
        key = (Value){.kind = VALUE_KINDS, .integer = (int64_t)encoder->out->size};
        encode_value(encoder, key_index);
    }
    size_t at = encoder->out->size;
    encode_value(encoder, key_index + 1);
    add_entry(encoder, key, at, encoder->out->size);
}

static inline int compare_keys(Value a, Value b) {
    if (a.kind == VALUE_STRING && b.kind == VALUE_STRING && a.size && b.size && *a.bytes != *b.bytes)
        return (unsigned char)*a.bytes - (unsigned char)*b.bytes;
    return value_compare(a, b);
}

static int compare_entries(const void *a, const void *b) {
    return compare_keys(((const Entry *)a)->key, ((const Entry *)b)->key);
}

/* Sorts from the order that suited the latest map of this size. */
static void sort_few(const Entry *entries, uint8_t *order, size_t count, Entry *sorted) {
    for (size_t i = 1; i < count; i++) {
        uint8_t moved = order[i];
        size_t at = i;
        for (; at > 0 && compare_keys(entries[moved].key, entries[order[at - 1]].key) < 0; at--)
            order[at] = order[at - 1];
        order[at] = moved;
    }
    for (size_t i = 0; i < count; i++) sorted[i] = entries[order[i]];
}

static bool make_a_list(const Entry *sorted, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (sorted[i].key.kind != VALUE_INTEGER || sorted[i].key.integer < 1) return false;
    return table_is_list(count, (uint64_t)sorted[count - 1].key.integer);
}

static void write_list(const Entry *sorted, size_t count, const char *values, Buffer *to) {
    size_t begun = list_begin(to);
    int64_t written = 0;
    for (size_t i = 0; i < count; i++) {
        while (++written < sorted[i].key.integer) value_append(to, value_nil());
        buffer_append(to, values + sorted[i].at, sorted[i].size);
    }
    list_end(to, begun, (size_t)written);
}

static void write_map(const Entry *sorted, size_t count, const char *values, Buffer *to) {
    size_t begun = map_begin(to);
    for (size_t i = 0; i < count; i++) value_append(to, sorted[i].key);
    map_end_keys(to, begun);
    for (size_t i = 0; i < count; i++) buffer_append(to, values + sorted[i].at, sorted[i].size);
    map_end(to, begun, count);
}

/* Replaces the output from `begun` on with the table of the entries from offset `first` on. */
static void write_entries(Encoder *encoder, size_t begun, size_t first) {
    check_output(encoder);
    Scratchpad *pad = encoder->pad;
    Entry *entries = (Entry *)(pad->entries.bytes + first), few[SMALL_MAP];
    size_t count = (pad->entries.size - first) / sizeof *entries;
    const char *values = encoder->out->bytes;
    for (size_t i = 0; i < count; i++)
        if (entries[i].key.kind == VALUE_KINDS) value_read(values + entries[i].key.integer, &entries[i].key);

    if (count <= SMALL_MAP) {
        sort_few(entries, pad->order[count], count, few);
        entries = few;
    } else {
        qsort(entries, count, sizeof *entries, compare_entries);
    }
    for (size_t i = count - 1; i > 0 && value_is_table(entries[i - 1].key); i--)
        if (value_equal(entries[i - 1].key, entries[i].key))
            refuse(encoder, "two of its keys are tables with the same content");

    buffer_clear(&pad->sorted);
    (make_a_list(entries, count) ? write_list : write_map)(entries, count, values, &pad->sorted);
    encoder->out->size = begun;
    buffer_append(encoder->out, pad->sorted.bytes, pad->sorted.size);
    pad->entries.size = first;
}

static void encode_contents(Encoder *encoder, int index) {
    lua_State *L = encoder->L;
    Buffer *out = encoder->out;
    RowShapes *shapes = &encoder->pad->shapes;
    lua_pushnil(L);
    int key = lua_gettop(L);
    encoder->path[encoder->depth].table = index;
    encoder->path[encoder->depth++].key = key;

    bool more = lua_next(L, index);
    if (more && row_shapes_append(shapes, L, index, key, out)) {
        encoder->depth--;
        return;
    }
    size_t start = out->size, begun = list_begin(out), items = out->size, count = 0;
    for (; more && lua_isinteger(L, key) && (size_t)lua_tointeger(L, key) == count + 1;
         more = lua_next(L, index)) {
        encode_value(encoder, key + 1);
        lua_settop(L, key);
        count++;
    }
    if (!more) {
        encoder->depth--;
        list_end(out, begun, count);
        return;
    }
    size_t first = encoder->pad->entries.size;
    add_items_as_entries(encoder, items, count);
    do {
        encode_entry(encoder, key);
        lua_settop(L, key);
    } while (lua_next(L, index));
    encoder->depth--;
    write_entries(encoder, start, first);
    if (count || out->failed || !row_shapes_want_another(shapes)) return;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &scratchpad_key);
    row_shapes_learn(shapes, L, key, index, value_in((Slice){out->bytes + start, out->size - start}));
    lua_pop(L, 1);
}

static void encode_table(Encoder *encoder, int index) {
    lua_State *L = encoder->L;
    if (UNLIKELY(encoder->depth == VALUE_DEPTH_LIMIT)) refuse_depth(encoder);
    luaL_checkstack(L, 8, "a record is nested too deeply");
    if (LIKELY(!lua_getmetatable(L, index))) {
        encode_contents(encoder, index);
    } else {
        const char *name = class_name(L, -1);
        if (!name) refuse(encoder, "its metatable is not registered with sparkl.class(name, metatable)");
        lua_pop(L, 1);
        size_t begun = object_begin(encoder->out, slice_of(name));
        encode_contents(encoder, index);
        object_end(encoder->out, begun);
    }
    check_output(encoder);
}

static void encode_into(lua_State *L, int index, const char *name, Scratchpad *pad, Buffer *out) {
    Encoder encoder; /* the path is filled as it is needed */
    encoder.L = L;
    encoder.out = out;
    encoder.pad = pad;
    encoder.name = name;
    encoder.start = out->size;
    encoder.depth = 0;
    scratch_clear(&pad->entries);
    scratch_clear(&pad->sorted);
    encode_value(&encoder, lua_absindex(L, index));
}

void record_append(lua_State *L, int index, const char *name, Buffer *bytes) {
    Value value;
    if (record_scalar(L, index, &value))
        value_append(bytes, value);
    else
        encode_into(L, index, name, scratchpad_of(L), bytes);
    if (bytes->failed) raise_no_memory(L);
}

void record_append_items(lua_State *L, int list, const char *name, Buffer *bytes, lua_Integer *position) {
    Scratchpad *pad = scratchpad_of(L);
    int top = lua_gettop(L);
    lua_Integer count = (lua_Integer)lua_rawlen(L, list);
    for (*position = 1; *position <= count; ++*position, lua_settop(L, top)) {
        Value item;
        if (lua_rawgeti(L, list, *position) != LUA_TTABLE && record_scalar(L, top + 1, &item))
            value_append(bytes, item);
        else
            encode_into(L, top + 1, name, pad, bytes);
        if (bytes->failed) raise_no_memory(L);
    }
}

static Value view_table(lua_State *L, int index, const char *name) {
    Scratchpad *pad = scratchpad_of(L);
    scratch_clear(&pad->view);
    encode_into(L, index, name, pad, &pad->view);
    assert(pad->view.bytes);
    return value_in(buffer_slice(&pad->view));
}

Value record_view(lua_State *L, int index, const char *name) {
    Value value;
    return record_scalar(L, index, &value) ? value : view_table(L, index, name);
}

Value record_keep(lua_State *L, int index, const char *name, Arena *arena) {
    Value value;
    if (!record_scalar(L, index, &value)) value = view_table(L, index, name);
    if (!value_keep(&value, arena)) raise_no_memory(L);
    return value;
}
