/* Lua's table library, and sparkl.sort. */
#include "compiler/translator.h"
#include "record/order.h"
#include "worker/sort.h"

#define UNPACK_LIMIT 12 /* items, when neither the caller nor the list's shape says how many */
#define RANGE_LIMIT ((int64_t)1 << 31)

static Operand list_at(Translator *t, Operands arguments, int index) {
    return expect_list(t, operands_at(t, arguments, index));
}

/* Whether `position` is from 1 to `count`. */
static Ref is_position(Ir *ir, Ref position, Ref count) {
    return ir_binary(ir, IR_BELOW, ir_with(ir, IR_SUB, position, 1), count);
}

/* Notes that items are to be moved around. */
static void rearrange(Translator *t, Operand list) {
    if (!ir_is_dead(t->ir) && !list.born) shape_mark(t, type_shape(t, list.type), SHAPE_WRITTEN);
}

static void resize(Translator *t, Operand list) {
    rearrange(t, list);
    if (!ir_is_dead(t->ir)) shape_admit_length(t, type_shape(t, list.type), LENGTH_VARIES);
}

static Operands lower_insert(Translator *t, Operands arguments) {
    Ir *ir = t->ir;
    Operand list = list_at(t, arguments, 0);
    if (arguments.count == 2) {
        list_append(t, list, arguments.items[1]);
        return (Operands){0};
    }
    if (arguments.count != 3) decline(t);
    resize(t, list);
    Ref position = to_integer(t, operands_at(t, arguments, 1));
    guard(t, is_position(ir, position, ir_with(ir, IR_ADD, raw_length(t, list), 1)));
    Operand value = prepare_item(t, list, operand_expect(t, operands_at(t, arguments, 2), ~(Kinds)MAY_NIL));
    guard(t, IR_CALL_C(ir, IR_BOOL, EFFECT_ANY, table_insert_at, t->unit.frame, list.bits, position,
                       operand_head(t, value), operand_payload(t, value)));
    return (Operands){0};
}

static Operands lower_remove(Translator *t, Operands arguments) {
    Ir *ir = t->ir;
    Operand list = list_at(t, arguments, 0);
    Ref count = raw_length(t, list), position = to_optional_integer(t, operands_at(t, arguments, 1), count);
    resize(t, list);
    Merge merge = {0};
    Label is_outside = ir_if(ir, is_position(ir, position, count), HINT_LIKELY);
    Ref removed = IR_CALL_C(ir, IR_PAIR, EFFECT_ANY, table_remove_at, t->unit.frame, list.bits, position);
    merge_add_one(t, &merge, operand_of_value(t, list_item_type(t, list), removed));
    ir_resume(ir, is_outside);
    guard(t, ir_with(ir, IR_BELOW, ir_binary(ir, IR_SUB, position, count), 2));
    merge_add_one(t, &merge, operand_expect(t, index_get(t, list, operand_integer(t, position)), MAY_NIL));
    return merge_finish(t, &merge);
}

static Operands lower_concat(Translator *t, Operands arguments) {
    Ir *ir = t->ir;
    Ref count, items = list_items(t, operands_at(t, arguments, 0), &count);
    Operand separator = operands_at(t, arguments, 1);
    separator =
        to_string(t, operand_must(separator, MAY_NIL) ? operand_literal(t, value_text("")) : separator);
    Ref first = to_optional_integer(t, operands_at(t, arguments, 2), ir_int(ir, 1));
    Ref last = to_optional_integer(t, operands_at(t, arguments, 3), count);
    guard(t, ir_binary(ir, IR_AND, ir_binary(ir, IR_LT, ir_int(ir, 0), first),
                       ir_binary(ir, IR_LE, last, count)));
    Ref skipped = ir_with(ir, IR_SUB, first, 1);
    Ref taken =
        ir_select(ir, ir_binary(ir, IR_LT, last, first), ir_int(ir, 0), ir_binary(ir, IR_SUB, last, skipped));
    return OPERANDS(t, operand_of_slice(t, IR_CALL_C(ir, IR_PAIR, EFFECT_ANY, text_join, frame_texts(t),
                                                     record_address(t, items, skipped), taken, separator.bits,
                                                     separator.size)));
}

/* The number of items of a list that keeps them in fields, each with its own type; or 0. */
static int tuple_width(Translator *t, Operand list) {
    Shape *shape = type_shape(t, list.type);
    int width = 0;
    for (const ShapeField *field = shape->fields; field && field->key.kind == VALUE_INTEGER;
         field = field->next)
        if (field->key.integer != ++width || (field->type.kinds & MAY_NIL)) return 0;
    if (width) shape_mark(t, shape, SHAPE_COUNTED);
    return width;
}

static Operands unpack_some(Translator *t, Operand list, Ref first, Ref count, int most) {
    Ir *ir = t->ir;
    Operands items = operands_new(t, most);
    for (int i = 0; i < most; i++) {
        Merge merge = {0};
        Label is_past = ir_if(ir, ir_binary(ir, IR_LT, ir_int(ir, i), count), HINT_NONE);
        merge_add_one(t, &merge, index_get(t, list, operand_integer(t, ir_with(ir, IR_ADD, first, i))));
        ir_resume(ir, is_past);
        merge_add_one(t, &merge, operand_nil(t));
        items.items[i] = merge_finish_one(t, &merge);
    }
    return items;
}

static Ref expect_modest(Translator *t, Ref integer) {
    guard(t, ir_with(t->ir, IR_BELOW, ir_with(t->ir, IR_ADD, integer, RANGE_LIMIT), 2 * RANGE_LIMIT));
    return integer;
}

static Operands lower_unpack(Translator *t, Operands arguments) {
    const int stack_room = 10000; /* for results that are not wanted */
    Ir *ir = t->ir;
    int wanted = t->wanted.of && t->wanted.of->lower == lower_unpack ? t->wanted.count : -1;
    Operand copy;
    bool is_copied = results_go_to_list(t, lower_unpack, &copy);
    t->wanted.of = NULL;
    Operand list = list_at(t, arguments, 0), end = operands_at(t, arguments, 2);
    Ref first = expect_modest(t, to_optional_integer(t, operands_at(t, arguments, 1), ir_int(ir, 1)));
    if (ir_is_dead(ir)) return (Operands){0};
    int width = operand_must(end, MAY_NIL) ? tuple_width(t, list) : 0;
    Ref length = !operand_may(end, MAY_NIL) ? ir_int(ir, 0) : width ? ir_int(ir, width) : raw_length(t, list);
    Ref last = expect_modest(t, to_optional_integer(t, end, length));
    Ref count = ir_select(ir, ir_binary(ir, IR_LT, last, first), ir_int(ir, 0),
                          ir_with(ir, IR_ADD, ir_binary(ir, IR_SUB, last, first), 1));
    int64_t known;
    if (ir_is_constant(ir, count, &known) && known <= 4 * UNPACK_LIMIT)
        return unpack_some(t, list, first, count, (int)known);
    if (is_copied) return list_results(t, copy, list, first, count, index_get);
    guard(t, ir_with(ir, IR_LE, count, wanted < 0 ? UNPACK_LIMIT : stack_room));
    Operands items = unpack_some(t, list, first, count, wanted < 0 ? UNPACK_LIMIT : wanted);
    if (wanted < 0) items.actual = count;
    return items;
}

static Operands lower_pack(Translator *t, Operands arguments) {
    Operand list = table_of(t, 0, arguments);
    Ref count = arguments.actual ? arguments.actual : ir_int(t->ir, arguments.count);
    raw_set(t, list, operand_literal(t, value_text("n")), operand_integer(t, count));
    return OPERANDS(t, list);
}

static Operands lower_move(Translator *t, Operands arguments) {
    Ir *ir = t->ir;
    Operand from = list_at(t, arguments, 0);
    Operand into = operand_must(operands_at(t, arguments, 4), MAY_NIL) ? from : list_at(t, arguments, 4);
    resize(t, into);
    Ref bounds[3];
    for (int i = 0; i < 3; i++) bounds[i] = expect_modest(t, to_integer(t, operands_at(t, arguments, i + 1)));
    Ref first = bounds[0], last = bounds[1], shift = ir_binary(ir, IR_SUB, bounds[2], first);
    if (has_metamethod(t, from, "__eq") || has_metamethod(t, into, "__eq")) decline(t);
    Ref overlaps =
        ir_binary(ir, IR_AND, ir_binary(ir, IR_LT, first, bounds[2]), ir_binary(ir, IR_LE, bounds[2], last));
    Ref descends = ir_binary(ir, IR_AND, overlaps, is_raw_equal(t, from, into));
    Operand done = operand_literal(t, value_integer(0));
    Loop loop;
    loop_begin(t, &loop, 0, &done, 1);
    Label finished =
        ir_if(ir, ir_binary(ir, IR_LE, done.bits, ir_binary(ir, IR_SUB, last, first)), HINT_NONE);
    Ref position = ir_select(ir, descends, ir_binary(ir, IR_SUB, last, done.bits),
                             ir_binary(ir, IR_ADD, first, done.bits));
    Operand item = index_get(t, from, operand_integer(t, position));
    raw_set(t, into, operand_integer(t, ir_binary(ir, IR_ADD, position, shift)), item);
    done.bits = ir_with(ir, IR_ADD, done.bits, 1);
    loop_repeat(t, &loop, &done, false);
    loop_end(t, &loop);
    ir_resume(ir, finished);
    return OPERANDS(t, into);
}

typedef struct Sorting {
    Frame *frame;
    const Value *keys;
    MachineCode comparator;
    const void *parameters;
    Value function;
    bool declined;
} Sorting;

static bool comparator_says_less(void *data, uint64_t a, uint64_t b) {
    Sorting *sorting = data;
    if (sorting->declined) return false;
    Value values[OUTLINE_VALUES];
    values[0] = sorting->function;
    values[1] = sorting->keys[a];
    values[2] = sorting->keys[b];
    int64_t count = sorting->comparator(sorting->frame, sorting->parameters, values);
    sorting->declined = count < 0;
    return count > 0 && values[0].kind != VALUE_NIL && values[0].kind != VALUE_FALSE;
}

static bool is_nan(Value value) {
    return value.kind == VALUE_FLOAT && value.real != value.real;
}

static bool item_is_less(void *data, uint64_t a, uint64_t b) {
    Sorting *sorting = data;
    Value x = sorting->keys[a], y = sorting->keys[b];
    if (x.kind == VALUE_INTEGER && y.kind == VALUE_INTEGER) return x.integer < y.integer;
    if (x.kind == VALUE_FLOAT && y.kind == VALUE_FLOAT) return x.real < y.real;
    if (value_is_number(x) && value_is_number(y)) return !is_nan(x) && !is_nan(y) && value_compare(x, y) < 0;
    sorting->declined |= x.kind != VALUE_STRING || y.kind != VALUE_STRING;
    return !sorting->declined && value_compare(x, y) < 0;
}

static bool key_is_less(void *data, uint64_t a, uint64_t b) {
    const Sorting *sorting = data;
    return value_compare(sorting->keys[a], sorting->keys[b]) < 0;
}

/* Without keys, the items are their own. */
static bool sort_items(Sorting *sorting, Table *list, SortLess less) {
    size_t count = list->count;
    if (count < 2) return true;
    Value *items = frame_alloc(sorting->frame, false, count * (sizeof(Value) + SORT_ROOM));
    if (!items) return false;
    memcpy(items, list->items, count * sizeof(Value));
    if (!sorting->keys) sorting->keys = items;
    uint64_t *order = (uint64_t *)(items + count);
    sort_positions(order, sorting->comparator ? NULL : sorting->keys, count, less, sorting);
    if (sorting->declined || list->count != count || list->strays ||
        !table_log_items(sorting->frame, list, 0))
        return false;
    for (size_t i = 0; i < count; i++) list->items[i] = items[order[i]];
    return true;
}

static bool sort_plainly(Frame *frame, Table *list) {
    return sort_items(&(Sorting){.frame = frame}, list, item_is_less);
}

static bool sort_with(Frame *frame, Table *list, MachineCode comparator, const void *parameters,
                      Value function) {
    return sort_items(&(Sorting){frame, NULL, comparator, parameters, function, false}, list,
                      comparator_says_less);
}

static bool are_same_items(const Value *a, const Value *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (a[i].kind != b[i].kind || a[i].size != b[i].size ||
            (a[i].kind >= VALUE_INTEGER && a[i].integer != b[i].integer))
            return false;
    return true;
}

static bool sort_by_keys(Frame *frame, Table *list, const Value *keys) {
    return sort_items(&(Sorting){.frame = frame, .keys = keys}, list, key_is_less);
}

static Operands lower_sort(Translator *t, Operands arguments) {
    Ir *ir = t->ir;
    Operand list = list_at(t, arguments, 0), function = operands_at(t, arguments, 1);
    raw_length(t, list);
    rearrange(t, list);
    Type item = list_item_type(t, list);
    if (operand_must(function, MAY_NIL)) {
        if (has_metamethod(t, (Operand){.type = item}, "__lt"))
            return refuse(t, "sorts by __lt, without a comparator");
        guard(t, IR_CALL_C(ir, IR_BOOL, EFFECT_ANY, sort_plainly, t->unit.frame, list.bits));
        return (Operands){0};
    }
    function = operand_expect(t, function, MAY_FUNCTION);
    Ref comparator = outline_call(t, (Type[]){function.type, item, item}, 3);
    guard(t, IR_CALL_C(ir, IR_BOOL, EFFECT_ANY, sort_with, t->unit.frame, list.bits, comparator,
                       t->unit.parameters, operand_head(t, function), operand_payload(t, function)));
    return (Operands){0};
}

static Operands lower_stable_sort(Translator *t, Operands arguments) {
    Ir *ir = t->ir;
    Operand list = list_at(t, arguments, 0), function = operands_at(t, arguments, 1);
    if (!operand_must(function, MAY_NIL)) function = operand_expect(t, function, MAY_FUNCTION);
    const Callee *callee = only_callee(t, function);
    if (callee && callee->flow && callee->flow->prototype->parameter_count > 1)
        return refuse(t, "gives sparkl.sort a comparison");
    Ref count = raw_length(t, list), size = ir_with(ir, IR_MUL, count, 2 * sizeof(Value));
    rearrange(t, list);
    Ref keys = IR_CALL_C(ir, IR_POINTER, EFFECT_ANY, frame_alloc, t->unit.frame, ir_bool(ir, false), size);
    guard(t, ir_with(ir, IR_NE, keys, 0));
    /* The key function might change the list, so the items are kept beside the keys. */
    Ref items = record_address(t, keys, count);
    Operand index = operand_literal(t, value_integer(0));
    Loop loop;
    loop_begin(t, &loop, 0, &index, 1);
    Label finished = ir_if(ir, ir_binary(ir, IR_LT, index.bits, count), HINT_NONE);
    Operand next = operand_integer(t, ir_with(ir, IR_ADD, index.bits, 1));
    Operand item = operand_expect(t, raw_get(t, list, next), ~(Kinds)MAY_NIL);
    operand_store(t, record_address(t, items, index.bits), 0, item);
    if (!operand_must(function, MAY_NIL)) item = only_result(t, call(t, function, OPERANDS(t, item)));
    record_store(t, record_address(t, keys, index.bits), item);
    loop_repeat(t, &loop, &next, true);
    loop_end(t, &loop);
    ir_resume(ir, finished);
    Ref length, current = list_items(t, list, &length);
    guard(t, ir_binary(ir, IR_EQ, length, count));
    guard(t, IR_CALL_C(ir, IR_BOOL, EFFECT_READS, are_same_items, current, items, count));
    guard(t, IR_CALL_C(ir, IR_BOOL, EFFECT_ANY, sort_by_keys, t->unit.frame, list.bits, keys));
    return OPERANDS(t, list);
}

const Intrinsic table_intrinsics[] = {
    {"table.concat", lower_concat, .takes_any_count = true},
    {"table.insert", .lower = lower_insert},
    {"table.move", lower_move, .takes_any_count = true},
    {"table.pack", lower_pack, .takes_any_count = true},
    {"table.remove", lower_remove, .takes_any_count = true},
    {"table.sort", lower_sort, .takes_any_count = true},
    {"table.unpack", lower_unpack, .takes_any_count = true},
    {"sparkl.sort", lower_stable_sort, .takes_any_count = true},
    {0},
};
