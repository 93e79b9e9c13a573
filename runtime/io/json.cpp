#include "io/json.h"

#include <simdjson.h>

bool json_is_utf8(const char *text, size_t size) {
    return simdjson::validate_utf8(text, size);
}
