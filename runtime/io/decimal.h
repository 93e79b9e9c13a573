/* Numbers to and from decimal text, exactly and whatever the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DECIMAL_LIMIT 32 /* the room that writing needs; each returns the end */

char *decimal_write_integer(char *to, int64_t integer);
/* The shortest text that reads back as the same float, and not as an integer: 0.1, 2.0, 1e+100, -inf, nan. */
char *decimal_write_float(char *to, double real);

/* Each is false unless the whole text is a number in range. */
bool decimal_read_integer(const char *text, size_t size, int64_t *integer);
bool decimal_read_float(const char *text, size_t size, double *real);

#ifdef __cplusplus
}
#endif
