/* What the translator knows about values. Tables that can meet in one variable or field share a Shape.
 * Types only ever widen, and each widening asks for another pass over the code. */
#pragma once

#include "compiler/native.h"

typedef struct Translator Translator;
typedef struct Shape Shape;

#define CALLEE_LIMIT 128
typedef unsigned __int128 Callees __attribute__((aligned(8))); /* a set of Callee.id */

/* A string, or an object in the worker's Lua state, that is known while translating. There is one for each.
 */
typedef struct Known {
    Value value;
    int anchor;            /* of an object, its index in the program's anchors */
    unsigned leading : 30; /* how many of its keys come first, and in the order 1, 2 and so on */
    bool is_literal : 1;   /* a string in the code, rather than captured data */
    bool is_stand_in : 1;  /* for the metatables that compiled code makes in one place */
    Shape *shape;          /* of a table, once compiled code needs a native copy */
    Table *copy;
    struct Callee *callee; /* of a function; or of a stand-in, its __index if that is a function */
    struct Known *next;    /* among the tables with a shape */
    struct Known *rival;   /* the next object in its bucket */
} Known;

typedef struct Type {
    Kinds kinds;
    Known *constant; /* what it is whenever it is a string, a table or opaque; or NULL */
    Shape *shape;    /* read it through type_shape */
    Callees callees;
} Type;

#define NO_SLOT (-1)
#define LENGTH_VARIES (-1)
#define TUPLE_LIMIT 8 /* a longer list has items rather than fields */

typedef struct ShapeField {
    Value key; /* an integer or a string */
    Type type;
    bool is_used;
    int slot;                /* NO_SLOT if nothing needs its value */
    bool is_seen;            /* in the instance that is being described */
    struct ShapeField *next; /* in the order of their keys */
} ShapeField;

typedef enum ShapeFlag {
    SHAPE_POPULATED = 1 << 0, /* it has an instance, which lacks any field that is added later */
    SHAPE_ARRAY = 1 << 1,     /* see Layout for these four */
    SHAPE_SPARSE = 1 << 2,
    SHAPE_DICTIONARY = 1 << 3,
    SHAPE_USES_CONTENTS = 1 << 4,
    SHAPE_WRITTEN = 1 << 5, /* by other code than that which made the table */
    SHAPE_CHANGED = 1 << 6, /* written, or holds a table that is */
    SHAPE_DECODED = 1 << 7,
    SHAPE_CAPTURED = 1 << 8,
    SHAPE_COUNTED = 1 << 9,    /* it matters that it has no other keys */
    SHAPE_BUILT = 1 << 10,     /* compiled code makes an instance */
    SHAPE_FROM_LIST = 1 << 11, /* a sample was encoded so */
    SHAPE_FROM_MAP = 1 << 12,
    SHAPE_FROM_PLAIN = 1 << 24, /* a sample had no class */
    SHAPE_OPEN = 1 << 17,       /* it is decoded from anything at all */
    SHAPE_LARGE = 1 << 18,      /* a captured instance does not fit in the processor's nearer caches */
                                /* These pass to all that a table holds. */
    SHAPE_ENCODED = 1 << 13,
    SHAPE_LASTING = 1 << 14,
    SHAPE_CARRIED = 1 << 15,  /* an instance may outlive the round of the loop that made it */
    SHAPE_IN_STATE = 1 << 16, /* it is held by a combiner's state */
} ShapeFlag;

struct Shape {
    Shape *merged; /* the shape that has taken this one's place */
    Shape *next;
    uint32_t flags;
    ShapeField *fields;
    int field_count, slot_count;
    int widest; /* the most named fields in one instance */
    int length; /* of every instance, at all times; 0 before the first, or else LENGTH_VARIES */
    Type item, key;
    Known *metatables[METATABLE_LIMIT];
    int metatable_count;
    int open_depth; /* of the open shapes around it */
    Layout *layout;
    const Shape *visitor; /* of the latest search */
};

static inline Type type_of(Kinds kinds) {
    return (Type){.kinds = kinds};
}

static inline bool kinds_are_single(Kinds kinds) {
    return (kinds & (kinds - 1)) == 0;
}

static inline Shape *shape_find(Shape *shape) {
    while (shape->merged) shape = shape->merged;
    return shape;
}

static inline bool shape_is(Shape *shape, uint32_t flags) {
    return (shape_find(shape)->flags & flags) != 0;
}

/* The part of a type within `kinds`. */
Type type_narrow(Type type, Kinds kinds);
/* Merges their shapes. */
Type type_join(Translator *t, Type a, Type b);
/* Joins into a type that is kept between passes. */
void type_widen(Translator *t, Type *fact, Type more);
/* Of a type that may be a table. A captured table gets a native copy by this. */
Shape *type_shape(Translator *t, Type type);
/* Sets flags on the tables, and the closures' captures, that a value of this type may be. */
void type_mark(Translator *t, Type type, uint32_t flags);
/* Widens a type to take in an encoded value, or else any record at all. */
void type_admit(Translator *t, Type *fact, Value encoded);
void type_admit_anything(Translator *t, Type *fact);
/* Lets the fields and items of an open shape be anything. */
void shape_open_up(Translator *t, Shape *shape);

Shape *shape_new(Translator *t);
/* Takes effect at the next shapes_catch_up. */
void shape_merge(Translator *t, Shape *a, Shape *b);
/* Makes this the shape of a captured table, at the next shapes_catch_up. */
void shape_adopt(Translator *t, Shape *shape, Known *table);
void shape_mark(Translator *t, Shape *shape, uint32_t flags);
/* An instance is a list without holes of this length; or, with LENGTH_VARIES, anything. */
void shape_admit_length(Translator *t, Shape *shape, int64_t length);
void shape_add_metatable(Translator *t, Shape *shape, Known *metatable);
/* The field for a constant key; NULL if such a key goes to the items or the hash. */
ShapeField *shape_field(Translator *t, Shape *shape, Value key);
/* The same, but NULL too if there is none yet. */
ShapeField *shape_find_field(Shape *shape, Value key);
/* Describing one instance: shape_admit for each entry, then shape_end_instance. shape_admit gives the type to
 * widen with the entry's value, which is good until the shape next changes. */
Type *shape_admit(Translator *t, Shape *shape, Value key);
void shape_end_instance(Translator *t, Shape *shape);
/* The shape of the tables in a place, which from then on may hold one. */
Shape *type_admit_table(Translator *t, Type *fact);

/* After a pass: spreads flags and numbers the slots. */
void shapes_settle(Translator *t);
bool shape_keeps_origin(Shape *shape);
bool shape_uses_contents(Shape *shape);
size_t shape_size(Shape *shape);
/* Filled in by shapes_lay_out, after the last pass. */
Layout *shape_layout(Translator *t, Shape *shape);
void shapes_lay_out(Translator *t);
