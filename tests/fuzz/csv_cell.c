/* Any bytes as a typed cell: an error, or a value whose own text reads back as the same. */
#include <assert.h>

#include "io/csv_types.h"
#include "io/value_text.h"
#include "record/order.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    CellStyle style = {.type = (CellType)(CELL_NUMBER + data[0] % 4), .usually_comma = data[0] & 4};
    Slice cell = {(const char *)data + 1, size - 1};
    char room[DATE_TEXT_LIMIT], other_room[DATE_TEXT_LIMIT];
    Value value, again;
    Error error;
    cell_style_learn(&style, cell);
    if (!cell_read(&style, cell, room, &value, &error)) return 0;
    Buffer text = {0};
    assert(text_write(value, &text, &error));
    assert(cell_read(&(CellStyle){.type = style.type}, buffer_slice(&text), other_room, &again, &error));
    assert(value.kind == again.kind && value_equal(value, again));
    buffer_destroy(&text);
    return 0;
}
