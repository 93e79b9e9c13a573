/* Making tables, on the stack or in an arena. */
#include "compiler/translator.h"

Ref layout_parameter(Translator *t, Shape *shape) {
    return parameter(t, IR_POINTER, (uintptr_t)shape_layout(t, shape));
}

Operand table_operand(Translator *t, Shape *shape, Ref address) {
    return (Operand){
        .type = {.kinds = MAY_TABLE, .shape = shape}, .kind = ir_int(t->ir, KIND_TABLE), .bits = address};
}

Ref table_slot(Translator *t, Shape *shape) {
    /* A combiner copies its new state's own table to a place that lasts. */
    bool is_state = t->state_shape && shape_find(shape) == shape_find(t->state_shape);
    if (!t->unit.record_loop || (shape_is(shape, SHAPE_LASTING) && !is_state)) return 0;
    if (t->unit.loop != t->unit.record_loop && shape_is(shape, SHAPE_CARRIED)) return 0;
    return ir_slot(t->ir, shape_size(shape));
}

static Ref expect_pointer(Translator *t, Ref pointer) {
    guard(t, ir_with(t->ir, IR_NE, pointer, 0));
    return pointer;
}

void table_initialise(Translator *t, Shape *shape, Ref table) {
    Ir *ir = t->ir;
    Ref zero = ir_int(ir, 0);
    for (size_t offset = 0; offset < shape_size(shape); offset += 8)
        if (offset < sizeof(Table) || offset % sizeof(Value) == 0)
            ir_store(ir, table, offset,
                     offset == offsetof(Table, layout) ? layout_parameter(t, shape) : zero);
}

Ref table_copy(Translator *t, Shape *shape, Ref table, Ref into) {
    size_t first =
        into && !shape_is(shape, SHAPE_ARRAY) && !shape->metatable_count ? offsetof(Table, fields) : 0;
    if (!into) into = ir_slot(t->ir, shape_size(shape));
    for (size_t offset = first; offset < shape_size(shape); offset += 8)
        ir_store(t->ir, into, offset, ir_load(t->ir, IR_INT, table, offset));
    return into;
}

Ref allocate_in_line(Translator *t, Ref arena, size_t size, Shape *shape) {
    Ir *ir = t->ir;
    Ref rounded = ir_int(ir, (int64_t)(size + 7) & ~7);
    Ref next = ir_load(ir, IR_POINTER, arena, offsetof(Arena, next)), after = ir_offset(ir, next, rounded);
    Merge merge = {0};
    Label is_full =
        ir_if(ir, ir_binary(ir, IR_BELOW, after, ir_load(ir, IR_POINTER, arena, offsetof(Arena, end))),
              HINT_LIKELY);
    ir_store(ir, arena, offsetof(Arena, next), after);
    merge_add_one(t, &merge, operand_string(t, next, rounded));
    ir_resume(ir, is_full);
    next = shape ? IR_CALL_C(ir, IR_POINTER, EFFECT_ANY, frame_alloc, t->unit.frame,
                             ir_bool(ir, shape_is(shape, SHAPE_LASTING)), rounded)
                 : IR_CALL_C(ir, IR_POINTER, EFFECT_ANY, arena_alloc_in_new_chunk, arena, rounded);
    merge_add_one(t, &merge, operand_string(t, expect_pointer(t, next), rounded));
    return merge_finish_one(t, &merge).bits;
}

static Ref allocate(Translator *t, Shape *shape) {
    Ir *ir = t->ir;
    Ref frame = t->unit.frame, table = table_slot(t, shape);
    if (!table && shape_is(shape, SHAPE_ARRAY))
        return expect_pointer(
            t, IR_CALL_C(ir, IR_POINTER, EFFECT_ANY, table_new, frame, layout_parameter(t, shape)));
    size_t arena = shape_is(shape, SHAPE_LASTING) ? offsetof(Frame, lasting) : offsetof(Frame, scratch);
    if (!table)
        table =
            allocate_in_line(t, ir_offset(ir, frame, ir_int(ir, (int64_t)arena)), shape_size(shape), shape);
    table_initialise(t, shape, table);
    if (shape_is(shape, SHAPE_ARRAY) && !shape_is(shape, SHAPE_LASTING)) {
        ir_store(ir, table, offsetof(Table, items), ir_slot(ir, STACK_ITEMS * sizeof(Value)));
        ir_store_as(ir, ACCESS_U32, table, offsetof(Table, capacity), ir_int(ir, STACK_ITEMS));
    }
    return table;
}

Operand table_begin(Translator *t, int tag, const Value *keys, int key_count) {
    if (ir_is_dead(t->ir)) return operand_nil(t);
    Shape **shape = fact_here(t, FACT_TABLE, tag << 9 | key_count, sizeof(Shape *));
    if (!*shape) {
        *shape = shape_new(t);
        for (int i = 0; i < key_count; i++) shape_field(t, *shape, keys[i]);
        shape_mark(t, *shape, SHAPE_POPULATED | SHAPE_BUILT);
        shape_admit_length(t, *shape, LENGTH_VARIES);
    }
    Operand table = table_operand(t, *shape, allocate(t, *shape));
    table.born = t->unit.loop->serial;
    return table;
}

Operand tuple_of(Translator *t, int tag, Operands items) {
    Value *keys = pass_alloc(t, (size_t)items.count * sizeof *keys);
    for (int i = 0; i < items.count; i++) keys[i] = value_integer(i + 1);
    Operand table = table_begin(t, tag, keys, items.count);
    for (int i = 0; i < items.count; i++) raw_set(t, table, operand_literal(t, keys[i]), items.items[i]);
    return table;
}

Operand table_of(Translator *t, int tag, Operands items) {
    if (items.count <= TUPLE_LIMIT) return tuple_of(t, tag, items);
    Operand list = list_new(t, tag);
    raw_set_list(t, list, 1, items);
    return list;
}

Operand list_new(Translator *t, int tag) {
    Operand list = table_begin(t, tag, NULL, 0);
    if (!ir_is_dead(t->ir)) shape_mark(t, list.type.shape, SHAPE_ARRAY | SHAPE_USES_CONTENTS);
    return list;
}
