/* What a user's function read as it ran, so that a later run can tell whether a stored result still holds.
 * Each sighting is a note: {operation, read = {kind, name, stamp}}. */
#pragma once

#include "record/codec.h"

/* Set `notes` and `operation`, and zero the rest. */
typedef struct Witness {
    Buffer *notes; /* a task's, or any other */
    uint32_t operation;
    uint64_t recent[16]; /* digests of names just noted, which are not noted again */
} Witness;

typedef enum ReadKind {
    READ_FILE,
    READ_VARIABLE,
    READ_UNKNOWABLE, /* it cannot be checked later; its name completes "it depends on", as "the clock" does */
    READ_CIRCUMSTANCE, /* something that a history has, but that matters only if a task has used it */
} ReadKind;

#define CIRCUMSTANCE_IDS "ids"       /* of the operations, which seed their random numbers */
#define CIRCUMSTANCE_SEARCH "search" /* where modules are looked for */

typedef struct Read {
    ReadKind kind;
    const char *name;
    uint64_t stamp; /* of a file or variable, as it was when it was read */
} Read;

/* Call before the file is opened for reading. It need not exist. */
Read read_of_file(const char *path);
Read read_of_variable(const char *name);
void witness_note(Witness *witness, Read read);

/* These take the `read` of a note. Nil unless it is unknowable; then what it was. */
Value read_unknowable(Value read);
/* Whether the file or variable differs from when it was read. If so, appends a few words that say which. */
bool read_has_changed(Value read, Buffer *why);
/* The same for any of the reads, one after another. */
bool reads_have_changed(Slice reads, Buffer *why);
bool reads_use_circumstance(Slice reads, const char *name);
