/* The public sparkl_value has the layout of a Value, so batches cross the API without being converted. */
#pragma once

#include "record/batch.h"
#include "sparkl.h"

_Static_assert(sizeof(sparkl_value) == sizeof(Value) &&
                   offsetof(sparkl_value, size) == offsetof(Value, size) &&
                   offsetof(sparkl_value, bytes) == offsetof(Value, bytes),
               "sparkl_value and Value have one layout");
_Static_assert((int)SPARKL_INTEGER == (int)VALUE_INTEGER && (int)SPARKL_OBJECT + 1 == (int)VALUE_KINDS,
               "sparkl_type and ValueKind have one order");

static inline sparkl_value value_to_host(Value value) {
    return (sparkl_value){.type = value.kind, .size = value.size, .integer = value.integer};
}

static inline const sparkl_value *values_to_host(const Value *values) {
    return (const sparkl_value *)values;
}

/* A host that fills in a value by hand may leave anything in the fields that its type does not use. */
static inline Value value_from_host(sparkl_value value) {
    return (Value){
        .kind = value.type,
        .size = value.type >= SPARKL_STRING ? value.size : 0,
        .integer = value.type >= SPARKL_INTEGER ? value.integer : 0,
    };
}

/* Why the value cannot be taken, or NULL. */
static inline const char *host_value_fault(sparkl_value value) {
    if (value.type < SPARKL_STRING) return NULL;
    if (value.type > SPARKL_OBJECT) return "a value has no valid type";
    if (value.size > VALUE_SIZE_LIMIT) return "a string has 2 GiB or more";
    return value.size && !value.bytes ? "a string's bytes are NULL" : NULL;
}

/* A zeroed one is ready. With `records.pairs` it takes pairs; with `takes_splits`, splits and their
 * locations, which it holds as pairs. */
struct sparkl_output {
    BatchBuilder records;
    bool takes_splits;
    bool takes_nil;
    bool failed;
    Buffer table; /* the one being made */
    Error error;
};

/* Makes it ready for the next callback. */
void output_reset(sparkl_output *output);
/* False, with the error, if the callback has failed. */
bool output_check(const sparkl_output *output, Error *error);
void output_destroy(sparkl_output *output);
