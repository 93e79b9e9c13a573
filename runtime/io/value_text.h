/* Values as people and other programs read them. */
#pragma once

#include "record/table.h"

/* Appends valid JSON, or refuses what JSON cannot hold: NaN, infinities, strings that are not UTF-8, keys
 * that are tables, and two keys with one spelling. A hole is null, and a class is left out. */
bool json_write(Value value, Buffer *text, Error *error);
/* Appends a string's bytes, a number in its shortest form, or a table as JSON in which any bytes and floats
 * are allowed. Nil is nothing. */
bool text_write(Value value, Buffer *text, Error *error);
