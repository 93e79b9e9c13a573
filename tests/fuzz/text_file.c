/* Any bytes as lines or delimited records: the same however the file is cut. */
#include "support/read_splits.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t delimiter = size ? data[0] % 4 : 0;
    if (size < 1 + delimiter) return 0;
    const char *bytes = (const char *)data + 1;
    const Field options[] = {
        {value_text("delimiter"), delimiter ? value_string(bytes, delimiter) : value_nil()},
        {value_text("encoding"), data[0] & 4 ? value_text("UTF-16LE") : value_nil()}};
    assert_same_when_split("text", (Slice){bytes + delimiter, size - 1 - delimiter}, 2 + data[0] / 32,
                           options);
    return 0;
}
