/* Finds the code that adds to a table's entry, or starts it if it is absent, however that is written:
 *
 *     if t[k] then t[k] = t[k] + x else t[k] = x end
 *     local n = t[k]; t[k] = n and n + x or x
 *     if not t[k] then t[k] = 0 end; t[k] = t[k] + x
 *
 * What it finds holds for a table of numbers without metamethods, where x is a number. */
#pragma once

#include "compiler/flow.h"

typedef struct Increment {
    int end;  /* the instruction at which every way goes on */
    int last; /* the highest one before that */
    int amount_register;
    Value amount;          /* nil if it is in the register */
    bool starts_as_amount; /* an absent entry becomes x, rather than 0 + x */
    Registers mentioned, written;
} Increment;

/* Whether one starts with the instruction at `pc`, which then reads the entry. */
bool increment_find(const Prototype *prototype, int pc, Increment *increment);
/* Whether the entry is all that it changes, so that its instructions can be skipped. */
bool increment_stands_alone(const Increment *increment, const Flow *flow, int pc);
