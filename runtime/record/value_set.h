/* Encoded values without repeats, in the order of their first coming. A zeroed ValueSet is empty and ready.
 */
#pragma once

#include "record/codec.h"

typedef struct ValueSet {
    Buffer bytes; /* may hold repeats, up to about as many as it has distinct values */
    size_t settled_size;
} ValueSet;

/* A failure sticks in `bytes`. */
void value_set_add(ValueSet *set, Value value);
void value_set_add_all(ValueSet *set, Slice values);
/* The values, one after another. */
Slice value_set_values(ValueSet *set);
/* Appends the values as a list. */
void value_set_append_list(ValueSet *set, Buffer *list);
void value_set_destroy(ValueSet *set);
