/* Reading and writing tables, without metamethods. */
#include <assert.h>

#include "compiler/translator.h"

static bool constant_key(Translator *t, Operand key, Value *constant) {
    Slice text;
    *constant = value_integer(0);
    if (!operand_text(key, &text)) return operand_constant(t, key, &constant->integer);
    *constant = value_string(text.bytes, text.size);
    return true;
}

static ShapeField *used_field(Translator *t, Shape *shape, Operand key) {
    Value constant;
    ShapeField *field = constant_key(t, key, &constant) ? shape_field(t, shape, constant) : NULL;
    if (field) translator_learn(t, &field->is_used);
    return field;
}

size_t field_offset(const ShapeField *field) {
    return offsetof(Table, fields) + (size_t)field->slot * sizeof(Value);
}

/* Readies a shape for a key that is not a field's. A table as a key needs its address. */
static Shape *admit_key(Translator *t, Shape *shape, Operand key) {
    if (operand_may(key, MAY_TABLE)) type_shape(t, key.type);
    bool is_position = operand_must(key, MAY_INTEGER | MAY_NIL);
    shape_mark(t, shape, SHAPE_USES_CONTENTS | (is_position ? SHAPE_ARRAY : SHAPE_DICTIONARY));
    return shape_find(shape);
}

static Ref item_count(Translator *t, Operand table) {
    int length = ir_is_dead(t->ir) ? 0 : type_shape(t, table.type)->length;
    t->ir->wants_unrolling |= length > 0;
    if (length > 0) return ir_int(t->ir, length);
    return ir_load_as(t->ir, IR_INT, ACCESS_U32, table.bits, offsetof(Table, count));
}

static Ref item_address(Translator *t, Operand table, Ref index) {
    return record_address(t, ir_load(t->ir, IR_POINTER, table.bits, offsetof(Table, items)), index);
}

/* The position from 0 of an integer key. No table has that of any other key. */
static Ref index_of(Translator *t, Operand key) {
    Ir *ir = t->ir;
    if (!operand_may(key, MAY_INTEGER)) return ir_int(ir, INT64_MIN);
    Ref index = ir_with(ir, IR_SUB, operand_narrow(t, key, MAY_INTEGER).bits, 1);
    return ir_select(ir, operand_is(t, key, MAY_INTEGER), index, ir_int(ir, INT64_MIN));
}

/* LLVM makes one call of two with the same key, as in `t[k] = t[k] + 1`. */
static Ref find_place(Translator *t, Operand table, Operand key) {
    if (key.type.kinds == MAY_STRING)
        return IR_CALL_C(t->ir, IR_POINTER, EFFECT_READS,
                         key.bits == t->matched ? table_place_of_word : table_place_of_text, table.bits,
                         key.bits, key.size);
    return IR_CALL_C(t->ir, IR_POINTER, EFFECT_READS, table_place, table.bits, operand_head(t, key),
                     operand_payload(t, key));
}

/* A list that is indexed from 0 keeps that one item in a field.  */
static ShapeField *zero_field(Translator *t, Shape *shape, Operand key, bool is_written) {
    if (!operand_may(key, MAY_INTEGER)) return NULL;
    ShapeField *field = shape->fields;
    if (is_written && ir_may_count_from(t->ir, key.bits, 0)) field = shape_field(t, shape, value_integer(0));
    if (!field || field->key.kind != VALUE_INTEGER || field->key.integer != 0) return NULL;
    translator_learn(t, &field->is_used);
    return field;
}

static Label if_zero(Translator *t, Operand key) {
    return ir_if(t->ir, ir_with(t->ir, IR_EQ, index_of(t, key), -1), HINT_UNLIKELY);
}

static Operand get_field(Translator *t, Operand table, const ShapeField *field) {
    /* Without a slot it is always nil, or else this is not the last pass. */
    return operand_load(t, field->type, table.bits, field->slot == NO_SLOT ? 0 : field_offset(field));
}

static Operand get_content(Translator *t, Shape *shape, Operand table, Operand key) {
    Ir *ir = t->ir;
    shape = admit_key(t, shape, key);
    Type item = shape->item;
    const ShapeField *zero = zero_field(t, shape, key, false);
    if (!zero && !(item.kinds & ~(Kinds)MAY_NIL)) return operand_nil(t);
    if (shape_is(shape, SHAPE_LARGE)) lookahead_offer(t, table, key);
    Merge merge = {0};
    if (operand_may(key, MAY_INTEGER) && (shape->key.kinds & MAY_INTEGER)) {
        Ref index = index_of(t, key);
        Label elsewhere = ir_if(ir, ir_binary(ir, IR_BELOW, index, item_count(t, table)), HINT_LIKELY);
        merge_add_one(t, &merge, operand_load(t, item, item_address(t, table, index), 0));
        ir_resume(ir, elsewhere);
    }
    if (zero) {
        Label other = if_zero(t, key);
        merge_add_one(t, &merge, get_field(t, table, zero));
        ir_resume(ir, other);
    }
    Operand found = operand_nil(t);
    if ((shape_is(shape, SHAPE_SPARSE) && shape->length <= 0) || !operand_must(key, MAY_INTEGER | MAY_NIL)) {
        t->looked_up = key.bits;
        item.kinds |= MAY_NIL;
        found = operand_load(t, item, find_place(t, table, key), 0);
    }
    merge_add_one(t, &merge, found);
    return merge_finish_one(t, &merge);
}

bool is_unchanging(const Known *table) {
    return table && !(table->shape && shape_is(table->shape, SHAPE_WRITTEN));
}

Operand raw_get(Translator *t, Operand table, Operand key) {
    if (ir_is_dead(t->ir)) return operand_nil(t);
    Value constant;
    if (is_unchanging(table.type.constant) && constant_key(t, key, &constant))
        return known_field(t, table.type.constant, constant);
    Shape *shape = type_shape(t, table.type);
    const ShapeField *field = used_field(t, shape, key);
    Operand value = field ? get_field(t, table, field) : get_content(t, shape, table, key);
    value.is_kept = shape_is(shape, SHAPE_LASTING);
    return value;
}

Operand operand_kept(Translator *t, Operand operand) {
    if (!operand_may(operand, MAY_STRING) || operand.type.constant || operand.is_kept) return operand;
    Ref pair = IR_CALL_C(t->ir, IR_PAIR, EFFECT_ANY, frame_keep, t->unit.frame, operand_head(t, operand),
                         operand_payload(t, operand));
    return operand_of_value(t, operand.type, pair);
}

static Operand prepare_write(Translator *t, Shape *shape, Operand table, Operand value) {
    if (!table.born) shape_mark(t, shape, SHAPE_WRITTEN);
    if (table.born != t->unit.loop->serial) type_mark(t, value.type, SHAPE_CARRIED);
    return shape_is(shape, SHAPE_LASTING) ? operand_kept(t, value) : value;
}

Operand prepare_item(Translator *t, Operand table, Operand value) {
    if (ir_is_dead(t->ir)) return value;
    Shape *shape = type_shape(t, table.type);
    shape_mark(t, shape, SHAPE_ARRAY | SHAPE_USES_CONTENTS);
    type_widen(t, &shape->item, value.type);
    type_widen(t, &shape->key, type_of(MAY_INTEGER));
    return prepare_write(t, shape, table, value);
}

static void store_logged(Translator *t, Operand table, Ref pointer, size_t offset, Operand value) {
    if (!table.born && shape_is(type_shape(t, table.type), SHAPE_LASTING)) log_write(t, pointer, offset);
    operand_store(t, pointer, offset, value);
}

static void set_field(Translator *t, Operand table, ShapeField *field, Operand value) {
    type_widen(t, &field->type, value.type);
    if (field->slot != NO_SLOT) store_logged(t, table, table.bits, field_offset(field), value);
}

static Ref holds_value(Ir *ir, Ref place) {
    return ir_with(ir, IR_NE, ir_load_as(ir, IR_INT, ACCESS_U32, place, offsetof(Value, kind)), VALUE_NIL);
}

/* Stores a value that is not nil over an item that is not, or after the last one, if that is simple. */
static void try_to_set_item(Translator *t, Operand table, Ref index, Operand value, Merge *done) {
    Ir *ir = t->ir;
    Shape *shape = type_shape(t, table.type);
    Ref count = item_count(t, table), is_simple = operand_is(t, value, ~(Kinds)MAY_NIL);
    Merge elsewhere = {0};
    Label beyond =
        ir_if(ir, ir_binary(ir, IR_AND, is_simple, ir_binary(ir, IR_BELOW, index, count)), HINT_NONE);
    Ref item = item_address(t, table, index);
    Label is_hole = shape->item.kinds & MAY_NIL ? ir_if(ir, holds_value(ir, item), HINT_NONE) : 0;
    store_logged(t, table, item, 0, value);
    merge_add(t, done, (Operands){0});
    ir_resume(ir, is_hole);
    merge_add(t, &elsewhere, (Operands){0});
    ir_resume(ir, beyond);
    Ref is_dense =
        ir_with(ir, IR_EQ, ir_load_as(ir, IR_INT, ACCESS_U32, table.bits, offsetof(Table, strays)), 0);
    if (shape->item.kinds & MAY_NIL) /* its strays may all be holes */
        is_dense =
            ir_binary(ir, IR_OR, is_dense,
                      ir_with(ir, IR_EQ, ir_load(ir, IR_POINTER, table.bits, offsetof(Table, hash)), 0));
    Ref capacity = ir_load_as(ir, IR_INT, ACCESS_U32, table.bits, offsetof(Table, capacity));
    Ref fits =
        ir_binary(ir, IR_AND, ir_binary(ir, IR_EQ, index, count), ir_binary(ir, IR_BELOW, count, capacity));
    Label hard =
        ir_if(ir, ir_binary(ir, IR_AND, ir_binary(ir, IR_AND, is_simple, is_dense), fits), HINT_LIKELY);
    if (!table.born && shape_is(shape, SHAPE_LASTING)) log_write(t, table.bits, offsetof(Table, items));
    operand_store(t, item_address(t, table, index), 0, value);
    ir_store_as(ir, ACCESS_U32, table.bits, offsetof(Table, count), ir_with(ir, IR_ADD, count, 1));
    merge_add(t, done, (Operands){0});
    ir_resume(ir, hard);
    merge_add(t, &elsewhere, (Operands){0});
    merge_finish(t, &elsewhere);
}

/* Stores a value that is not nil over one that is not. */
static void try_to_overwrite(Translator *t, Operand table, Operand key, Operand value, Merge *done) {
    Ir *ir = t->ir;
    Ref place = find_place(t, table, key);
    Ref is_present = holds_value(ir, place);
    Label hard =
        ir_if(ir, ir_binary(ir, IR_AND, is_present, operand_is(t, value, ~(Kinds)MAY_NIL)), HINT_LIKELY);
    store_logged(t, table, place, 0, value);
    merge_add(t, done, (Operands){0});
    ir_resume(ir, hard);
}

static void assign_content(Translator *t, Operand table, Operand key, Operand value) {
    if (ir_is_dead(t->ir)) return;
    Merge done = {0};
    if (operand_may(key, MAY_INTEGER))
        try_to_set_item(t, table, index_of(t, key), value, &done);
    else if (t->looked_up == key.bits)
        try_to_overwrite(t, table, key, value, &done);
    ShapeField *zero = zero_field(t, type_shape(t, table.type), key, true);
    if (zero) {
        Label other = if_zero(t, key);
        set_field(t, table, zero, value);
        merge_add(t, &done, (Operands){0});
        ir_resume(t->ir, other);
    }
    guard(t,
          IR_CALL_C(t->ir, IR_BOOL, EFFECT_ANY, table_assign, t->unit.frame, table.bits, operand_head(t, key),
                    operand_payload(t, key), operand_head(t, value), operand_payload(t, value)));
    merge_add(t, &done, (Operands){0});
    merge_finish(t, &done);
}

/* In a list whose length has always been the same, a write is taken to keep that, unless it plainly does not.
 */
static bool overwrite_item(Translator *t, Shape *shape, Operand table, Operand key, Operand value) {
    Ir *ir = t->ir;
    if (shape->length <= 0) return false;
    Ref index = index_of(t, key), is_within = ir_with(ir, IR_BELOW, index, shape->length);
    int64_t truth = true;
    bool is_certain = ir_is_constant(ir, is_within, &truth);
    bool may_guess = is_certain || (!shape_is(shape, SHAPE_CAPTURED) && t->request->job != JOB_PARTITION);
    if (!truth || !may_guess || key.type.kinds != MAY_INTEGER || operand_may(value, MAY_NIL)) {
        shape_admit_length(t, shape, LENGTH_VARIES);
        return false;
    }
    t->program->guesses_lengths |= !is_certain;
    type_widen(t, &shape->item, value.type);
    guard(t, is_within);
    store_logged(t, table, item_address(t, table, index), 0, value);
    return true;
}

/* In `for i = 1, n do list[i] = ... end`, with a list on the stack that has room. No C function then sees it.
 */
static bool fill_item(Translator *t, Shape *shape, Operand table, Operand key, Operand value) {
    Ir *ir = t->ir;
    if (!t->filled_key || key.bits != t->filled_key || !table.born || table.born == t->unit.loop->serial ||
        ir_at(ir, table.bits)->op != IR_SLOT || operand_may(value, MAY_NIL) ||
        shape_is(shape, SHAPE_SPARSE | SHAPE_LASTING) || (shape->item.kinds & MAY_NIL))
        return false;
    Ref index = index_of(t, key), count = item_count(t, table);
    int64_t has_room = false;
    if (!ir_is_constant(ir, ir_with(ir, IR_BELOW, index, STACK_ITEMS), &has_room) || !has_room) return false;
    guard(t, ir_binary(ir, IR_LE, index, count));
    operand_store(t, item_address(t, table, index), 0, prepare_item(t, table, value));
    ir_store_as(ir, ACCESS_U32, table.bits, offsetof(Table, count),
                ir_select(ir, ir_binary(ir, IR_EQ, index, count), key.bits, count));
    return true;
}

/* A hint: the key looks like that of a list that is filled in order. */
static bool is_orderly(const Ir *ir, Ref key) {
    const IrInstruction *source = ir_at(ir, key);
    int64_t term;
    if (source->op == IR_ADD && ir_is_constant(ir, source->b, &term) && term == 1) {
        source = ir_at(ir, source->a);
        return source->op == IR_PHI || (source->op == IR_LOAD && source->mode == ACCESS_U32);
    }
    return source->op == IR_CONSTANT || ir_may_count_from(ir, key, 0) || ir_may_count_from(ir, key, 1);
}

/* Constructors often end with `self.__index = self`, which changes the class only the first time. That time
 * is left to the interpreter. */
static bool sets_index_of_class(Translator *t, Operand table, Operand key, Operand value) {
    Slice name;
    if (!is_unchanging(table.type.constant) || value.type.kinds != MAY_TABLE || !value.type.constant ||
        !operand_text(key, &name) || !slice_equal(name, slice_of("__index")))
        return false;
    if (raw_get(t, table, key).type.constant == value.type.constant) return true;
    if (t->request->job == JOB_PARTITION) return false;
    t->program->awaits_class = true;
    decline(t);
    return true;
}

void raw_set(Translator *t, Operand table, Operand key, Operand value) {
    key = operand_expect(t, key, ~(Kinds)MAY_NIL);
    if (ir_is_dead(t->ir) || sets_index_of_class(t, table, key, value)) return;
    Shape *shape = type_shape(t, table.type);
    ShapeField *field = used_field(t, shape, key);
    value = prepare_write(t, shape, table, value);
    if (field) {
        set_field(t, table, field, value);
        return;
    }
    shape = admit_key(t, shape, key);
    if (table.born != t->unit.loop->serial) type_mark(t, key.type, SHAPE_CARRIED);
    if (overwrite_item(t, shape, table, key, value) || fill_item(t, shape, table, key, value)) return;
    if (operand_may(key, MAY_NUMBER)) shape_mark(t, shape, SHAPE_SPARSE);
    if (operand_may(key, MAY_INTEGER) && !is_orderly(t->ir, key.bits))
        type_widen(t, &shape->item, type_of(MAY_NIL));
    type_widen(t, &shape->key,
               type_join(t, key.type, type_of(operand_may(key, MAY_FLOAT) ? MAY_INTEGER : 0)));
    type_widen(t, &shape->item, value.type);
    if (!sum_store(t, table, key, value)) assign_content(t, table, key, value);
}

static bool assign_many(Frame *frame, Table *table, int64_t first, const Value *values, int64_t count) {
    if (!table_reserve(frame, table, (size_t)(first - 1 + count))) return false;
    for (int64_t i = 0; i < count; i++)
        if (!table_assign(frame, table, value_integer(first + i), values[i])) return false;
    return true;
}

void raw_set_list(Translator *t, Operand table, int64_t first, Operands items) {
    Ir *ir = t->ir;
    if (ir_is_dead(ir)) return;
    Shape *shape = type_shape(t, table.type);
    if (first - 1 + items.count <= TUPLE_LIMIT && !shape_is(shape, SHAPE_ARRAY)) {
        for (int i = 0; i < items.count; i++)
            raw_set(t, table, operand_literal(t, value_integer(first + i)), items.items[i]);
        return;
    }
    Operands stored = operands_new(t, items.count);
    for (int i = 0; i < items.count; i++) {
        if (operand_may(items.items[i], MAY_NIL)) shape_mark(t, shape, SHAPE_SPARSE);
        stored.items[i] = prepare_item(t, table, items.items[i]);
    }
    guard(t, IR_CALL_C(ir, IR_BOOL, EFFECT_ANY, assign_many, t->unit.frame, table.bits, ir_int(ir, first),
                       operands_spill(t, stored), items.actual ? items.actual : ir_int(ir, items.count)));
}

Ref raw_length(Translator *t, Operand table) {
    Ir *ir = t->ir;
    if (ir_is_dead(ir)) return ir_int(ir, 0);
    Shape *shape = type_shape(t, table.type);
    shape_mark(t, shape, SHAPE_ARRAY | SHAPE_USES_CONTENTS);
    if (shape_is(shape, SHAPE_SPARSE) || (shape->item.kinds & MAY_NIL))
        guard(t,
              ir_with(ir, IR_EQ, ir_load_as(ir, IR_INT, ACCESS_U32, table.bits, offsetof(Table, strays)), 0));
    return item_count(t, table);
}

Operand expect_list(Translator *t, Operand list) {
    list = operand_expect(t, list, MAY_TABLE);
    if (has_metamethod(t, list, "__len") || has_metamethod(t, list, "__newindex"))
        refuse(t, "uses a table with __len or __newindex as a list");
    return list;
}

Ref list_items(Translator *t, Operand list, Ref *count) {
    list = expect_list(t, list);
    *count = raw_length(t, list);
    return ir_load(t->ir, IR_POINTER, list.bits, offsetof(Table, items));
}

Type list_item_type(Translator *t, Operand list) {
    if (ir_is_dead(t->ir)) return type_of(0);
    return type_narrow(type_shape(t, list.type)->item, ~(Kinds)MAY_NIL);
}

void list_append(Translator *t, Operand list, Operand value) {
    if (ir_is_dead(t->ir)) return;
    shape_admit_length(t, type_shape(t, list.type), LENGTH_VARIES);
    Ref key = ir_with(t->ir, IR_ADD, raw_length(t, list), 1);
    value = prepare_item(t, list, value);
    assign_content(t, list, operand_integer(t, key), value);
}

/* Goes on with the key, the value and the cursor as operands, if the cursor is at an item that is no hole. */
static void try_next_item(Translator *t, Shape *shape, Operand table, Ref cursor, Merge *found,
                          Merge *other) {
    Ir *ir = t->ir;
    Label is_past = ir_if(ir, ir_binary(ir, IR_BELOW, cursor, item_count(t, table)), HINT_LIKELY);
    Operand item = operand_load(t, shape->item, item_address(t, table, cursor), 0);
    Label is_hole = ir_if(ir, operand_is(t, item, ~(Kinds)MAY_NIL), HINT_LIKELY);
    Operand key = operand_integer(t, ir_with(ir, IR_ADD, cursor, 1));
    merge_add(t, found, OPERANDS(t, key, operand_narrow(t, item, ~(Kinds)MAY_NIL), key));
    ir_resume(ir, is_hole);
    merge_add(t, other, (Operands){0});
    ir_resume(ir, is_past);
    merge_add(t, other, (Operands){0});
    merge_finish(t, other);
}

/* Gives the open block in which there are no more. */
static Label call_for_next(Translator *t, Shape *shape, Operand table, Ref cursor, Merge *found) {
    Ir *ir = t->ir;
    Ref place = ir_slot(ir, sizeof(size_t)), entry = ir_slot(ir, sizeof(Entry));
    ir_store(ir, place, 0, cursor);
    Ref status = IR_CALL_C(ir, IR_INT, EFFECT_ANY, table_traverse, t->unit.frame, table.bits, place, entry);
    guard(t, ir_with(ir, IR_NE, status, -1));
    Label done = ir_if(ir, ir_with(ir, IR_NE, status, 0), HINT_NONE);
    Operand key = operand_load(t, shape->key, entry, offsetof(Entry, key));
    Operand value = operand_load(t, list_item_type(t, table), entry, offsetof(Entry, value));
    merge_add(t, found, OPERANDS(t, key, value, operand_integer(t, ir_load(ir, IR_INT, place, 0))));
    return done;
}

Label raw_next(Translator *t, Operand table, Ref *cursor, Operands *results) {
    *results = (Operands){0};
    if (ir_is_dead(t->ir)) return 0;
    Shape *shape = type_shape(t, table.type);
    shape_mark(t, shape, SHAPE_DICTIONARY | SHAPE_USES_CONTENTS);
    Merge found = {0};
    bool has_items = shape->key.kinds == MAY_INTEGER;
    if (has_items) try_next_item(t, shape, table, *cursor, &found, &(Merge){0});
    bool is_list = has_items && !shape_is(shape, SHAPE_SPARSE) && !(shape->item.kinds & MAY_NIL);
    Label done = is_list ? ir_suspend(t->ir) : call_for_next(t, shape, table, *cursor, &found);
    Operands next = merge_finish(t, &found);
    if (ir_is_dead(t->ir)) return done;
    *cursor = next.items[2].bits;
    *results = (Operands){next.items, 2, 0};
    return done;
}
