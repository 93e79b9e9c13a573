/* Lua values while they are being translated, and the control flow between them.
 *
 * The translator runs the code on types, emitting IR as it goes, and repeats that until no type widens. So
 * all of this may be called at a dead position, with empty types; nothing is emitted then. Memory comes from
 * the translation's arena, and running out of it raises a Lua error that ends the translation. */
#pragma once

#include "compiler/ir.h"
#include "compiler/types.h"

typedef struct Operand {
    Type type;
    Ref kind; /* a constant if the type has one kind */
    Ref size; /* of a string; of a function, its Callee.id. 0 if it can be neither. */
    Ref bits; /* IR_FLOAT or IR_POINTER if every kind with a payload agrees, else IR_INT. 0 if none has one.
               */
    uint32_t born; /* of a table or closure made for this record, the Loop.serial that it was made in */
    bool is_kept;  /* if it is a string, it came from a table that lasts */
    bool is_spare; /* gsub's count or assert's message, which an operation may throw away */
} Operand;

/* Arguments or results. If their number varies, `actual` holds it, and the items past that are nil. */
typedef struct Operands {
    Operand *items;
    int count;
    Ref actual;
} Operands;

static inline bool operand_may(Operand operand, Kinds kinds) {
    return (operand.type.kinds & kinds) != 0;
}

static inline bool operand_must(Operand operand, Kinds kinds) {
    return (operand.type.kinds & ~kinds) == 0;
}

/* Leaves the record to the interpreter, as for whatever would raise an error. */
void decline(Translator *t);
void guard(Translator *t, Ref condition);
/* Declines what cannot be compiled, and tells explain why: the text follows "line 7 ". Gives no results. */
Operands refuse(Translator *t, const char *format, ...) PRINTF_LIKE(2, 3);

Operand operand_nil(Translator *t);
Operand operand_boolean(Translator *t, Ref condition);
Operand operand_integer(Translator *t, Ref integer);
Operand operand_float(Translator *t, Ref real);
Operand operand_string(Translator *t, Ref bytes, Ref size);
/* Of a scalar or string that is part of the code. */
Operand operand_literal(Translator *t, Value value);
/* Whether it is certainly one string that is known by now; the text has READ_AHEAD. */
bool operand_text(Operand operand, Slice *text);
/* Whether it is certainly one integer that is part of the code. */
bool operand_constant(Translator *t, Operand operand, int64_t *integer);

/* A condition: whether its kind is among `kinds`. */
Ref operand_is(Translator *t, Operand operand, Kinds kinds);
/* The same operand, where it is known to be among `kinds`; operand_expect declines if it is not. */
Operand operand_narrow(Translator *t, Operand operand, Kinds kinds);
Operand operand_expect(Translator *t, Operand operand, Kinds kinds);
/* In the representation of a wider type. */
Operand operand_as(Translator *t, Operand operand, Type type);

/* The two words of its Value, as integers, for a C function; and the reverse, for a Value of that type. */
Ref operand_head(Translator *t, Operand operand);
Ref operand_payload(Translator *t, Operand operand);
Operand operand_of_words(Translator *t, Type type, Ref head, Ref payload);
Operand operand_load(Translator *t, Type type, Ref pointer, size_t offset);
void operand_store(Translator *t, Ref pointer, size_t offset, Operand operand);
/* What a C function returned as an IR_PAIR: a Value of that type, or a Slice. Each declines if the function
 * did, and the second also if new strings have taken too much memory. */
Operand operand_of_value(Translator *t, Type type, Ref pair);
Operand operand_of_slice(Translator *t, Ref pair);

/* `count` nils. */
Operands operands_new(Translator *t, int count);
Operands operands_of(Translator *t, const Operand *items, int count);
#define OPERANDS(t, ...)                                                                                     \
    operands_of(t, (Operand[]){__VA_ARGS__}, sizeof((Operand[]){__VA_ARGS__}) / sizeof(Operand))
/* Item `index`, from 0; nil past the end. */
Operand operands_at(Translator *t, Operands operands, int index);
/* All but the first `skipped`. */
Operands operands_after(Translator *t, Operands operands, int skipped);
Operands operands_join(Translator *t, const Operand *first, int count, Operands rest);
/* Declines unless all `count` of them are there. */
Operands operands_exact(Translator *t, Operands operands);
/* A slot with their Values side by side. */
Ref operands_spill(Translator *t, Operands operands);

/* Paths that come together. A zeroed Merge is empty. Adding a path leaves the position dead, and finishing
 * goes on after all of them, with what they brought. */
typedef struct Merge {
    struct MergePath *paths;
} Merge;

void merge_add(Translator *t, Merge *merge, Operands operands);
Operands merge_finish(Translator *t, Merge *merge);
int merge_count(const Merge *merge);
void merge_add_one(Translator *t, Merge *merge, Operand operand);
Operand merge_finish_one(Translator *t, Merge *merge);

/* loop_begin replaces the `count` variables with their values at the top of each round. Leave by any open
 * block, such as one from ir_if, and call loop_end before going on there. `tag` tells apart the loops of one
 * library function. A loop that `is_bounded` by the size of some data need not look for cancellation. */
typedef struct Loop {
    struct Loop *outer;
    uint32_t serial;
    Label head;
    Type *facts;
    Kinds *repeated; /* of the variables at the end of a round */
    Operand *variables;
    int count;
    double rounds;   /* a guess at those of one record, with the loops around it */
    int brief_depth; /* how many brief loops, from this one outwards */
    uint32_t brief_before;
    Ref is_long; /* of a counted loop, if that is known only as it starts: it must look for cancellation */
    Ref first;   /* instruction; earlier ones give the same in every round */
    bool *wants_scan; /* see loop_scan */
    Ref scan;
    size_t guards_at_head;
    size_t guards_before; /* at the start of the outermost loop */
} Loop;

void loop_begin(Translator *t, Loop *loop, int tag, Operand *variables, int count);
/* Call at the top of a loop that has a few rounds at most. A bounded loop around it need not look either. */
void loop_mark_brief(Translator *t, Loop *loop);
/* A PatternScan that was begun before the current loop, for the first search in it of a text that stays the
 * same; or 0. */
Ref loop_scan(Translator *t, Operand text);
void loop_repeat(Translator *t, Loop *loop, const Operand *variables, bool is_bounded);
void loop_end(Translator *t, Loop *loop);

Ir *translator_ir(Translator *t);
/* The Frame, and its arena for new strings. */
Ref frame_pointer(Translator *t);
Ref frame_texts(Translator *t);
/* A word that is handed to the code when it runs, so that the IR does not depend on it. */
Ref parameter(Translator *t, IrType type, uint64_t word);
/* Zeroed, and alive as long as the code may run. */
void *translator_alloc(Translator *t, size_t size);
