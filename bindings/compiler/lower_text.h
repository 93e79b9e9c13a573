/* What the translations of the string, utf8 and helper functions share. */
#pragma once

#include "compiler/lowering.h"

#define MAY_TEXT (MAY_STRING | MAY_NUMBER) /* what the library takes for a string */

/* Arguments by their index, from 0. */
static inline Operand text_argument(Translator *t, Operands arguments, int index) {
    return to_string(t, operands_at(t, arguments, index));
}

static inline Ref integer_argument(Translator *t, Operands arguments, int index) {
    return to_integer(t, operands_at(t, arguments, index));
}

static inline Ref optional_integer_argument(Translator *t, Operands arguments, int index, int64_t absent) {
    return to_optional_integer(t, operands_at(t, arguments, index), ir_int(translator_ir(t), absent));
}

/* The address and size of a string's bytes, as the two arguments that make a Slice. */
#define SLICE_OF(text) (text).bits, (text).size

/* The offset for a position that starts a range, counted as in string.sub. It may be past the end. */
Ref start_offset(Translator *t, Operand text, Ref position);
/* The bytes between two offsets. */
Operand text_between(Translator *t, Operand text, Ref start, Ref end);
/* Calls a function such as text_of_bytes with all the arguments. */
Operands text_of_integers(Translator *t, Operands arguments,
                          Slice (*function)(Arena *, const int64_t *, size_t));

/* A PatternScan at the start of a text. */
Ref scan_begin(Translator *t);
/* A condition: whether `needle` occurs at or after `from`, which is within the text; and if so, where.
 * Searches that each go on from the end of the last are quicker if they share a `scan`, which may be 0. */
Ref search_plain(Translator *t, Operand text, Operand needle, Ref from, Ref scan, Ref *offset);

Operands lower_find(Translator *t, Operands arguments);
Operands lower_match(Translator *t, Operands arguments);
Operands lower_gmatch(Translator *t, Operands arguments);
Operands lower_gsub(Translator *t, Operands arguments);
Operands lower_unpack(Translator *t, Operands arguments);
