/* The C locale's classes of bytes, whatever locale the host has set. */
#pragma once

#include <stdbool.h>

static inline bool ascii_is_digit(int byte) {
    return byte >= '0' && byte <= '9';
}

static inline bool ascii_is_lower(int byte) {
    return byte >= 'a' && byte <= 'z';
}

static inline bool ascii_is_upper(int byte) {
    return byte >= 'A' && byte <= 'Z';
}

static inline bool ascii_is_letter(int byte) {
    return ascii_is_lower(byte) || ascii_is_upper(byte);
}

static inline bool ascii_is_space(int byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline int ascii_to_lower(int byte) {
    return ascii_is_upper(byte) ? byte + ('a' - 'A') : byte;
}

#define ASCII_NOT_A_DIGIT 36

/* The value of a digit in any base up to 36. */
static inline int ascii_digit_value(int byte) {
    if (ascii_is_digit(byte)) return byte - '0';
    return ascii_is_letter(byte) ? ascii_to_lower(byte) - 'a' + 10 : ASCII_NOT_A_DIGIT;
}
