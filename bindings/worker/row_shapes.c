#include "worker/row_shapes.h"

#include "record/table.h"
#include "worker/records.h"
#include "worker/stack.h"

/* The order differs between tables whose fields were set in different orders. */
static inline size_t find_name(const RowShape *shape, const void *name, size_t likely) {
    if (LIKELY(shape->names[likely] == name)) return likely;
    size_t at = 0;
    while (at < shape->count && shape->names[at] != name) at++;
    return at;
}

/* Goes on with the traversal, and returns whether the table has just the shape's names. */
static bool gather_values(const RowShape *shape, lua_State *L, int table, int key, Value *values) {
    for (size_t seen = 0; seen < shape->count; seen++) {
        size_t at = find_name(shape, lua_topointer(L, key), seen);
        if (at == shape->count || !record_scalar(L, key + 1, &values[shape->ranks[at]])) return false;
        lua_settop(L, key);
        if (!lua_next(L, table)) return seen + 1 == shape->count;
    }
    return false;
}

static void append_row(const RowShape *shape, const Value *values, Buffer *out) {
    size_t begun = out->size;
    buffer_append(out, shape->head.bytes, shape->head.size);
    for (size_t i = 0; i < shape->count; i++) value_append(out, values[i]);
    object_end(out, begun);
}

bool row_shapes_append(RowShapes *self, lua_State *L, int table, int key, Buffer *out) {
    const void *first = lua_topointer(L, key);
    const RowShape *shape = self->shapes, *end = shape + ROW_SHAPES;
    while (first && shape < end && shape->names[0] != first) shape++;
    if (!first || shape == end) return false;
    Value values[ROW_FIELDS_LIMIT];
    if (gather_values(shape, L, table, key, values)) {
        append_row(shape, values, out);
        return true;
    }
    lua_settop(L, key - 1);
    lua_pushnil(L);
    lua_next(L, table);
    return false;
}

static bool is_row(Value encoded) {
    if (encoded.kind != VALUE_MAP || table_count(encoded) > ROW_FIELDS_LIMIT ||
        map_keys(encoded).size > 4 * KIB)
        return false;
    TableCursor cursor = table_cursor(encoded);
    for (Value key, item; table_next(&cursor, &key, &item);)
        if (key.kind != VALUE_STRING || value_is_table(item)) return false;
    return true;
}

static uint8_t rank_of(Slice keys, Slice name) {
    uint8_t rank = 0;
    for (Value key; values_next(&keys, &key) && !slice_equal(value_slice(key), name);) rank++;
    return rank;
}

/* One with the same first name would hide the new one. */
static size_t choose_place(RowShapes *self, lua_State *L, int table) {
    lua_pushnil(L);
    lua_next(L, table);
    const void *first = lua_topointer(L, -2);
    lua_pop(L, 2);
    for (size_t place = 0; place < ROW_SHAPES; place++)
        if (self->shapes[place].names[0] == first) return place;
    return self->learned++ % ROW_SHAPES;
}

void row_shapes_learn(RowShapes *self, lua_State *L, int holder, int table, Value encoded) {
    if (!is_row(encoded)) return;
    size_t place = choose_place(self, L, table);
    RowShape *shape = &self->shapes[place];
    *shape = (RowShape){.head = shape->head};
    Slice keys = map_keys(encoded);
    buffer_clear(&shape->head);
    size_t begun = map_begin(&shape->head);
    buffer_append(&shape->head, keys.bytes, keys.size);
    map_end_keys(&shape->head, begun);
    map_end(&shape->head, begun, table_count(encoded));
    if (shape->head.failed) return;
    for (lua_pushnil(L); lua_next(L, table); shape->count++) {
        shape->names[shape->count] = lua_topointer(L, -2);
        shape->ranks[shape->count] = rank_of(keys, stack_slice(L, -2));
        lua_copy(L, -2, -1);
        lua_setiuservalue(L, holder, (int)(place * ROW_FIELDS_LIMIT + shape->count) + 1);
    }
}

void row_shapes_destroy(RowShapes *self) {
    for (size_t place = 0; place < ROW_SHAPES; place++) buffer_destroy(&self->shapes[place].head);
    *self = (RowShapes){0};
}
