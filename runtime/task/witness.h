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

/* Call before the file is opened for reading. It need not exist. */
void witness_file(Witness *witness, const char *path);
void witness_variable(Witness *witness, const char *name);
/* Something that cannot be checked later. `what` completes "it depends on", as "the clock" does. */
void witness_unknowable(Witness *witness, const char *what);

/* These take the `read` of a note. Nil unless it is unknowable; then what it was. */
Value read_unknowable(Value read);
/* Whether the file or variable differs from when it was read. If so, appends a few words that say which. */
bool read_has_changed(Value read, Buffer *why);
/* The same for any of the reads, one after another. */
bool reads_have_changed(Slice reads, Buffer *why);
