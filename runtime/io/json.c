#include "io/json.h"

#include <stdlib.h>

#include "base/random.h"
#include "io/json_encoding.h"
#include "io/json_familiar.h"
#include "io/json_tokens.h"
#include "record/order.h"

#define SHAPE_COUNT 256

_Static_assert(READ_AHEAD >= JSON_PADDING, "the parser reads past the text");
_Static_assert((int)JSON_NULL == (int)VALUE_NULL && (int)JSON_STRING == (int)VALUE_STRING,
               "scalars share kinds");

/* A map's keys are sorted. Objects mostly repeat a few lists of keys, so each list is sorted only once. */
typedef struct Shape {
    size_t field_count;
    Buffer written; /* in the text's order: each key's size, whether it is null, and its bytes */
    Buffer keys;    /* those that are kept, sorted and encoded */
    Buffer order;   /* for each of them, a uint32_t: its place in the text */
} Shape;

struct JsonParser {
    JsonFamiliar *familiar;
    JsonTokenizer *tokenizer;
    const JsonToken **stack; /* the fields of the objects that are being written */
    size_t stack_capacity;
    bool failed;
    Shape shapes[SHAPE_COUNT];
};

JsonParser *json_parser_new(Error *error) {
    JsonParser *parser = memory_new(1, sizeof *parser, error);
    if (!parser) return NULL;
    parser->tokenizer = json_tokenizer_new(VALUE_DEPTH_LIMIT);
    parser->familiar = json_familiar_new();
    if (parser->tokenizer && parser->familiar) return parser;
    json_parser_delete(parser);
    error_no_memory(error);
    return NULL;
}

void json_parser_delete(JsonParser *parser) {
    if (!parser) return;
    for (Shape *shape = parser->shapes; shape < parser->shapes + SHAPE_COUNT; shape++) {
        buffer_destroy(&shape->written);
        buffer_destroy(&shape->keys);
        buffer_destroy(&shape->order);
    }
    json_tokenizer_delete(parser->tokenizer);
    json_familiar_delete(parser->familiar);
    free(parser->stack);
    free(parser);
}

static inline Value scalar_of(const JsonToken *token) {
    return (Value){.kind = token->kind, .size = token->size, .integer = token->integer};
}

static inline const JsonToken *token_after(const JsonToken *token) {
    return token + 1 + (token->kind >= JSON_ARRAY ? token->size : 0);
}

/* A field is the token of its key. */
static inline uint32_t field_mark(const JsonToken *field) {
    return field->size * 2 + (field[1].kind == JSON_NULL);
}

static bool shape_fits(const Shape *shape, const JsonToken *const *fields, size_t count) {
    const char *written = shape->written.bytes;
    if (shape->field_count != count) return false;
    for (size_t i = 0; i < count; written += sizeof(uint32_t) + fields[i++]->size)
        if (load_u32(written) != field_mark(fields[i]) ||
            !json_bytes_equal(written + sizeof(uint32_t), fields[i]->bytes, fields[i]->size))
            return false;
    return true;
}

static int compare_places(const void *a, const void *b, void *fields) {
    uint32_t first = load_u32(a), second = load_u32(b);
    const JsonToken *const *keys = fields;
    int order = value_compare(scalar_of(keys[first]), scalar_of(keys[second]));
    return order ? order : (first > second) - (first < second);
}

static bool shape_learn(Shape *shape, const JsonToken **fields, size_t count) {
    shape->field_count = 0;
    buffer_clear(&shape->written);
    buffer_clear(&shape->keys);
    buffer_clear(&shape->order);
    uint32_t *order = (uint32_t *)buffer_reserve(&shape->order, count * sizeof *order);
    if (!order) return false;
    for (uint32_t i = 0; i < count; i++) {
        order[i] = i;
        buffer_append(&shape->written, &(uint32_t){field_mark(fields[i])}, sizeof(uint32_t));
        buffer_append(&shape->written, fields[i]->bytes, fields[i]->size);
    }
    qsort_r(order, count, sizeof *order, compare_places, fields);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const JsonToken *field = fields[order[i]];
        if (field[1].kind == JSON_NULL) continue;
        if (i + 1 < count && value_equal(scalar_of(field), scalar_of(fields[order[i + 1]]))) continue;
        value_append(&shape->keys, scalar_of(field));
        order[kept++] = order[i];
    }
    shape->order.size = kept * sizeof *order;
    if (shape->written.failed || shape->keys.failed) return false;
    shape->field_count = count;
    return true;
}

/* These write an encoding and return its end. They may use the stack from `top` on. */

static char *write_container(JsonParser *parser, const JsonToken *token, char *to, const JsonToken **top);

static inline char *write_value(JsonParser *parser, const JsonToken *token, char *to, const JsonToken **top) {
    return token->kind < JSON_ARRAY ? json_value_write(to, scalar_of(token))
                                    : write_container(parser, token, to, top);
}

static char *write_array(JsonParser *parser, const JsonToken *array, char *to, const JsonToken **top) {
    char *end = to + 9;
    size_t count = 0;
    for (const JsonToken *item = array + 1; item <= array + array->size; item = token_after(item), count++)
        end = write_value(parser, item, end, top);
    return json_table_finish(to, TAG_LIST, count, end);
}

static char *write_object(JsonParser *parser, const JsonToken *object, char *to, const JsonToken **top) {
    size_t count = 0;
    uint64_t hash = 0;
    for (const JsonToken *field = object + 1; field <= object + object->size;
         field = token_after(field + 1)) {
        top[count++] = field;
        hash = bits_rotate(hash, 7) + field_mark(field) +
               (field->size ? (uint64_t)(unsigned char)field->bytes[0] << 32 : 0);
    }
    Shape *shape = &parser->shapes[bits_mix(hash) % SHAPE_COUNT];
    if (count && !shape_fits(shape, top, count) && !shape_learn(shape, top, count)) parser->failed = true;
    size_t kept = count && !parser->failed ? shape->order.size / sizeof(uint32_t) : 0;
    if (kept == 0) return json_object_finish(to, 0, 0, NULL);

    const JsonToken **values = top + count; /* an object within may take the shape's place */
    for (size_t i = 0; i < kept; i++)
        values[i] = top[load_u32(shape->order.bytes + i * sizeof(uint32_t))] + 1;
    size_t keys_size = shape->keys.size;
    char *end = mempcpy(to + JSON_OBJECT_HEADER, shape->keys.bytes, keys_size);
    for (size_t i = 0; i < kept; i++) end = write_value(parser, values[i], end, values + kept);
    return json_object_finish(to, kept, keys_size, end);
}

static char *write_container(JsonParser *parser, const JsonToken *token, char *to, const JsonToken **top) {
    return (token->kind == JSON_ARRAY ? write_array : write_object)(parser, token, to, top);
}

static bool reserve_stack(JsonParser *parser, size_t count, Error *error) {
    while (parser->stack_capacity < count)
        if (!array_grow(&parser->stack, &parser->stack_capacity, parser->stack_capacity,
                        sizeof(const JsonToken *), error))
            return false;
    return true;
}

bool json_parse(JsonParser *parser, Slice text, Arena *arena, Value *value, Error *error) {
    if (json_familiar_parse(parser->familiar, text, arena, value)) return true;
    JsonTokens parsed;
    if (!json_tokenize(parser->tokenizer, text.bytes, text.size, &parsed))
        return parsed.fault ? error_set(error, ERROR_DATA, "bad JSON: %s", parsed.fault)
                            : error_no_memory(error);
    size_t count = (size_t)(token_after(parsed.tokens) - parsed.tokens);
    /* A key's spare bytes cover its map's header. */
    size_t most = parsed.string_bytes + count * VALUE_HEADER_LIMIT + parsed.objects * JSON_CLASS_HEADER;
    if (most > VALUE_SIZE_LIMIT)
        return error_set(error, ERROR_DATA, "the JSON value is too large for one record");
    char *bytes = arena_alloc(arena, most + SHORT_TEXT);
    if (!bytes) return error_no_memory(error);
    if (!reserve_stack(parser, count, error)) return false;
    parser->failed = false;
    write_value(parser, parsed.tokens, bytes, parser->stack);
    value_read(bytes, value);
    return !parser->failed || error_no_memory(error);
}
