/* Any bytes as CSV: well-formed records or an error, and the same however the file is cut. */
#include "support/read_splits.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    const Field options[] = {{value_text("header"), value_boolean(data[0] & 1)},
                             {value_text("onError"), data[0] & 2 ? value_text("skip") : value_nil()}};
    assert_same_when_split("csv", (Slice){(const char *)data + 1, size - 1}, 2 + data[0] / 32, options);
    return 0;
}
