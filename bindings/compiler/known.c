/* Reading the Lua state: captured values, and native copies of captured tables. */
#include <assert.h>
#include <lauxlib.h>

#include "compiler/translator.h"
#include "record/order.h"
#include "worker/records.h"

#define TABLE_WEIGHT 8 /* the entries that take as long to copy as a table */
#define LARGE_ENTRIES 32768
#define FIRST_BUCKETS 256
#define PAGE_BITS 12
#define TRIAL_ENTRIES 64 /* of a captured table, which tell enough when the code will not run */

/* Something that the translation read, and took for granted. */
typedef struct Reading {
    Known *holder;
    Value key; /* of a function, the number of an upvalue; nil for the metatable */
    Value value;
    Known *known;
    struct Reading *next;
} Reading;

static const char texts; /* an owner in the memo */

Known *known_text(Translator *t, Slice text) {
    for (uint64_t key = value_hash(value_string(text.bytes, text.size));; key++) {
        Known *known = fact_of(t, &texts, key, sizeof *known);
        if (known->value.kind == VALUE_NIL) {
            known->value = value_string(arena_copy_text(&t->program->arena, text), text.size);
            if (!known->value.bytes) translator_out_of_memory(t);
        }
        if (slice_equal(value_slice(known->value), text)) return known;
    }
}

/* An object stands for itself by its address, and a string's view lasts as long as the string. */
static Value view_of(lua_State *L, int index) {
    size_t size;
    const char *bytes;
    switch (lua_type(L, index)) {
    case LUA_TNIL: return value_nil();
    case LUA_TBOOLEAN: return value_boolean(lua_toboolean(L, index));
    case LUA_TNUMBER:
        return lua_isinteger(L, index) ? value_integer(lua_tointeger(L, index))
                                       : value_float(lua_tonumber(L, index));
    case LUA_TSTRING:
        bytes = lua_tolstring(L, index, &size);
        return size <= VALUE_SIZE_LIMIT ? value_string(bytes, size) : (Value){KIND_OPAQUE, .bytes = bytes};
    case LUA_TTABLE: return (Value){KIND_TABLE, .bytes = lua_topointer(L, index)};
    case LUA_TFUNCTION: return (Value){KIND_FUNCTION, .bytes = lua_topointer(L, index)};
    default:
        return (Value){record_is_null(L, index) ? VALUE_NULL : KIND_OPAQUE, .bytes = lua_topointer(L, index)};
    }
}

/* The same, but without a string's text, which in a large table is not in the processor's cache. */
static Value sort_of(lua_State *L, int index) {
    return lua_type(L, index) == LUA_TSTRING ? value_text("") : view_of(L, index);
}

/* A table's rows mostly lie side by side, and are visited in order. Giving those neighbouring buckets spares
 * most of them a miss in the cache. */
static Known **bucket_of(Known **buckets, size_t count, Value object) {
    uint64_t address = (uint64_t)object.integer;
    return &buckets[(bits_mix(address >> PAGE_BITS) + address / 32) & (count - 1)];
}

static void add_to_bucket(Known **bucket, Known *object) {
    object->rival = *bucket;
    *bucket = object;
}

static void grow_buckets(Translator *t) {
    size_t count = size_max(4 * t->bucket_count, FIRST_BUCKETS);
    Known **buckets = bulk_alloc_zeroed(count * sizeof(Known *));
    if (!buckets) translator_out_of_memory(t);
    for (size_t i = 0; i < t->bucket_count; i++)
        for (Known *object = t->buckets[i], *rival; object; object = rival) {
            rival = object->rival;
            add_to_bucket(bucket_of(buckets, count, object->value), object);
        }
    bulk_free(t->buckets, t->bucket_count * sizeof(Known *));
    t->buckets = buckets;
    t->bucket_count = count;
}

Known *known_object(Translator *t, int index) {
    Value view = view_of(t->L, index);
    assert(view.kind > VALUE_STRING);
    if ((size_t)t->anchor_count >= t->bucket_count) grow_buckets(t);
    Known **bucket = bucket_of(t->buckets, t->bucket_count, view);
    for (Known *known = *bucket; known; known = known->rival)
        if (known->value.bytes == view.bytes) return known;
    Known *known = translator_alloc(t, sizeof *known);
    known->value = view;
    add_to_bucket(bucket, known);
    known->anchor = ++t->anchor_count;
    lua_pushvalue(t->L, index);
    lua_rawseti(t->L, t->anchors, known->anchor);
    return known;
}

void known_push(Translator *t, const Known *object) {
    lua_rawgeti(t->L, t->anchors, object->anchor);
}

Operand known_operand(Translator *t, Known *known) {
    Ir *ir = t->ir;
    Value value = known->value;
    Callee *callee = value.kind == KIND_FUNCTION ? callee_of_known(t, known) : NULL;
    if (callee) return function_operand(t, callee, ir_constant(ir, IR_POINTER, 0));
    if (value.kind == KIND_FUNCTION) value.kind = KIND_OPAQUE;
    Operand operand = {.type = {.kinds = 1U << value.kind, .constant = known},
                       .kind = ir_int(ir, value.kind)};
    if (value.kind == KIND_TABLE)
        operand.bits = known->shape ? parameter_for_copy(t, known) : ir_constant(ir, IR_POINTER, 0);
    else
        operand.bits = parameter(t, IR_POINTER, (uint64_t)value.integer);
    if (value.kind == VALUE_STRING)
        operand.size = known->is_literal ? ir_int(ir, value.size) : parameter(t, IR_INT, value.size);
    return operand;
}

static void read_top(Translator *t, Reading *reading) {
    reading->value = view_of(t->L, -1);
    if (reading->value.kind == VALUE_STRING) reading->known = known_text(t, value_slice(reading->value));
    if (reading->value.kind > VALUE_STRING) reading->known = known_object(t, -1);
    lua_pop(t->L, 1);
}

static Operand operand_of_reading(Translator *t, const Reading *reading) {
    uint64_t bits = (uint64_t)reading->value.integer;
    if (reading->known) return known_operand(t, reading->known);
    if (reading->value.kind == VALUE_INTEGER && !t->request->fixes_captures)
        return operand_integer(t, parameter(t, IR_INT, bits));
    if (reading->value.kind == VALUE_FLOAT) return operand_float(t, parameter(t, IR_FLOAT, bits));
    return operand_literal(t, reading->value);
}

Operand operand_of_top(Translator *t) {
    Reading reading = {0};
    read_top(t, &reading);
    return operand_of_reading(t, &reading);
}

static void push_reading(lua_State *L, int anchors, const Reading *reading) {
    lua_rawgeti(L, anchors, reading->holder->anchor);
    if (reading->key.kind == VALUE_NIL) {
        if (!lua_getmetatable(L, -1)) lua_pushnil(L);
    } else if (reading->holder->value.kind == KIND_FUNCTION) {
        lua_getupvalue(L, -1, (int)reading->key.integer);
    } else {
        record_push(L, reading->key);
        lua_rawget(L, -2);
    }
    lua_remove(L, -2);
}

static const Reading *read_once(Translator *t, Known *holder, Value key) {
    if (key.kind == VALUE_STRING) key = known_text(t, value_slice(key))->value;
    Reading *reading = fact_of(t, (const char *)holder + key.kind, (uint64_t)key.integer, sizeof *reading);
    if (reading->holder) return reading;
    *reading = (Reading){.holder = holder, .key = key, .next = t->program->readings};
    t->program->readings = reading;
    push_reading(t->L, t->anchors, reading);
    read_top(t, reading);
    return reading;
}

Operand known_upvalue(Translator *t, Known *closure, int index) {
    return operand_of_reading(t, read_once(t, closure, value_integer(index + 1)));
}

Operand known_field(Translator *t, Known *table, Value key) {
    return operand_of_reading(t, read_once(t, table, key));
}

bool known_has_field(Translator *t, Known *table, const char *name) {
    return read_once(t, table, value_text(name))->value.kind != VALUE_NIL;
}

Known *known_metatable(Translator *t, Known *object) {
    return read_once(t, object, value_nil())->known;
}

/* Of the table on top of the stack, or NULL; `popped` values go. */
static Known *pop_table(Translator *t, int popped) {
    Known *table = lua_istable(t->L, -1) ? known_object(t, -1) : NULL;
    lua_pop(t->L, popped);
    return table;
}

Known *known_string_metatable(Translator *t) {
    lua_pushliteral(t->L, "");
    return pop_table(t, 1 + lua_getmetatable(t->L, -1));
}

Known *known_class(Translator *t, Slice name) {
    class_push(t->L, name);
    return pop_table(t, 1);
}

Slice known_class_name(Translator *t, Known *metatable) {
    known_push(t, metatable);
    const char *name = class_name(t->L, -1);
    lua_pop(t->L, 1);
    return name ? value_slice(known_text(t, slice_of(name))->value) : (Slice){NULL, 0};
}

static void admit_lua_value(Translator *t, Type *fact, int index) {
    Type type = type_of(1U << sort_of(t->L, index).kind);
    if ((fact->kinds & type.kinds & (MAY_SCALAR | MAY_STRING)) && !fact->constant) return; /* nothing new */
    if (type.kinds == MAY_TABLE) {
        shape_adopt(t, type_admit_table(t, fact), known_object(t, index));
        return;
    }
    if (type.kinds == MAY_FUNCTION) {
        const Callee *callee = callee_of_known(t, known_object(t, index));
        type =
            callee ? (Type){.kinds = MAY_FUNCTION, .callees = (Callees)1 << callee->id} : type_of(MAY_OPAQUE);
    }
    type_widen(t, fact, type);
}

/* In a large table, most entries are of the sort of the one before, and tell nothing more. */
static void describe_entries(Translator *t, Known *table, Shape *shape) {
    lua_State *L = t->L;
    const Request *request = t->request;
    size_t *entries = &t->program->captured_entries, allowance = request->is_trial ? TRIAL_ENTRIES : SIZE_MAX;
    uint32_t last_sort = 0;
    int64_t run = 0;
    bool is_leading = true;
    size_t entries_before = *entries;
    for (lua_pushnil(L); allowance-- && lua_next(L, -2); lua_pop(L, 1)) {
        Value key = (shape->flags & SHAPE_DICTIONARY ? sort_of : view_of)(L, -2), value = sort_of(L, -1);
        *entries += value.kind == KIND_TABLE ? TABLE_WEIGHT : 1;
        if (*entries > request->entry_limit && request->entry_limit) {
            t->impossible = "its captured tables are too large";
            return;
        }
        is_leading &= key.kind == VALUE_INTEGER && key.integer == table->leading + 1;
        table->leading += is_leading;
        if (key.kind == VALUE_INTEGER && key.integer != ++run) shape_mark(t, shape, SHAPE_SPARSE);
        bool is_content =
            shape_is(shape, key.kind == VALUE_INTEGER && key.integer ? SHAPE_ARRAY : SHAPE_DICTIONARY);
        uint32_t sort = is_content && key.kind <= VALUE_STRING && value.kind <= VALUE_STRING
                            ? key.kind << 8 | value.kind
                            : 0;
        if (sort && sort == last_sort) continue;
        last_sort = sort;
        admit_lua_value(t, shape_admit(t, shape, key), -1);
        if (key.kind > VALUE_STRING) admit_lua_value(t, &shape->key, -2);
    }
    if (*entries - entries_before >= LARGE_ENTRIES) shape_mark(t, shape, SHAPE_LARGE);
    shape_admit_length(t, shape,
                       request->fixes_captures && !shape_is(shape, SHAPE_SPARSE) ? run : LENGTH_VARIES);
}

void known_describe(Translator *t, Known *table) {
    int top = lua_gettop(t->L);
    Shape *shape = shape_find(table->shape);
    shape_mark(t, shape, SHAPE_CAPTURED);
    known_push(t, table);
    if (lua_getmetatable(t->L, -1)) shape_add_metatable(t, shape, pop_table(t, 1));
    describe_entries(t, table, shape);
    lua_settop(t->L, top);
    shape_end_instance(t, shape);
}

/* Strings that recur share a copy, which keeps a lookup table's values in the processor's cache. */
static Value copy_text(Translator *t, Value text) {
    CopiedText *recent = &t->recent_texts[bits_mix((uintptr_t)text.bytes) % RECENT_TEXTS];
    if (recent->original != text.bytes)
        *recent = (CopiedText){text.bytes, arena_copy(&t->program->arena, text.bytes, text.size), text.size};
    if (!recent->copy) translator_out_of_memory(t);
    return value_string(recent->copy, text.size);
}

static Value native_of(Translator *t, int index) {
    Value value = view_of(t->L, index);
    if (value.kind == VALUE_STRING) return copy_text(t, value);
    /* It was described as a string, but is too long for one. */
    if (value.kind == KIND_OPAQUE && lua_type(t->L, index) == LUA_TSTRING) translator_out_of_memory(t);
    if (value.kind == KIND_TABLE) return table_value(known_object(t, index)->copy);
    if (value.kind == KIND_OPAQUE) known_object(t, index);
    if (value.kind != KIND_FUNCTION) return value;
    const Callee *callee = known_object(t, index)->callee;
    return callee ? (Value){.kind = KIND_FUNCTION, .size = (uint32_t)callee->id}
                  : (Value){KIND_OPAQUE, .bytes = value.bytes};
}

static void copy_entry(Translator *t, const Known *table, Value key) {
    Value value = native_of(t, -1);
    const ShapeField *field =
        key.kind == VALUE_INTEGER || key.kind == VALUE_STRING ? shape_find_field(table->shape, key) : NULL;
    if (field)
        table->copy->fields[field->slot] = value;
    else if (!table_assign(&t->program->captures, table->copy, key, value))
        translator_out_of_memory(t);
}

/* The items go first, as Lua may hold them in any order. */
static void fill_copy(Translator *t, const Known *table) {
    lua_State *L = t->L;
    known_push(t, table);
    if (lua_getmetatable(L, -1)) table->copy->metatable = (uint32_t)pop_table(t, 1)->anchor;
    size_t room = size_min(lua_rawlen(L, -1), t->program->captured_entries);
    if (table->copy->layout->is_array && !table_reserve(&t->program->captures, table->copy, room))
        translator_out_of_memory(t);
    int64_t count = 0;
    for (; lua_rawgeti(L, -1, count + 1) != LUA_TNIL; lua_pop(L, 1))
        copy_entry(t, table, value_integer(++count));
    if (table->leading) {
        lua_pop(L, 1);
        lua_pushinteger(L, table->leading);
    }
    for (; lua_next(L, -2); lua_pop(L, 1))
        if (!lua_isinteger(L, -2) || (uint64_t)lua_tointeger(L, -2) - 1 >= (uint64_t)count)
            copy_entry(t, table, native_of(t, -2));
    lua_pop(L, 1);
}

void known_make_copies(Translator *t) {
    if (t->program->copied) t->recent_texts = pass_alloc(t, RECENT_TEXTS * sizeof(CopiedText));
    for (Known *table = t->program->copied; table; table = table->next) {
        table->copy = table_new(&t->program->captures, shape_layout(t, table->shape));
        if (!table->copy) translator_out_of_memory(t);
        table->copy->is_pinned = true;
    }
    for (Known *table = t->program->copied; table; table = table->next) fill_copy(t, table);
}

static uint64_t mix_in(uint64_t hash, Value value) {
    return bits_mix(hash + value.kind) ^
           (value.kind == VALUE_STRING ? value_hash(value) : (uint64_t)value.integer);
}

static int fingerprint_protected(lua_State *L) {
    const Program *program = lua_touserdata(L, 1);
    uint64_t hash = 0;
    lua_rawgeti(L, LUA_REGISTRYINDEX, program->anchors);
    for (const Reading *reading = program->readings; reading; reading = reading->next) {
        push_reading(L, 2, reading);
        hash = mix_in(hash, view_of(L, -1));
        lua_pop(L, 1);
    }
    for (const Known *table = program->copied; table; table = table->next) {
        lua_rawgeti(L, 2, table->anchor);
        if (lua_getmetatable(L, 3)) hash = mix_in(hash, view_of(L, -1));
        for (lua_pushnil(L); lua_next(L, 3); lua_pop(L, 1))
            hash = mix_in(mix_in(hash, view_of(L, -2)), view_of(L, -1));
        hash = mix_in(hash, value_nil());
        lua_settop(L, 2);
    }
    lua_pushinteger(L, (lua_Integer)(hash ? hash : 1));
    return 1;
}

uint64_t program_fingerprint(const Program *program) {
    lua_State *L = program->L;
    if (!lua_checkstack(L, 2)) return 0;
    lua_pushcfunction(L, fingerprint_protected);
    lua_pushlightuserdata(L, (void *)(uintptr_t)program);
    uint64_t hash = lua_pcall(L, 1, 1, 0) == LUA_OK ? (uint64_t)lua_tointeger(L, -1) : 0;
    lua_pop(L, 1);
    return hash;
}
