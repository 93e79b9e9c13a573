/* What compiled code works on while it runs: its frame, and tables in native form.
 * A function here that returns false or NULL declines the record. */
#pragma once

#include <stdatomic.h>

#include "compiler/hash.h"
#include "library/matcher.h"
#include "record/batch.h"

/* In compiled code a Value has one of these kinds, or one up to VALUE_STRING. */
enum {
    KIND_TABLE = VALUE_KINDS, /* `bytes` is a Table */
    KIND_FUNCTION,            /* `size` names the code, and `bytes` is a Table of what it captures, or NULL */
    KIND_OPAQUE,              /* a userdata or coroutine, by its address */
};

/* A set of kinds. */
typedef uint32_t Kinds;
enum {
    MAY_NIL = 1 << VALUE_NIL,
    MAY_NULL = 1 << VALUE_NULL,
    MAY_FALSE = 1 << VALUE_FALSE,
    MAY_TRUE = 1 << VALUE_TRUE,
    MAY_INTEGER = 1 << VALUE_INTEGER,
    MAY_FLOAT = 1 << VALUE_FLOAT,
    MAY_STRING = 1 << VALUE_STRING,
    MAY_TABLE = 1 << KIND_TABLE,
    MAY_FUNCTION = 1 << KIND_FUNCTION,
    MAY_OPAQUE = 1 << KIND_OPAQUE,
    MAY_BOOLEAN = MAY_FALSE | MAY_TRUE,
    MAY_NUMBER = MAY_INTEGER | MAY_FLOAT,
    MAY_FALSY = MAY_NIL | MAY_FALSE,
    MAY_SCALAR = MAY_NULL | MAY_BOOLEAN | MAY_NUMBER,
    MAY_RECORD = MAY_SCALAR | MAY_STRING | MAY_TABLE,
    MAY_ANY = MAY_NIL | MAY_RECORD | MAY_FUNCTION | MAY_OPAQUE,
};

/* What compiled code takes for granted about a place, and so what decoding must check. */
typedef struct Expected {
    Kinds kinds;
    struct Layout *layout; /* if it may be a table */
} Expected;

typedef struct LayoutField {
    Value key;
    Expected value;
} LayoutField;

typedef struct LayoutClass {
    uint32_t metatable;
    Slice name; /* NULL bytes if the metatable is not registered */
} LayoutClass;

#define METATABLE_LIMIT 6
#define SEEN_KEYS_LIMIT 2048

/* How the tables of one shape are laid out. */
typedef struct Layout {
    uint32_t size; /* of a Table */
    uint32_t field_count;
    LayoutField *fields; /* in the order of their keys: integers, then strings */
    uint32_t integer_fields;
    bool is_tuple;      /* the keys of the fields are 1, 2 and so on, and few enough to encode as a list */
    bool is_array;      /* integer keys are items, not fields, though 0 may be one */
    bool is_sparse;     /* they may be in the hash */
    bool is_dictionary; /* all other keys are in the hash, and there are no fields */
    bool is_complete;   /* decoding may leave nothing out */
    bool uses_contents; /* decoding may not leave out the items and the hash */
    bool keeps_origin;  /* after the fields comes the encoding that the table was decoded from, or nil */
    bool is_lasting;    /* outlives the record, so all that it holds is in Frame.lasting */
    uint32_t length;    /* of every table, if they agree; otherwise 0 */
    Expected item;      /* of the items and the hash */
    Kinds key_kinds;
    uint32_t usual_items, usual_entries;
    const struct Program *program;
    LayoutClass classes[METATABLE_LIMIT];
    Slice keys; /* of the fields, encoded */

    /* The keys of the map decoded last, and the field that each of them goes to, up to the last that does. */
    bool may_nest; /* a table may hold another of this layout, so nothing is remembered */
    size_t seen_size;
    uint32_t seen_count;
    char *seen_keys;
    int16_t *seen_fields;
} Layout;

typedef struct Entry {
    Value key, value;
} Entry;

/* Each 16 bytes of a table are a unit of the undo log. */
typedef struct Table {
    Value *items; /* for the keys from 1 to `count` */
    uint32_t count, capacity;
    Hash *hash;
    uint32_t strays;    /* nil items, and positive integer keys in the hash: with any, `#` is ambiguous */
    uint32_t metatable; /* its anchor in the program, or 0 */
    Layout *layout;
    uint32_t is_pinned; /* a copy of a captured table, or a combiner's root that is out of use */
    uint32_t is_passed; /* it has been given to another function */
    Value fields[];
} Table;

static inline Table *value_table(Value value) {
    return (Table *)(uintptr_t)value.integer;
}

static inline Value table_value(const Table *table) {
    return (Value){.kind = KIND_TABLE, .bytes = (const char *)table};
}

typedef struct Undo {
    void *address;
    Value old;
} Undo;

/* A long string that is stored in many places is copied once, as far as such notes can tell. */
#define SHARED_TEXT 64
typedef struct CopiedText {
    const char *original, *copy;
    size_t size;
} CopiedText;

#define GARBAGE_LIMIT (6 * MIB) /* in `texts` and `scratch`, at which compiled code ends its run */

#define LOOKAHEAD 16 /* records: see lookahead.c */

typedef struct Frame {
    Batch in;
    Value *const *states;
    Value folded; /* the state, with OUTPUT_FOLDED */
    size_t position, end;
    BatchBuilder *out;
    Arena *texts;  /* for new strings and encodings */
    Arena scratch; /* for tables that die with their record */
    Arena lasting;
    size_t largest_hash; /* in bytes, of those made in `lasting` since the latest collection */
    Hash *borrowers;     /* whose queues may have long keys */
    CopiedText kept_last;
    size_t scratch_limit, lasting_limit; /* the first is also for `texts` */
    bool is_full;                        /* one of them has been reached in this run */
    Undo *undo, *undo_next, *undo_end;   /* NULL if no table is lasting */

    const atomic_bool *cancelled;
    PatternCache *patterns;
    struct JsonParser *json_parser;
    Buffer json_text;
    struct KnownDay *days;               /* for os.time */
    GrowingTexts growing;                /* in `texts` */
    const Value *fetched[LOOKAHEAD / 2]; /* the latest places of table_fetch, or NULL */
    size_t fetch_count;
    int64_t depth; /* of calls that are not inlined */
} Frame;

void frame_destroy(Frame *frame);
/* Makes the additions whose keys are borrowed, before those go. */
void frame_settle(Frame *frame);
void frame_reset_scratch(Frame *frame);
bool frame_grow_log(Frame *frame);
/* Takes back the logged writes of this record. */
void frame_undo(Frame *frame);
void *frame_alloc(Frame *frame, bool lasting, size_t size);
/* Moves a string into the lasting arena; any other value stays as it is. */
Value frame_keep(Frame *frame, Value value);

/* A guess at the bytes of Frame.lasting that are in use. A table that only grows leaves less garbage than its
 * size, and would be copied for nothing. */
static inline size_t frame_needs(const Frame *frame, size_t survived) {
    return size_max(survived, frame->largest_hash);
}

static inline void table_clear(Table *table, Layout *layout) {
    *table = (Table){.layout = layout};
    for (size_t i = 0; i < layout->field_count + layout->keeps_origin; i++) table->fields[i] = value_nil();
}

Table *table_new(Frame *frame, Layout *layout);
bool table_reserve(Frame *frame, Table *table, size_t capacity);
#define CURSOR_IN_HASH ((size_t)1 << 32)
/* These reach the items and the hash, but not the fields. `*cursor` starts at 0. */
const Value *table_place(const Table *table, Value key); /* of a nil if the key is absent */
const Value *table_place_of_text(const Table *table, Slice key);
/* The same for a key that is one of a row of words in some text, which are likely to be looked up next. */
const Value *table_place_of_word(const Table *table, Slice key);
/* Starts to load the place of a key that will soon be looked up, in a table that does not change. */
void table_fetch(Frame *frame, const Table *table, Value key);
bool table_assign(Frame *frame, Table *table, Value key, Value value);
/* `table[key] = (table[key] or 0) + amount` in a table of numbers, where nothing is logged. */
bool table_add_at_once(Frame *frame, Table *table, Slice key, Value amount);
/* The same, but it may be put off until the table is read or frame_settle is called. */
bool table_add(Frame *frame, Table *table, Slice key, Value amount);
bool table_advance(const Table *table, size_t *cursor, Entry *entry);
/* The same with a key that may outlive the table: 1, or 0 at the end, or -1 to decline. */
int64_t table_traverse(Frame *frame, const Table *table, size_t *cursor, Entry *entry);
/* The cursor after `key`, or -1. */
int64_t table_cursor_after(const Table *table, Value key);
/* Logs the items from `first`, counting from 0, before they are overwritten. */
bool table_log_items(Frame *frame, Table *table, size_t first);
/* table.insert and table.remove, with positions from 1 that are in range, in a table without strays. */
bool table_insert_at(Frame *frame, Table *table, int64_t position, Value value);
Value table_remove_at(Frame *frame, Table *table, int64_t position);

/* Marks a table and what it holds as passed on. Fails if any of that is captured, or was passed before. */
bool table_pass(Table *table, int64_t depth);

/* Decoding fails for whatever the layout does not expect. */
bool table_decode_into(Frame *frame, Table *table, Layout *layout, Value encoded);
Table *table_decode(Frame *frame, Layout *layout, Value encoded);
/* VALUE_DECLINED if it cannot be stored. */
Value table_encode(Arena *arena, const Table *table);
/* The same for values that hold no native table: a list's items, and a layout's named fields, not all nil. */
Value encode_flat_list(Arena *arena, const Value *items, size_t count);
Value encode_flat_record(Arena *arena, const Value *fields, const Layout *layout);
