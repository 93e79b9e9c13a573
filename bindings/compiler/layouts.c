/* From shapes to layouts: what each table must keep, and where. */
#include "compiler/translator.h"

static bool is_complete(const Shape *shape) {
    uint32_t flags = shape->flags;
    return !(flags & SHAPE_DECODED) || (flags & (SHAPE_LASTING | SHAPE_CAPTURED | SHAPE_COUNTED)) ||
           ((flags & SHAPE_ENCODED) && (flags & SHAPE_CHANGED));
}

bool shape_keeps_origin(Shape *shape) {
    return shape_is(shape, SHAPE_ENCODED) && !is_complete(shape_find(shape));
}

bool shape_uses_contents(Shape *shape) {
    return is_complete(shape_find(shape)) || shape_is(shape, SHAPE_USES_CONTENTS);
}

size_t shape_size(Shape *shape) {
    return sizeof(Table) +
           (size_t)(shape_find(shape)->slot_count + shape_keeps_origin(shape)) * sizeof(Value);
}

static void spread_to(Translator *t, Shape *shape, Type held) {
    uint32_t inherited = shape->flags & (SHAPE_ENCODED | SHAPE_LASTING | SHAPE_CARRIED | SHAPE_IN_STATE);
    if (t->state_shape && shape == shape_find(t->state_shape)) inherited |= SHAPE_IN_STATE;
    /* A closure's constants stay where they are. */
    if (held.constant && !(inherited & (SHAPE_ENCODED | SHAPE_LASTING))) return;
    if (inherited) type_mark(t, held, inherited);
    if ((held.kinds & MAY_TABLE) && shape_is(type_shape(t, held), SHAPE_CHANGED))
        shape_mark(t, shape, SHAPE_CHANGED);
}

static void spread_flags(Translator *t, Shape *shape) {
    if ((shape->flags & SHAPE_OPEN) && is_complete(shape)) shape_mark(t, shape, SHAPE_DICTIONARY);
    shape_open_up(t, shape);
    if (shape->flags & SHAPE_WRITTEN) shape_mark(t, shape, SHAPE_CHANGED);
    if ((shape->flags & SHAPE_WRITTEN) && (shape->flags & SHAPE_CAPTURED)) {
        shape_mark(t, shape, SHAPE_LASTING);
        t->program->writes_captures = true;
        /* Nor may steps that share a combiner's loop: otherwise they run a batch ahead of it. */
        if (t->request->steps->op == STEP_COMBINE || t->request->fold)
            t->impossible = "it writes to a captured table";
    }
    if ((shape->flags & SHAPE_LASTING) && t->request->job != JOB_PARTITION)
        translator_learn(t, &t->program->logs_writes);
    /* A trial without samples takes a record for anything, but one that is used as a key is seldom a table.
     */
    bool is_guess = t->request->is_trial && !t->request->samples && (shape->key.kinds & MAY_STRING);
    if ((shape->flags & SHAPE_LASTING) && t->request->job != JOB_CHAIN && !is_guess &&
        (shape->key.kinds & (MAY_TABLE | MAY_FUNCTION)))
        t->impossible = "it keeps a table with tables or functions as keys from one record to the next";
    for (const ShapeField *field = shape->fields; field; field = field->next)
        spread_to(t, shape, field->type);
    spread_to(t, shape, shape->item);
    spread_to(t, shape, shape->key);
}

static void number_slots(Translator *t, Shape *shape) {
    shape->slot_count = 0;
    for (ShapeField *field = shape->fields; field; field = field->next) {
        bool is_needed = is_complete(shape) ? field->type.kinds != MAY_NIL : field->is_used;
        int slot = is_needed ? shape->slot_count++ : NO_SLOT;
        t->changed |= slot != field->slot;
        field->slot = slot;
    }
}

void shapes_settle(Translator *t) {
    bool changed = t->changed;
    do {
        shapes_catch_up(t);
        changed |= t->changed;
        t->changed = false;
        for (Shape *shape = t->shapes; shape; shape = shape->next)
            if (!shape->merged) spread_flags(t, shape);
    } while (t->changed);
    t->changed = changed;
    for (Shape *shape = t->shapes; shape; shape = shape->next)
        if (!shape->merged) number_slots(t, shape);
}

Layout *shape_layout(Translator *t, Shape *shape) {
    shape = shape_find(shape);
    if (!shape->layout) shape->layout = translator_alloc(t, sizeof(Layout));
    return shape->layout;
}

static Expected expected_of(Translator *t, Type type) {
    /* Nothing that is decoded is a constant. */
    if (type.constant) type = type_narrow(type, MAY_NIL | MAY_SCALAR);
    return (Expected){type.kinds, type.kinds & MAY_TABLE ? shape_layout(t, type.shape) : NULL};
}

static bool reaches(Shape *from, const Shape *target);

static bool holds(Type type, const Shape *target) {
    if (!type.shape) return false;
    Shape *shape = shape_find(type.shape);
    return shape == target || (shape->visitor != target && reaches(shape, target));
}

static bool reaches(Shape *from, const Shape *target) {
    from->visitor = target;
    for (const ShapeField *field = from->fields; field; field = field->next)
        if (holds(field->type, target)) return true;
    return holds(from->item, target);
}

static void lay_out_fields(Translator *t, const Shape *shape, Layout *layout) {
    layout->fields = translator_alloc(t, layout->field_count * sizeof(LayoutField));
    layout->is_tuple = layout->field_count <= TUPLE_LIMIT && !layout->is_array;
    for (const ShapeField *field = shape->fields; field; field = field->next) {
        if (field->slot == NO_SLOT) continue;
        layout->fields[field->slot] = (LayoutField){field->key, expected_of(t, field->type)};
        layout->integer_fields += field->key.kind == VALUE_INTEGER;
        layout->is_tuple &= field->key.kind == VALUE_INTEGER && field->key.integer == field->slot + 1;
        layout->keys.size += value_encoded_size(field->key);
    }
    char *keys = translator_alloc(t, layout->keys.size);
    layout->keys.bytes = keys;
    for (uint32_t i = 0; i < layout->field_count; i++) keys = value_write(keys, layout->fields[i].key);
}

static void lay_out(Translator *t, Shape *shape) {
    Layout *layout = shape_layout(t, shape);
    *layout =
        (Layout){.size = (uint32_t)shape_size(shape),
                 .field_count = (uint32_t)shape->slot_count,
                 .is_array = shape_is(shape, SHAPE_ARRAY),
                 .is_sparse = shape_is(shape, SHAPE_SPARSE),
                 .is_dictionary = shape_is(shape, SHAPE_DICTIONARY),
                 .is_complete = is_complete(shape),
                 .uses_contents = shape_uses_contents(shape),
                 .length = shape_is(shape, SHAPE_ARRAY) && shape->length > 0 ? (uint32_t)shape->length : 0,
                 .keeps_origin = shape_keeps_origin(shape),
                 .is_lasting = shape_is(shape, SHAPE_LASTING),
                 .item = expected_of(t, shape->item),
                 .key_kinds = expected_of(t, shape->key).kinds,
                 .may_nest = !shape_is(shape, SHAPE_DECODED) || reaches(shape, shape),
                 .program = t->program,
                 .seen_size = SIZE_MAX};
    for (int i = 0; i < shape->metatable_count; i++)
        layout->classes[i] =
            (LayoutClass){(uint32_t)shape->metatables[i]->anchor, known_class_name(t, shape->metatables[i])};
    if (!layout->may_nest) {
        layout->seen_keys = translator_alloc(t, SEEN_KEYS_LIMIT);
        layout->seen_fields = translator_alloc(t, SEEN_KEYS_LIMIT * sizeof(int16_t));
    }
    lay_out_fields(t, shape, layout);
}

void shapes_lay_out(Translator *t) {
    for (Shape *shape = t->shapes; shape; shape = shape->next)
        if (!shape->merged) lay_out(t, shape);
}
