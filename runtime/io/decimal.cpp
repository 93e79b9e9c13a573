/* C++ has what C lacks here: shortest round-trip floats, and conversions that ignore the locale. */
#include "io/decimal.h"

#include <algorithm>
#include <charconv>
#include <cmath>

template <typename Number> static bool read_whole(const char *text, size_t size, Number *number) {
    std::from_chars_result result = std::from_chars(text, text + size, *number);
    return result.ec == std::errc() && result.ptr == text + size;
}

char *decimal_write_integer(char *to, int64_t integer) {
    return std::to_chars(to, to + DECIMAL_LIMIT, integer).ptr;
}

char *decimal_write_float(char *to, double real) {
    if (std::isnan(real)) return std::copy_n("nan", 3, to);
    double size = std::fabs(real);
    if (size != 0 && (size < 1e-4 || size >= 1e16))
        return std::to_chars(to, to + DECIMAL_LIMIT, real, std::chars_format::scientific).ptr;
    char *end = std::to_chars(to, to + DECIMAL_LIMIT, real, std::chars_format::fixed).ptr;
    return std::trunc(real) == real ? std::copy_n(".0", 2, end) : end;
}

bool decimal_read_integer(const char *text, size_t size, int64_t *integer) {
    return read_whole(text, size, integer);
}

bool decimal_read_float(const char *text, size_t size, double *real) {
    return read_whole(text, size, real);
}
