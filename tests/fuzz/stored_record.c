/* Whatever values_validate accepts can be read, hashed, compared and described. */
#include <assert.h>

#include "record/order.h"
#include "record/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Slice bytes = {(const char *)data, size};
    Error error;
    Value a, b;
    if (!values_validate(bytes, 2, &error) || !values_next(&bytes, &a) || !values_next(&bytes, &b)) return 0;
    int order = value_compare(a, b), reverse = value_compare(b, a);
    assert((order < 0) == (reverse > 0) && value_compare(a, a) == 0);
    assert((value_hash(a) == value_hash(b)) || order != 0);
    Buffer text = {0};
    value_describe(a, 80, &text);
    buffer_destroy(&text);
    return 0;
}
