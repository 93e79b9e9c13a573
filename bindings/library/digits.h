/* What reading and writing decimal numbers share. */
#pragma once

#include <stdint.h>

#define WORD_DIGITS 19 /* any number with this many digits fits in a word */
#define EACH_BYTE(byte) (0x0101010101010101U * (byte))

typedef unsigned __int128 DoubleWord;

extern const uint64_t powers_of_ten[WORD_DIGITS + 1];
