/* Decoding and encoding tables in line, where every sample has had one form. A table that no C function
 * sees can then live in registers. Any other table goes through native_codec.c. */
#include "compiler/translator.h"

#define INLINE_FIELD_LIMIT 12
#define INLINE_KEYS_LIMIT 128
#define INLINE_CLASS_LIMIT 32
#define INLINE_DEPTH_LIMIT 3
#define ORIGINS (SHAPE_FROM_LIST | SHAPE_FROM_MAP)

static Ref advanced(Ir *ir, Ref pointer, int64_t bytes) {
    return ir_offset(ir, pointer, ir_int(ir, bytes));
}

static Ref byte_at(Ir *ir, Ref pointer) {
    return ir_load_as(ir, IR_INT, ACCESS_U8, pointer, 0);
}

static Ref u32_at(Ir *ir, Ref pointer, size_t offset) {
    return ir_load_as(ir, IR_INT, ACCESS_U32, pointer, offset);
}

static Operand read_number(Translator *t, Kinds kinds, Ref *at) {
    Ir *ir = t->ir;
    Ref tag = byte_at(ir, *at), is_float = ir_with(ir, IR_EQ, tag, TAG_FLOAT);
    if (kinds == MAY_FLOAT) {
        guard(t, is_float);
        Ref real = ir_load(ir, IR_FLOAT, *at, 1);
        *at = advanced(ir, *at, 9);
        return operand_float(t, real);
    }
    Ref is_narrow = ir_with(ir, IR_EQ, tag, TAG_INT32);
    Ref is_integer = ir_binary(ir, IR_OR, is_narrow, ir_with(ir, IR_EQ, tag, TAG_INT64));
    guard(t, kinds == MAY_INTEGER ? is_integer : ir_binary(ir, IR_OR, is_integer, is_float));
    Ref wide = ir_load(ir, IR_INT, *at, 1);
    Ref bits = ir_select(ir, is_narrow, ir_load_as(ir, IR_INT, ACCESS_I32, *at, 1), wide);
    *at = ir_offset(ir, *at, ir_select(ir, is_narrow, ir_int(ir, 5), ir_int(ir, 9)));
    Ref kind = ir_with(ir, IR_ADD, ir_cast(ir, IR_INT, is_float), VALUE_INTEGER);
    return operand_as(t, (Operand){.kind = kind, .bits = bits}, type_of(kinds));
}

static Operand read_string(Translator *t, Ref *at) {
    Ir *ir = t->ir;
    Ref tag = byte_at(ir, *at), is_long = ir_with(ir, IR_EQ, tag, TAG_STRING);
    guard(t, ir_binary(ir, IR_OR, is_long, ir_not(ir, ir_with(ir, IR_BELOW, tag, TAG_SHORT_STRING))));
    Ref long_size = u32_at(ir, *at, 1),
        size = ir_select(ir, is_long, long_size, ir_with(ir, IR_SUB, tag, TAG_SHORT_STRING));
    Ref bytes = ir_offset(ir, *at, ir_select(ir, is_long, ir_int(ir, 5), ir_int(ir, 1)));
    *at = ir_offset(ir, bytes, size);
    return operand_string(t, bytes, size);
}

static Operand decode_at_depth(Translator *t, Shape *shape, Ref kind, Ref size, Ref bytes, int depth);

/* Leaves a table undecoded unless it `is_wanted`. */
static Operand read_item(Translator *t, Type type, Ref *at, bool is_wanted, int depth) {
    Ir *ir = t->ir;
    if (type.kinds == MAY_STRING) return read_string(t, at);
    if (type.kinds != MAY_TABLE) return read_number(t, type.kinds, at);
    Ref kind = byte_at(ir, *at);
    guard(t, is_encoded_table(t, kind));
    Ref size = u32_at(ir, *at, 1), bytes = advanced(ir, *at, 5);
    *at = ir_offset(ir, bytes, size);
    return is_wanted ? decode_at_depth(t, type_shape(t, type), kind, size, bytes, depth + 1) : operand_nil(t);
}

static bool is_simple(Type type) {
    return type.kinds && !type.constant &&
           (type.kinds == MAY_STRING || type.kinds == MAY_TABLE || !(type.kinds & ~MAY_NUMBER));
}

static bool is_absent(const ShapeField *field) {
    return field->type.kinds == MAY_NIL;
}

/* A field that may be nil is taken to be there, as after tonumber. */
static bool is_flat(Type type) {
    return !(type.kinds & ~(Kinds)(MAY_NIL | MAY_SCALAR | MAY_STRING)) ? type.kinds != 0 : is_simple(type);
}

/* How many fields each table of the shape has, if they are the same few and their types suit; or -1. */
static int count_fields(const Shape *shape, bool is_list, bool (*suits)(Type)) {
    int count = 0;
    for (const ShapeField *field = shape->fields; field; field = field->next) {
        if (is_absent(field)) continue;
        bool is_in_place = is_list ? field->key.kind == VALUE_INTEGER && field->key.integer == count + 1
                                   : field->key.kind == VALUE_STRING;
        if (!is_in_place || !suits(field->type)) return -1;
        count++;
    }
    return count <= INLINE_FIELD_LIMIT ? count : -1;
}

static int regular_field_count(const Shape *shape, bool is_list) {
    return count_fields(shape, is_list, is_simple);
}

static Slice encoded_keys(Translator *t, const Shape *shape) {
    size_t size = 0;
    for (const ShapeField *field = shape->fields; field; field = field->next)
        if (!is_absent(field)) size += value_encoded_size(field->key);
    char *keys = pass_alloc(t, size), *end = keys;
    for (const ShapeField *field = shape->fields; field; field = field->next)
        if (!is_absent(field)) end = value_write(end, field->key);
    return (Slice){keys, size};
}

/* Every sample has had the same class, as JSON objects do. */
static bool has_one_class(Translator *t, const Shape *shape) {
    if (shape->metatable_count != 1 || shape->flags & SHAPE_FROM_PLAIN) return false;
    Slice name = known_class_name(t, shape->metatables[0]);
    return name.bytes && name.size <= INLINE_CLASS_LIMIT;
}

/* Gives the table the shape's class, and moves on to the list or map within the encoding. */
static void decode_class(Translator *t, const Shape *shape, Ref table, Ref *kind, Ref *bytes) {
    Ir *ir = t->ir;
    Slice text = known_class_name(t, shape->metatables[0]);
    Value name = value_string(text.bytes, text.size);
    size_t size = value_encoded_size(name);
    char *encoded = pass_alloc(t, size);
    value_write(encoded, name);
    guard(t, ir_with(ir, IR_EQ, *kind, VALUE_OBJECT));
    guard(t, matches_literal(ir, *bytes, (Slice){encoded, size}));
    ir_store_as(ir, ACCESS_U32, table, offsetof(Table, metatable), ir_int(ir, shape->metatables[0]->anchor));
    *kind = byte_at(ir, advanced(ir, *bytes, (int64_t)size));
    *bytes = advanced(ir, *bytes, (int64_t)size + 5);
}

static bool decodes_in_line(Translator *t, Shape *shape) {
    bool is_list = (shape->flags & ORIGINS) == SHAPE_FROM_LIST;
    if (!is_list && (shape->flags & ORIGINS) != SHAPE_FROM_MAP) return false;
    if (shape->metatable_count || !shape_is(shape, SHAPE_ARRAY))
        return (!shape->metatable_count || (has_one_class(t, shape) && !shape_is(shape, SHAPE_ARRAY))) &&
               regular_field_count(shape, is_list) > 0 && encoded_keys(t, shape).size <= INLINE_KEYS_LIMIT;
    return is_list && regular_field_count(shape, true) == 0 && !shape_is(shape, SHAPE_LASTING) &&
           (!shape_uses_contents(shape) ||
            (shape->length > 0 && is_simple(shape->item) && !(shape->item.kinds & MAY_TABLE)));
}

static void decode_items(Translator *t, Shape *shape, Ref table, Ref bytes) {
    Ir *ir = t->ir;
    Ref length = ir_int(ir, shape->length), items = ir_slot(ir, (size_t)shape->length * sizeof(Value));
    guard(t, ir_binary(ir, IR_EQ, u32_at(ir, bytes, 0), length));
    Ref at = advanced(ir, bytes, 4);
    for (int i = 0; i < shape->length; i++)
        operand_store(t, items, (size_t)i * sizeof(Value), read_item(t, shape->item, &at, true, 0));
    ir_store(ir, table, offsetof(Table, items), items);
    ir_store_as(ir, ACCESS_U32, table, offsetof(Table, count), length);
    ir_store_as(ir, ACCESS_U32, table, offsetof(Table, capacity), length);
}

static void decode_fields(Translator *t, Shape *shape, Ref table, Ref bytes, int depth) {
    Ir *ir = t->ir;
    bool is_list = shape_is(shape, SHAPE_FROM_LIST);
    Slice keys = encoded_keys(t, shape);
    guard(t, ir_with(ir, IR_EQ, u32_at(ir, bytes, 0), regular_field_count(shape, is_list)));
    if (!is_list) {
        guard(t, ir_with(ir, IR_EQ, u32_at(ir, bytes, 4), (int64_t)keys.size));
        guard(t, matches_literal(ir, advanced(ir, bytes, 8), keys));
    }
    Ref at = advanced(ir, bytes, is_list ? 4 : 8 + (int64_t)keys.size);
    const ShapeField *last = NULL;
    for (const ShapeField *field = shape->fields; field; field = field->next)
        if (field->slot != NO_SLOT && !is_absent(field)) last = field;
    for (const ShapeField *field = shape->fields; last && field != last->next; field = field->next) {
        if (is_absent(field)) continue;
        Operand value = read_item(t, field->type, &at, field->slot != NO_SLOT, depth);
        if (field->slot == NO_SLOT) continue;
        operand_store(t, table, field_offset(field),
                      shape_is(shape, SHAPE_LASTING) ? operand_kept(t, value) : value);
    }
}

static Operand decode_at_depth(Translator *t, Shape *shape, Ref kind, Ref size, Ref bytes, int depth) {
    Ir *ir = t->ir;
    shape = shape_find(shape);
    shape_mark(t, shape, SHAPE_DECODED);
    Ref frame = t->unit.frame, table = table_slot(t, shape);
    Ref head = ir_binary(ir, IR_OR, ir_with(ir, IR_SHL, size, 32), kind);
    if (table && depth < INLINE_DEPTH_LIMIT && decodes_in_line(t, shape)) {
        table_initialise(t, shape, table);
        if (shape_keeps_origin(shape)) {
            ir_store(ir, table, shape_size(shape) - sizeof(Value), head);
            ir_store(ir, table, shape_size(shape) - sizeof(Value) + offsetof(Value, bytes), bytes);
        }
        if (shape->metatable_count) decode_class(t, shape, table, &kind, &bytes);
        guard(t, ir_with(ir, IR_EQ, kind, shape_is(shape, SHAPE_FROM_LIST) ? VALUE_LIST : VALUE_MAP));
        if (!shape_is(shape, SHAPE_ARRAY))
            decode_fields(t, shape, table, bytes, depth);
        else if (shape_uses_contents(shape))
            decode_items(t, shape, table, bytes);
    } else if (table) {
        guard(t, IR_CALL_C(ir, IR_BOOL, EFFECT_ANY, table_decode_into, frame, table,
                           layout_parameter(t, shape), head, bytes));
    } else {
        table = IR_CALL_C(ir, IR_POINTER, EFFECT_ANY, table_decode, frame, layout_parameter(t, shape), head,
                          bytes);
        guard(t, ir_with(ir, IR_NE, table, 0));
    }
    return table_operand(t, shape, table);
}

Ref is_encoded_table(Translator *t, Ref kind) {
    return ir_with(t->ir, IR_BELOW, ir_with(t->ir, IR_SUB, kind, VALUE_LIST), VALUE_KINDS - VALUE_LIST);
}

Operand decode_table(Translator *t, Shape *shape, Ref kind, Ref size, Ref bytes) {
    return decode_at_depth(t, shape, kind, size, bytes, 0);
}

/* An encoded table is taken for a string, but for its kind. */
static Operand encoded_operand(Translator *t, Ref head, Ref bytes) {
    Operand encoded = operand_string(t, bytes, ir_with(t->ir, IR_SHR, head, 32));
    encoded.type.kinds |= MAY_NIL;
    encoded.kind = ir_with(t->ir, IR_AND, head, UINT32_MAX);
    return encoded;
}

static Operand encode_by_call(Translator *t, Ref pair) {
    Ref head = ir_word(t->ir, pair, 0);
    guard(t, ir_with(t->ir, IR_NE, head, VALUE_DECLINED));
    return encoded_operand(t, head, ir_word(t->ir, pair, 1));
}

/* Gives the size after it. That comes from a branch and not a select, or else the places of later stores
 * would wait for the number to be worked out, and on some processors so would every load after them. */
static Ref write_number(Translator *t, Operand number, Ref body, Ref size) {
    Ir *ir = t->ir;
    Ref at = ir_offset(ir, body, size), bits = operand_payload(t, number);
    Ref fits = ir_with(ir, IR_BELOW, ir_with(ir, IR_SUB, bits, INT32_MIN), (int64_t)1 << 32);
    Merge after = {0};
    Label is_wide = ir_if(ir, ir_binary(ir, IR_AND, operand_is(t, number, MAY_INTEGER), fits), HINT_NONE);
    ir_store_as(ir, ACCESS_U8, at, 0, ir_int(ir, TAG_INT32));
    ir_store_as(ir, ACCESS_U32, at, 1, bits);
    merge_add_one(t, &after, operand_integer(t, ir_with(ir, IR_ADD, size, 5)));
    ir_resume(ir, is_wide);
    ir_store_as(ir, ACCESS_U8, at, 0, number.kind);
    ir_store(ir, at, 1, number.bits);
    merge_add_one(t, &after, operand_integer(t, ir_with(ir, IR_ADD, size, 9)));
    return merge_finish_one(t, &after).bits;
}

/* A list, or with keys a map. */
static Operand encode_numbers(Translator *t, Operands items, Slice keys) {
    Ir *ir = t->ir;
    size_t header = keys.size ? 8 + keys.size : 4;
    Ref body = allocate_in_line(t, frame_texts(t), header + 9 * (size_t)items.count, NULL);
    ir_store_as(ir, ACCESS_U32, body, 0, ir_int(ir, items.count));
    if (keys.size) ir_store_as(ir, ACCESS_U32, body, 4, ir_int(ir, (int64_t)keys.size));
    for (size_t at = 0; at < keys.size; at += 8) {
        int64_t word = 0;
        memcpy(&word, keys.bytes + at, size_min(8, keys.size - at));
        ir_store(ir, body, 8 + at, ir_int(ir, word));
    }
    Ref size = ir_int(ir, (int64_t)header);
    for (int i = 0; i < items.count && !ir_is_dead(ir); i++)
        size = write_number(t, items.items[i], body, size);
    Ref head = ir_with(ir, IR_OR, ir_with(ir, IR_SHL, size, 32), keys.size ? VALUE_MAP : VALUE_LIST);
    return encoded_operand(t, head, body);
}

static Operand encode_at_depth(Translator *t, Operand table, int depth);

static Operand encode_items(Translator *t, Shape *shape, Operands items, bool is_list, int depth) {
    Ir *ir = t->ir;
    Kinds kinds = 0;
    for (Operand *item = items.items; item < items.items + items.count; item++) {
        *item = operand_narrow(t, *item, ~(Kinds)MAY_NIL);
        kinds |= item->type.kinds;
        if (item->type.kinds == MAY_TABLE) *item = encode_at_depth(t, *item, depth + 1);
    }
    Slice keys = is_list ? (Slice){0} : encoded_keys(t, shape);
    if (!(kinds & ~MAY_NUMBER) && keys.size <= INLINE_KEYS_LIMIT) return encode_numbers(t, items, keys);
    Ref values = operands_spill(t, items), arena = frame_texts(t);
    if (is_list)
        return encode_by_call(
            t, IR_CALL_C(ir, IR_PAIR, EFFECT_ANY, encode_flat_list, arena, values, ir_int(ir, items.count)));
    return encode_by_call(
        t, IR_CALL_C(ir, IR_PAIR, EFFECT_ANY, encode_flat_record, arena, values, layout_parameter(t, shape)));
}

static Operand encode_natively(Translator *t, Ref table) {
    return encode_by_call(t, IR_CALL_C(t->ir, IR_PAIR, EFFECT_ANY, table_encode, frame_texts(t), table));
}

static Operand encode_fields(Translator *t, Shape *shape, Ref table, int count, bool is_list, int depth) {
    Ir *ir = t->ir;
    Operands items = operands_new(t, count);
    Ref is_full = ir_bool(ir, true);
    int next = 0;
    for (const ShapeField *field = shape->fields; field && next < count; field = field->next) {
        if (is_absent(field)) continue;
        Operand item = operand_load(t, field->type, table, field->slot == NO_SLOT ? 0 : field_offset(field));
        is_full = ir_binary(ir, IR_AND, is_full, operand_is(t, item, ~(Kinds)MAY_NIL));
        items.items[next++] = item;
    }
    Merge merge = {0};
    Label has_gaps = ir_if(ir, is_full, HINT_LIKELY);
    merge_add_one(t, &merge, encode_items(t, shape, items, is_list, depth));
    ir_resume(ir, has_gaps);
    merge_add_one(t, &merge, encode_natively(t, table_copy(t, shape, table, 0)));
    return merge_finish_one(t, &merge);
}

static Operand encode_at_depth(Translator *t, Operand table, int depth) {
    Ir *ir = t->ir;
    if (ir_is_dead(ir)) return operand_nil(t);
    Shape *shape = type_shape(t, table.type);
    if (shape_keeps_origin(shape) && !shape_is(shape, SHAPE_BUILT)) {
        size_t origin = shape_size(shape) - sizeof(Value);
        Ref head = ir_load(ir, IR_INT, table.bits, origin);
        return encoded_operand(t, head, ir_load(ir, IR_POINTER, table.bits, origin + offsetof(Value, bytes)));
    }
    bool is_plain = !shape_keeps_origin(shape) && !shape_is(shape, SHAPE_ARRAY) && !shape->metatable_count &&
                    depth < INLINE_DEPTH_LIMIT;
    for (int is_list = 0; is_list < 2 && is_plain; is_list++) {
        int count = count_fields(shape, is_list, is_flat);
        if (count > 0) return encode_fields(t, shape, table.bits, count, is_list, depth);
    }
    return encode_natively(t, table.bits);
}

void encode_table(Translator *t, Ref pointer, Operand table) {
    type_mark(t, table.type, SHAPE_ENCODED);
    operand_store(t, pointer, 0, encode_at_depth(t, table, 0));
}
