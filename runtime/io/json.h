/* JSON text to values, on simdjson. Integers stay exact; null is an absent field in an object, and
 * VALUE_NULL anywhere else; of two fields with one name, the later counts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

bool json_is_utf8(const char *text, size_t size);

#ifdef __cplusplus
}
#endif
