/* Indexing and metamethods. A shape has a few captured metatables, and each table says which is its own. */
#include "compiler/translator.h"

#define INDEX_CHAIN_LIMIT 16

/* Fills `found` with those that the table may have, and returns their number. */
static int metatables_of(Translator *t, Operand table, Known *found[METATABLE_LIMIT]) {
    if (ir_is_dead(t->ir) || !operand_may(table, MAY_TABLE)) return 0;
    int count;
    if (is_unchanging(table.type.constant)) {
        found[0] = known_metatable(t, table.type.constant);
        count = found[0] != NULL;
    } else {
        const Shape *shape = type_shape(t, table.type);
        count = shape->metatable_count;
        memcpy(found, shape->metatables, sizeof shape->metatables);
    }
    for (int i = 0; i < count; i++)
        if (!is_unchanging(found[i])) t->impossible = "it writes to a metatable";
    return count;
}

bool has_metamethod(Translator *t, Operand table, const char *event) {
    Known *metatables[METATABLE_LIMIT];
    for (int i = metatables_of(t, table, metatables) - 1; i >= 0; i--)
        if (known_has_field(t, metatables[i], event)) return true;
    return false;
}

static Ref metatable_anchor(Translator *t, Operand table) {
    Known *metatables[METATABLE_LIMIT];
    if (metatables_of(t, table, metatables) == 0) return ir_int(t->ir, 0);
    if (is_unchanging(table.type.constant)) return ir_int(t->ir, metatables[0]->anchor);
    return ir_load_as(t->ir, IR_INT, ACCESS_U32, table.bits, offsetof(Table, metatable));
}

Ref has_metatable(Translator *t, Operand table) {
    return ir_with(t->ir, IR_NE, metatable_anchor(t, table), 0);
}

/* The type of the __index of a table that compiled code has made, if it never has another field. */
static Type sole_index(Translator *t, Operand metatable) {
    Shape *shape = type_shape(t, metatable.type);
    const ShapeField *field = shape->fields;
    bool is_sole = metatable.born && !shape_is(shape, SHAPE_ARRAY) && shape->field_count == 1 &&
                   value_equal(field->key, value_text("__index"));
    return is_sole ? field->type : type_of(0);
}

Known *metatable_known(Translator *t, Operand metatable) {
    if (metatable.type.kinds != MAY_TABLE || ir_is_dead(t->ir)) return NULL;
    if (metatable.type.constant) return metatable.type.constant;
    static const char stand_ins; /* an owner in the memo */
    Type index = sole_index(t, metatable);
    Known *parent = index.kinds == MAY_TABLE ? index.constant : NULL;
    Callee *function = only_callee(t, (Operand){.type = index});
    if (!parent &&
        !(function && function->flow && (function->closure || !function->flow->prototype->upvalue_count)))
        return NULL;
    Known **made = fact_of(t, &stand_ins, parent ? (uintptr_t)parent : (uintptr_t)function, sizeof(Known *));
    if (*made) return *made;
    lua_createtable(t->L, 0, 1);
    if (parent)
        known_push(t, parent);
    else
        lua_pushboolean(t->L, true);
    lua_setfield(t->L, -2, "__index");
    *made = known_object(t, -1);
    lua_pop(t->L, 1);
    (*made)->is_stand_in = true;
    (*made)->callee = function;
    return *made;
}

/* What to make of one of a table's metatables. */
typedef Operand (*MetatableUse)(Translator *t, Known *metatable, const void *data);

/* Adds a path for each metatable, and goes on where the table has none. */
static void for_each_metatable(Translator *t, Operand table, Merge *merge, MetatableUse use,
                               const void *data) {
    Known *metatables[METATABLE_LIMIT];
    int count = metatables_of(t, table, metatables);
    Ref anchor = metatable_anchor(t, table);
    for (int i = 0; i < count; i++) {
        Label other = ir_if(t->ir, ir_with(t->ir, IR_EQ, anchor, metatables[i]->anchor), HINT_NONE);
        merge_add_one(t, merge, use(t, metatables[i], data));
        ir_resume(t->ir, other);
    }
}

static Operand take_itself(Translator *t, Known *metatable, const void *data) {
    (void)data;
    if (metatable->is_stand_in) refuse(t, "asks for a metatable that it has made");
    return known_operand(t, metatable);
}

Operand metatable_of(Translator *t, Operand table) {
    Merge merge = {0};
    for_each_metatable(t, table, &merge, take_itself, NULL);
    merge_add_one(t, &merge, operand_nil(t));
    return merge_finish_one(t, &merge);
}

static Operand take_handler(Translator *t, Known *metatable, const void *event) {
    return operand_expect(t, known_field(t, metatable, value_text(event)), ~(Kinds)MAY_NIL);
}

bool metamethod(Translator *t, Operand table, const char *event, Operand *function) {
    if (!has_metamethod(t, table, event)) return false;
    Merge merge = {0};
    for_each_metatable(t, operand_expect(t, table, MAY_TABLE), &merge, take_handler, event);
    decline(t);
    *function = merge_finish_one(t, &merge);
    return true;
}

typedef struct Lookup {
    Operand table, key;
    int depth;
} Lookup;

static Operand get_inherited(Translator *t, Lookup lookup);

static Operand get_through(Translator *t, Known *metatable, const void *data) {
    const Lookup *lookup = data;
    Operand handler = known_field(t, metatable, value_text("__index"));
    if (metatable->callee)
        handler = function_operand(t, metatable->callee, ir_constant(t->ir, IR_POINTER, 0));
    if (lookup->depth == INDEX_CHAIN_LIMIT) decline(t);
    if (operand_must(handler, MAY_NIL)) return handler;
    if (operand_must(handler, MAY_TABLE))
        return get_inherited(t, (Lookup){handler, lookup->key, lookup->depth + 1});
    handler = operand_expect(t, handler, MAY_FUNCTION);
    return operands_at(t, call(t, handler, OPERANDS(t, lookup->table, lookup->key)), 0);
}

static Operand get_inherited(Translator *t, Lookup lookup) {
    Operand value = raw_get(t, lookup.table, lookup.key);
    if (!operand_may(value, MAY_NIL) || !has_metamethod(t, lookup.table, "__index")) return value;
    Merge merge = {0};
    Label absent = ir_if(t->ir, operand_is(t, value, ~(Kinds)MAY_NIL), HINT_NONE);
    merge_add_one(t, &merge, operand_narrow(t, value, ~(Kinds)MAY_NIL));
    ir_resume(t->ir, absent);
    for_each_metatable(t, lookup.table, &merge, get_through, &lookup);
    merge_add_one(t, &merge, operand_nil(t));
    return merge_finish_one(t, &merge);
}

static Operand get_from_string(Translator *t, Operand key) {
    Known *metatable = ir_is_dead(t->ir) ? NULL : known_string_metatable(t);
    Operand methods = metatable ? known_field(t, metatable, value_text("__index")) : operand_nil(t);
    return get_inherited(t, (Lookup){operand_expect(t, methods, MAY_TABLE), key, 0});
}

static Operand get_from_userdata(Translator *t, Operand object, Operand key) {
    Slice name;
    if (operand_text(key, &name) && slice_equal(name, slice_of("add")) && is_accumulator(t, object))
        return intrinsic_value(t, &accumulator_add_intrinsic);
    refuse(t, "uses a userdata");
    return operand_nil(t);
}

Operand index_get(Translator *t, Operand object, Operand key) {
    if (object.type.kinds == MAY_OPAQUE) return get_from_userdata(t, object, key);
    object = operand_expect(t, object, MAY_STRING | MAY_TABLE);
    Merge merge = {0};
    Label is_string = ir_if(t->ir, operand_is(t, object, MAY_TABLE), HINT_NONE);
    merge_add_one(t, &merge, get_inherited(t, (Lookup){operand_narrow(t, object, MAY_TABLE), key, 0}));
    ir_resume(t->ir, is_string);
    Slice name;
    if (!operand_text(key, &name)) decline(t);
    merge_add_one(t, &merge, get_from_string(t, key));
    return merge_finish_one(t, &merge);
}

void index_set(Translator *t, Operand object, Operand key, Operand value) {
    object = operand_expect(t, object, MAY_TABLE);
    if (has_metamethod(t, object, "__newindex")) refuse(t, "writes to a table with __newindex");
    raw_set(t, object, key, value);
}

Operand index_get_at(Translator *t, Operand object, int64_t key) {
    return index_get(t, object, operand_literal(t, value_integer(key)));
}

void index_set_at(Translator *t, Operand object, int64_t key, Operand value) {
    index_set(t, object, operand_literal(t, value_integer(key)), value);
}
