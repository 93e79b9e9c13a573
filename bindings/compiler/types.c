/* Joining types, and merging shapes. */
#include <assert.h>

#include "compiler/translator.h"
#include "io/json.h"
#include "record/order.h"
#include "record/table.h"

#define MAY_CONSTANT (MAY_STRING | MAY_TABLE | MAY_OPAQUE)
#define INTEGER_FIELD_LIMIT 255
#define FIELD_LIMIT 256
#define FEW_FIELDS 24
#define OPEN_DEPTH_LIMIT 4 /* below which open tables share a shape */

/* Work that would change shapes under the feet of whoever asked for it. */
typedef struct Chore {
    Shape *a, *b; /* to merge */
    Known *table; /* or to describe, and those that follow it */
    size_t table_count;
    struct Chore *next;
} Chore;

static void put_off(Translator *t, Chore chore) {
    chore.next = t->chores;
    t->chores = pass_alloc(t, sizeof chore);
    *t->chores = chore;
    t->changed = true;
}

Type type_narrow(Type type, Kinds kinds) {
    type.kinds &= kinds;
    if (!(type.kinds & MAY_CONSTANT)) type.constant = NULL;
    if (!(type.kinds & MAY_TABLE)) type.shape = NULL;
    if (!(type.kinds & MAY_FUNCTION)) type.callees = 0;
    return type;
}

void shape_adopt(Translator *t, Shape *shape, Known *table) {
    if (table->shape) {
        shape_merge(t, shape, table->shape);
        return;
    }
    table->shape = shape;
    table->next = t->program->copied;
    t->program->copied = table;
    Chore *latest = t->chores;
    if (latest && latest->table && latest->table == table->next) {
        latest->table = table;
        latest->table_count++;
        t->changed = true;
    } else {
        put_off(t, (Chore){.table = table, .table_count = 1});
    }
}

Shape *type_shape(Translator *t, Type type) {
    if (!(type.kinds & MAY_TABLE)) {
        assert(ir_is_dead(t->ir));
        return shape_new(t);
    }
    if (type.constant && !type.constant->shape) shape_adopt(t, shape_new(t), type.constant);
    return shape_find(type.constant ? type.constant->shape : type.shape);
}

Type type_join(Translator *t, Type a, Type b) {
    Type joined = a.kinds & MAY_CONSTANT ? a : b;
    joined.kinds = a.kinds | b.kinds;
    joined.callees = a.callees | b.callees;
    if (!(a.kinds & MAY_CONSTANT) || !(b.kinds & MAY_CONSTANT) || (a.constant && a.constant == b.constant))
        return joined;
    Shape *first = a.kinds & MAY_TABLE ? type_shape(t, a) : NULL;
    Shape *second = b.kinds & MAY_TABLE ? type_shape(t, b) : NULL;
    if (first && second) shape_merge(t, first, second);
    joined.constant = NULL;
    joined.shape = first ? first : second;
    return joined;
}

void type_widen(Translator *t, Type *fact, Type more) {
    Type joined = type_join(t, *fact, more);
    t->changed |=
        joined.kinds != fact->kinds || joined.callees != fact->callees || joined.constant != fact->constant;
    *fact = joined;
}

void type_mark(Translator *t, Type type, uint32_t flags) {
    /* A captured table outlives any loop as it is. */
    if ((type.kinds & MAY_TABLE) && (!type.constant || flags != SHAPE_CARRIED))
        shape_mark(t, type_shape(t, type), flags);
    for (int id = 0; type.callees && id < t->callee_count; id++) {
        if (!(type.callees >> id & 1) || !t->callees[id]->captures) continue;
        if ((flags & SHAPE_LASTING) && (t->request->job != JOB_PARTITION || t->program->writes_captures))
            t->impossible = "it keeps a closure from one record to the next";
        shape_mark(t, t->callees[id]->captures, flags & (SHAPE_CARRIED | SHAPE_LASTING));
    }
}

Shape *shape_new(Translator *t) {
    Shape *shape = translator_alloc(t, sizeof *shape);
    shape->next = t->shapes;
    return t->shapes = shape;
}

static bool is_field_key(const Shape *shape, Value key) {
    return !(shape->flags & (key.kind == VALUE_STRING || key.integer == 0 ? SHAPE_DICTIONARY : SHAPE_ARRAY));
}

static void absorb_field(Translator *t, Shape *shape, const ShapeField *field) {
    Type present = type_narrow(field->type, ~(Kinds)MAY_NIL);
    type_widen(t, &shape->item, present);
    if (present.kinds) type_widen(t, &shape->key, type_of(1U << field->key.kind));
}

void shape_mark(Translator *t, Shape *shape, uint32_t flags) {
    shape = shape_find(shape);
    if (flags & SHAPE_DICTIONARY) flags |= SHAPE_ARRAY;
    if ((shape->flags & flags) == flags) return;
    shape->flags |= flags;
    t->changed = true;
    for (ShapeField **link = &shape->fields; *link;) {
        if (is_field_key(shape, (*link)->key)) {
            link = &(*link)->next;
            continue;
        }
        absorb_field(t, shape, *link);
        *link = (*link)->next;
        shape->field_count--;
    }
    shape_open_up(t, shape);
}

void shape_admit_length(Translator *t, Shape *shape, int64_t length) {
    shape = shape_find(shape);
    bool is_fixed = t->request->fixes_lengths && length > 0 && length < SAMPLED_ITEMS &&
                    (!shape->length || shape->length == length);
    int joined = is_fixed ? (int)length : LENGTH_VARIES;
    t->changed |= joined != shape->length;
    shape->length = joined;
}

void shape_add_metatable(Translator *t, Shape *shape, Known *metatable) {
    shape = shape_find(shape);
    for (int i = 0; i < shape->metatable_count; i++)
        if (shape->metatables[i] == metatable) return;
    if (!metatable) return;
    if (shape->metatable_count == METATABLE_LIMIT)
        t->impossible = "tables of too many classes meet in one place";
    else
        shape->metatables[shape->metatable_count++] = metatable;
    t->changed = true;
}

ShapeField *shape_find_field(Shape *shape, Value key) {
    ShapeField *field = is_field_key(shape_find(shape), key) ? shape_find(shape)->fields : NULL;
    while (field && !value_equal(field->key, key)) field = field->next;
    return field;
}

ShapeField *shape_field(Translator *t, Shape *shape, Value key) {
    shape = shape_find(shape);
    if (key.kind == VALUE_INTEGER && (key.integer < 1 || key.integer > INTEGER_FIELD_LIMIT))
        shape_mark(t, shape, SHAPE_ARRAY);
    if (!is_field_key(shape, key)) return NULL;
    ShapeField **link = &shape->fields;
    int order = 1;
    while (*link && (order = value_compare((*link)->key, key)) < 0) link = &(*link)->next;
    if (order == 0) return *link;
    if (key.kind == VALUE_STRING) key = known_text(t, value_slice(key))->value;
    ShapeField *field = translator_alloc(t, sizeof *field);
    *field = (ShapeField){.key = key, .slot = NO_SLOT, .next = *link};
    if (shape->flags & SHAPE_POPULATED) field->type = type_of(MAY_NIL);
    shape->field_count++;
    t->changed = true;
    *link = field;
    shape_open_up(t, shape);
    return field;
}

Type *shape_admit(Translator *t, Shape *shape, Value key) {
    shape = shape_find(shape);
    if (key.kind == VALUE_INTEGER ? key.integer < 1 || key.integer > TUPLE_LIMIT : key.kind != VALUE_STRING)
        shape_mark(t, shape, key.kind == VALUE_INTEGER ? SHAPE_ARRAY : SHAPE_DICTIONARY);
    if (shape->field_count >= FIELD_LIMIT) shape_mark(t, shape, SHAPE_DICTIONARY);
    bool is_constant = key.kind == VALUE_INTEGER || key.kind == VALUE_STRING;
    ShapeField *field = is_constant ? shape_field(t, shape, key) : NULL;
    if (field) {
        field->is_seen = true;
        return &field->type;
    }
    if (key.kind <= VALUE_STRING) type_widen(t, &shape->key, type_of(1U << key.kind));
    return &shape->item;
}

/* Gives nil to the fields that were not seen, and returns how many were. */
static int close_unseen_fields(Translator *t, Shape *shape, bool are_absent) {
    int seen = 0;
    for (ShapeField *field = shape->fields; field; field = field->next) {
        if (!field->is_seen && are_absent) type_widen(t, &field->type, type_of(MAY_NIL));
        seen += field->is_seen;
        field->is_seen = false;
    }
    return seen;
}

void shape_end_instance(Translator *t, Shape *shape) {
    shape = shape_find(shape);
    int seen = close_unseen_fields(t, shape, true);
    if (seen > shape->widest) shape->widest = seen;
    shape_mark(t, shape, SHAPE_POPULATED);
    /* Keys that differ from one instance to the next are data, not names. */
    if (shape->field_count > FEW_FIELDS && shape->field_count > 3 * shape->widest)
        shape_mark(t, shape, SHAPE_DICTIONARY);
}

void shape_merge(Translator *t, Shape *a, Shape *b) {
    if (shape_find(a) != shape_find(b)) put_off(t, (Chore){.a = a, .b = b});
}

static void merge_now(Translator *t, Shape *into, Shape *from) {
    if (into == from) return;
    uint32_t flags = (into->flags | from->flags) & ~(uint32_t)SHAPE_POPULATED;
    shape_mark(t, into, flags);
    shape_mark(t, from, flags);
    from->merged = into;
    for (const ShapeField *field = from->fields; field; field = field->next) {
        ShapeField *same = shape_field(t, into, field->key);
        type_widen(t, &same->type, field->type);
        same->is_used |= field->is_used;
        same->is_seen = true;
    }
    close_unseen_fields(t, into, from->flags & SHAPE_POPULATED);
    into->flags |= from->flags;
    if (from->length) shape_admit_length(t, into, from->length);
    if (from->widest > into->widest) into->widest = from->widest;
    type_widen(t, &into->item, from->item);
    type_widen(t, &into->key, from->key);
    for (int i = 0; i < from->metatable_count; i++) shape_add_metatable(t, into, from->metatables[i]);
    if (from->open_depth > into->open_depth) into->open_depth = from->open_depth;
}

void shapes_catch_up(Translator *t) {
    while (t->chores) {
        Chore chore = *t->chores;
        if (chore.table_count > 1)
            *t->chores =
                (Chore){.table = chore.table->next, .table_count = chore.table_count - 1, .next = chore.next};
        else
            t->chores = chore.next;
        if (chore.table)
            known_describe(t, chore.table);
        else
            merge_now(t, shape_find(chore.a), shape_find(chore.b));
    }
}

Shape *type_admit_table(Translator *t, Type *fact) {
    Shape *shape = fact->kinds & MAY_TABLE ? type_shape(t, *fact) : shape_new(t);
    type_widen(t, fact, (Type){.kinds = MAY_TABLE, .shape = shape});
    return shape;
}

static void admit_table(Translator *t, Shape *shape, Value table) {
    if (table.kind == VALUE_OBJECT)
        shape_add_metatable(t, shape, known_class(t, value_slice(object_class(table))));
    else
        shape_mark(t, shape, SHAPE_FROM_PLAIN);
    bool is_list = value_unwrapped(table).kind == VALUE_LIST;
    shape_mark(t, shape, is_list ? SHAPE_FROM_LIST : SHAPE_FROM_MAP);
    shape_admit_length(t, shape, is_list ? table_count(value_unwrapped(table)) : 0);
    Value key, item;
    for (TableCursor cursor = table_cursor(table); table_next(&cursor, &key, &item);) {
        if (item.kind == VALUE_NIL) shape_admit_length(t, shape, LENGTH_VARIES);
        if (cursor.key && key.kind == VALUE_INTEGER) shape_mark(t, shape, SHAPE_SPARSE);
        Type *fact = item.kind == VALUE_NIL ? &shape_find(shape)->item : shape_admit(t, shape, key);
        if (value_is_table(item))
            type_admit_table(t, fact);
        else
            type_widen(t, fact, type_of(1U << item.kind));
    }
    shape_end_instance(t, shape);
    shape_mark(t, shape, SHAPE_DECODED);
    /* Only now, as the tables within may be of this very shape. */
    for (TableCursor cursor = table_cursor(table); table_next(&cursor, &key, &item);) {
        if (!value_is_table(item)) continue;
        ShapeField *field =
            key.kind == VALUE_INTEGER || key.kind == VALUE_STRING ? shape_field(t, shape, key) : NULL;
        admit_table(t, type_shape(t, field ? field->type : shape_find(shape)->item), item);
    }
}

void type_admit(Translator *t, Type *fact, Value encoded) {
    if (value_is_table(encoded))
        admit_table(t, type_admit_table(t, fact), encoded);
    else if (encoded.kind != VALUE_NIL)
        type_widen(t, fact, type_of(1U << encoded.kind));
}

static void open_type(Translator *t, Type *fact, int depth) {
    Shape *shape = type_admit_table(t, fact);
    type_widen(t, fact, type_of(MAY_SCALAR | MAY_STRING));
    if (shape->flags & SHAPE_OPEN) return;
    shape->open_depth = depth;
    shape_add_metatable(t, shape, known_class(t, slice_of(JSON_OBJECT_CLASS)));
    shape_admit_length(t, shape, LENGTH_VARIES);
    /* Not through shape_mark, which would go on to the tables within. */
    shape->flags |=
        SHAPE_OPEN | SHAPE_POPULATED | SHAPE_DECODED | SHAPE_SPARSE | SHAPE_FROM_LIST | SHAPE_FROM_MAP;
    t->changed = true;
}

void type_admit_anything(Translator *t, Type *fact) {
    open_type(t, fact, 0);
}

static void open_part(Translator *t, Shape *shape, Type *part) {
    if (shape->open_depth >= OPEN_DEPTH_LIMIT)
        type_widen(t, part, (Type){.kinds = MAY_TABLE, .shape = shape});
    open_type(t, part, shape->open_depth + 1);
    type_widen(t, part, type_of(MAY_NIL));
}

void shape_open_up(Translator *t, Shape *shape) {
    if (!(shape->flags & SHAPE_OPEN)) return;
    for (ShapeField *field = shape->fields; field; field = field->next) open_part(t, shape, &field->type);
    if (!(shape->flags & SHAPE_ARRAY)) return;
    open_part(t, shape, &shape->item);
    type_widen(t, &shape->key,
               type_of(shape->flags & SHAPE_DICTIONARY ? MAY_SCALAR | MAY_STRING : MAY_INTEGER));
}
