/* The state of one translation, and what its files share beyond operand.h and lowering.h. */
#pragma once

#include "compiler/flow.h"
#include "compiler/lowering.h"
#include "compiler/program.h"

typedef enum CaptureMode { CAPTURE_VALUE, CAPTURE_CELL, CAPTURE_SELF } CaptureMode;

/* Something that can be called. With neither `intrinsic` nor `flow`, only the interpreter can. */
typedef struct Callee {
    int id;
    const char *name; /* a C function's name, or a Lua function's file */
    const Intrinsic *intrinsic;
    const Flow *flow;
    Known *closure;  /* a Lua function that exists already; its upvalues are read while translating */
    Shape *captures; /* of a closure that compiled code makes */
    CaptureMode *modes;
    bool is_recursive;
} Callee;

/* A call that is being inlined. */
typedef struct Call {
    struct Call *caller;
    Callee *callee;
    int line;
    bool has_roots; /* it is in a call around which it can save its variables: see partition.h */
} Call;

/* Where the translation is. Facts about a place hold from one pass to the next. */
typedef struct Place {
    const void *context; /* stands for the chain of calls that led here */
    int pc;
} Place;

/* The IR function that is being emitted. */
typedef struct Unit {
    Ref frame, parameters;
    Label decline;
    Loop *loop;
    Loop *record_loop; /* NULL in a function that is not inlined */
    Call *call;
    int library_depth; /* of the intrinsics that are being inlined */
} Unit;

typedef struct Memo {
    struct MemoEntry *entries;
    size_t count, capacity;
} Memo;

/* The latest `t[k] or 0`, and what has become of it: see sums.c. */
typedef struct Sum {
    Operand table, key, old, amount, total;
    Ref start;
    const Loop *loop;
    uint32_t loop_count;
} Sum;

#define RECENT_TEXTS 1024

struct Translator {
    lua_State *L;
    const Request *request;
    Program *program;
    Ir *ir;
    int anchors; /* a stack index */
    int anchor_count;
    Known **buckets; /* of the objects, by address */
    size_t bucket_count;
    Memo memo;
    Shape *shapes;
    struct Chore *chores;
    Callee *callees[CALLEE_LIMIT];
    int callee_count;
    CopiedText *recent_texts;
    Shape *state_shape;     /* a combiner's */
    bool may_log;           /* the code has writes that a decline must undo */
    size_t guards_in_all;   /* as of the pass before */
    const char *impossible; /* why nothing of this translation can be used */

    /* Of this pass. */
    int pass;
    bool changed;
    Arena scratch;
    Buffer parameters;
    Place place;
    Unit unit;
    LiveStep *step;
    bool is_merging; /* it is in an accumulator's merge function */
    uint32_t loop_count, brief_loops;
    size_t guards, pulls;
    bool is_peeling;
    Ref nil_kind;
    Ref matched;    /* the bytes of the latest string from gmatch */
    Ref looked_up;  /* the payload of the latest key that was read from a hash */
    Ref filled_key; /* during an assignment that is made for each of 1, 2 and so on, that key; or 0 */
    Sum sum;
    struct Lookahead *lookahead; /* NULL where there can be none */
    struct {
        const Intrinsic *of;
        int count;           /* -1 for all */
        const Operand *list; /* that they all go to, or NULL */
    } wanted;                /* the results that Lua code takes from its call of an intrinsic */
};

/* translator.c */

_Noreturn void translator_out_of_memory(Translator *t);
/* Zeroed, and gone after this pass. */
void *pass_alloc(Translator *t, size_t size);
/* A pointer that starts as NULL. Its address is good until the next call. */
void **memo_at(Translator *t, const void *owner, uint64_t key);
/* Zeroed memory that is the same for the same owner and key. */
void *fact_of(Translator *t, const void *owner, uint64_t key, size_t size);
typedef enum FactKind {
    FACT_CALL,
    FACT_LOOP,
    FACT_TABLE,
    FACT_CLOSURE,
    FACT_OUTLINE,
    FACT_PULLS,
    FACT_SCANS,
    FACT_PEELS,
    FACT_LOOKAHEAD,
    FACT_TYPE
} FactKind;
void *fact_here(Translator *t, FactKind kind, int tag, size_t size);
/* Tags beyond those of library functions and the ids of callees. The last two have a number added. */
enum { TAG_CAPTURES = 1000, TAG_STEP, TAG_PEELED, TAG_SLOT, TAG_CELL = 2000 };
/* Moves to a place within the current one, and returns that. */
Place place_enter(Translator *t, int tag);
/* Sets a flag that is kept between passes. */
void translator_learn(Translator *t, bool *flag);
/* The address of a captured table's native copy, which is made after the last pass. */
Ref parameter_for_copy(Translator *t, Known *table);
/* The address of the step's Random, or of its sum for an accumulator. */
Ref parameter_of_step(Translator *t, const Known *accumulator);
/* Roughly what a number will be. Whatever is not known yet counts as 1, and clears `*is_certain`. */
double guess_number(Translator *t, Ref number, bool *is_certain);
/* Starts an IR function, and gives its address. The caller fills the decline block. */
Ref unit_begin(Translator *t);
void poll_cancellation(Translator *t);
/* Call before overwriting the 16 bytes at a place that outlives the record. */
void log_write(Translator *t, Ref pointer, size_t offset);

/* types.c */

/* Does the merges of shapes, and the reading of captured tables, that type_join and type_shape put off. */
void shapes_catch_up(Translator *t);

/* operand.c */

/* Of Operand.bits; IR_VOID if there are none. */
IrType payload_type(Kinds kinds);

/* known.c: what is read from the Lua state */

Known *known_text(Translator *t, Slice text);
/* Of the table, function or userdata at `index`. */
Known *known_object(Translator *t, int index);
void known_push(Translator *t, const Known *object);
Operand known_operand(Translator *t, Known *known);
/* Of the value on top of the stack, which it pops. */
Operand operand_of_top(Translator *t);
Operand known_upvalue(Translator *t, Known *closure, int index);
/* A raw read with an integer or string key. */
Operand known_field(Translator *t, Known *table, Value key);
bool known_has_field(Translator *t, Known *table, const char *name);
Known *known_metatable(Translator *t, Known *object);
Known *known_string_metatable(Translator *t);
/* The metatable of a registered class, or NULL; and the reverse, with NULL bytes for none. */
Known *known_class(Translator *t, Slice name);
Slice known_class_name(Translator *t, Known *metatable);
/* Widens the table's shape to take in its contents. */
void known_describe(Translator *t, Known *table);
void known_make_copies(Translator *t);

/* calls.c */

/* NULL past the limit; callee_at then refuses. It makes one for a fact that has none. */
Callee *callee_at(Translator *t, Callee **place);
Callee *callee_of_known(Translator *t, Known *function);
const Flow *flow_of(Translator *t, const Prototype *prototype);
Operand function_operand(Translator *t, const Callee *callee, Ref captures);
Operand closure_new(Translator *t, Callee *callee, Operands captures);
Operand closure_captures(Translator *t, const Callee *callee, Operand closure);
/* The function that it certainly is, or NULL. */
Callee *only_callee(const Translator *t, Operand function);
/* The intrinsic that it certainly is, or NULL. */
const Intrinsic *intrinsic_of(Translator *t, Operand function);
/* The address of code that calls `arguments[0]` with the others. Its third input is their Values, which it
 * replaces with the results; it returns their number, or -1 to decline. */
#define OUTLINE_VALUES 16
Ref outline_call(Translator *t, const Type *arguments, int count);

/* The four hidden variables of a generic `for`. iteration_next is like Intrinsic.iterate. */
#define ITERATION_STATE 4
void iteration_begin(Translator *t, Operand *state);
Label iteration_next(Translator *t, Operand *state, Operands *results);
bool iteration_is_bounded(Translator *t, const Operand *state);
/* Whether the iterator may look at its second argument. */
bool iteration_takes_control(Translator *t, const Operand *state);

/* translate_blocks.c */

Operands translate_function(Translator *t, Callee *callee, Operand self, Operands arguments);

/* new_tables.c */

#define STACK_ITEMS 16 /* the room of a list on the stack */

/* An empty table, which will certainly get values for these keys before anything reads it. */
Operand table_begin(Translator *t, int tag, const Value *keys, int key_count);
/* Like table_of, with a field for each item however many. */
Operand tuple_of(Translator *t, int tag, Operands items);
void table_initialise(Translator *t, Shape *shape, Ref table);
/* Word by word, as it was written, to `into` or else to a new slot; so that no C function gets the original.
 */
Ref table_copy(Translator *t, Shape *shape, Ref table, Ref into);
/* Room in an arena. With a shape, that is the frame's arena for its tables, and the arena's limit holds. */
Ref allocate_in_line(Translator *t, Ref arena, size_t size, Shape *shape);
/* Room for a table on the stack; 0 if it must go to an arena. */
Ref table_slot(Translator *t, Shape *shape);
Ref layout_parameter(Translator *t, Shape *shape);
Operand table_operand(Translator *t, Shape *shape, Ref address);

/* tables.c */

size_t field_offset(const ShapeField *field);
Operand raw_get(Translator *t, Operand table, Operand key);
void raw_set(Translator *t, Operand table, Operand key, Operand value);
void raw_set_list(Translator *t, Operand table, int64_t first, Operands items);
Ref raw_length(Translator *t, Operand table);
/* Notes that the table is written to, and gives the value in the form to store among its items. */
Operand prepare_item(Translator *t, Operand table, Operand value);
/* Like Intrinsic.iterate, with a key and a value. */
Label raw_next(Translator *t, Operand table, Ref *cursor, Operands *results);
/* A string that lasts as long as Frame.lasting. */
Operand operand_kept(Translator *t, Operand operand);

/* A table that the table library can use without metamethods, and the type of its items. */
Operand expect_list(Translator *t, Operand list);
Type list_item_type(Translator *t, Operand list);
/* Whether it is a captured table that compiled code does not write to. Accepts NULL. */
bool is_unchanging(const Known *table);

/* sums.c */

/* `table[key] or 0`. */
Operand sum_begin(Translator *t, Operand table, Operand key);
void sum_note_addition(Translator *t, Operand a, Operand b, Operand total);
/* Makes the assignment, if that completes `table[key] = (table[key] or 0) + amount` and is worth it. */
bool sum_store(Translator *t, Operand table, Operand key, Operand value);
/* Whether it is a plain table of numbers, and the key is a string that varies, or nil. */
bool sum_is_possible(Translator *t, Operand table, Operand key);
/* A condition: it is a number, and 0 + amount has the same bits. */
Ref sum_starts_as(Translator *t, Operand amount);
/* The whole of `table[key] = (table[key] or 0) + amount`. */
void sum_make(Translator *t, Operand table, Operand key, Operand amount);

/* lookahead.c */

/* Around a chain's code for one record, whose paths end in `done`. The first gives the position to load the
 * record from, and the second a condition: some later record has been begun. */
Ref lookahead_begin(Translator *t, Ref position, Merge *done);
Ref lookahead_end(Translator *t, Ref next);
/* Before the record loop. */
void lookahead_prepare(Translator *t);
/* Call just before a lookup in a large table. */
void lookahead_offer(Translator *t, Operand table, Operand key);

/* metatables.c */

/* Or nil. */
Operand metatable_of(Translator *t, Operand table);
/* The captured table that a metatable is, or else one that stands in for it; or NULL. */
Known *metatable_known(Translator *t, Operand metatable);
Ref has_metatable(Translator *t, Operand table);
bool has_metamethod(Translator *t, Operand table, const char *event);

/* arithmetic.c */

/* Conditions on a float: it is within the range of integers; it equals one. */
Ref fits_integer(Translator *t, Ref real);
Ref is_whole(Translator *t, Ref real);
/* A condition on as many bytes as the literal has. Both have READ_AHEAD. */
Ref matches_literal(Ir *ir, Ref bytes, Slice literal);
/* Makes a parameter of a constant with which LLVM might fold a NaN to another sign than the processor's. */
Ref hide_from_folding(Translator *t, Ref real);

/* lower_base.c */

/* The name of the first of these that the value is among: a string, or nil. They end with no kinds. */
typedef struct KindName {
    Kinds kinds;
    const char *name;
} KindName;
Operand name_of_kind(Translator *t, Operand value, const KindName *names);
/* An argument that may be nil, but not absent. */
Operand required(Translator *t, Operands arguments, int index);
Label iterate_next(Translator *t, Operands arguments, Operands *results);
/* Whether it is one that compiled code can add to. */
bool is_accumulator(Translator *t, Operand accumulator);
extern const Intrinsic accumulator_add_intrinsic;

/* inline_codec.c */

/* A condition on the kind of a Value from outside. */
Ref is_encoded_table(Translator *t, Ref kind);
Operand decode_table(Translator *t, Shape *shape, Ref kind, Ref size, Ref bytes);
void encode_table(Translator *t, Ref pointer, Operand table);

/* boundary.c */

typedef enum SamplePart { SAMPLE_KEY, SAMPLE_VALUE, SAMPLE_STATE, SAMPLE_PARTS } SamplePart;
void admit_samples(Translator *t, Type *fact, SamplePart part);
Type input_type(Translator *t, SamplePart part, size_t input);
/* A field of the Frame that stays the same while the code runs. */
Ref frame_field(Translator *t, IrType type, size_t offset);
/* Of Value number `position`, from 0: in an array, and in the frame's batch. */
Ref record_address(Translator *t, Ref array, Ref position);
Ref input_address(Translator *t, Ref position);
/* A Value in memory that should be of this type, with its table in native form. */
Operand record_load(Translator *t, Type type, Ref pointer);
/* Declines what cannot be a record, and encodes a table. */
void record_store(Translator *t, Ref pointer, Operand operand);
/* The same for the output. */
void record_emit(Translator *t, Ref pointer, Operand operand);
Operands call_step(Translator *t, StepSlot slot, Operands arguments);
/* Declines if the results from `first` on are more than an operation may throw away. */
void expect_no_more(Translator *t, Operands results, int first);
Operand only_result(Translator *t, Operands results);
typedef struct Record {
    Operand key, value; /* `key` only of a pair */
} Record;
Record record_of_results(Translator *t, Operands results, bool is_pair);
Record record_of_list(Translator *t, Operand list);
/* Check what a flatMap's function returned. The first gives the list's length, and the second the iteration.
 */
Ref list_to_expand(Translator *t, Operands results, Operand list);
void iterator_to_expand(Translator *t, Operands results, Operand *state);
/* The loop over the frame's records. The first gives the position, and the second the block after the loop.
 */
Ref records_begin(Translator *t, Loop *loop);
Label records_repeat(Translator *t, Loop *loop, Ref next, Ref goes_on);
/* A condition: the run need not end for what it has allocated. */
Ref is_garbage_small(Translator *t);
/* The same for the end of a record, which costs nothing if the code so far never allocates. */
Ref has_little_garbage(Translator *t);
void records_leave(Translator *t, Ref position, bool has_declined);

/* translate_chain.c */

/* The function of the current step, which is not a flatMap. The paths that drop the record go to `done`. */
Record step_apply(Translator *t, Record record, Merge *done);

/* translate_partition.c */

/* Whether reading more of a partition may move it. */
bool operand_may_move(Translator *t, Operand operand);
/* Saves variables around a call that may read more, and gives them back as they are after it. */
Ref roots_push(Translator *t, Operands variables);
Operands roots_pop(Translator *t, Ref roots, Operands variables);

/* The whole of a pass. */
void translate_partition(Translator *t);
void translate_chain(Translator *t);
void translate_combiner(Translator *t);
