/* sparkl.split and sparkl.trim, for the interpreter and compiled code alike. They need no READ_AHEAD. */
#pragma once

#include "library/text.h"

/* The end of the field that starts at `from`: the next separator, which is not empty, or text.size. The
 * next field starts after that separator; a field that ends at text.size is the last. */
size_t field_end(Slice text, Slice separator, size_t from);
/* A view without the ASCII white space at either end. */
Slice text_trim(Slice text);
