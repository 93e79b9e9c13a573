/* Any bytes as JSON: the same however the file is cut, and a value that is read survives being written. */
#include "io/json.h"
#include "io/value_text.h"
#include "support/read_splits.h"

static void assert_round_trip(Slice given) {
    Error error;
    JsonParser *parser = json_parser_new(&error);
    Buffer text = {0};
    Arena arena = {0};
    Value value, again;
    buffer_append(&text, given.bytes, given.size);
    if (json_parse(parser, buffer_slice(&text), &arena, &value, &error)) {
        buffer_clear(&text);
        assert(json_write(value, &text, &error) &&
               json_parse(parser, buffer_slice(&text), &arena, &again, &error));
        assert(value.kind == again.kind);
        assert(value_is_view(value) ? slice_equal(value_slice(value), value_slice(again))
                                    : value.integer == again.integer);
    }
    json_parser_delete(parser);
    buffer_destroy(&text);
    arena_destroy(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    Slice text = {(const char *)data + 1, size - 1};
    const Field options[] = {{value_text("lines"), data[0] & 1 ? value_boolean(false) : value_nil()},
                             {value_text("onError"), data[0] & 2 ? value_text("skip") : value_nil()}};
    assert_same_when_split("json", text, 2 + data[0] / 32, options);
    assert_round_trip(text);
    return 0;
}
