#include "library/fields.h"

#include "library/ascii.h"

size_t field_end(Slice text, Slice separator, size_t from) {
    int64_t found = text_find(text, separator, from);
    return found < 0 ? text.size : (size_t)found;
}

Slice text_trim(Slice text) {
    while (text.size && ascii_is_space(text.bytes[text.size - 1])) text.size--;
    while (text.size && ascii_is_space(text.bytes[0])) text = (Slice){text.bytes + 1, text.size - 1};
    return text;
}
