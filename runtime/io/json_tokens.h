/* The thin layer over simdjson: a JSON text as a flat list of tokens, in document order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JSON_PADDING 64 /* readable bytes that a text needs after it */

typedef enum JsonKind {
    JSON_NULL = 1,
    JSON_FALSE,
    JSON_TRUE,
    JSON_INTEGER,
    JSON_FLOAT,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT
} JsonKind;

/* An array is followed by its items, and an object by each key and its value. */
typedef struct JsonToken {
    uint32_t kind;
    uint32_t size; /* a string's bytes; or how many tokens an array or object has within it */
    union {
        int64_t integer;
        double real;
        const char *bytes;
    };
} JsonToken;

typedef struct JsonTokens {
    const JsonToken *tokens; /* valid until the next text; each string has JSON_PADDING after it too */
    size_t string_bytes, objects;
    const char *fault; /* why the text was refused; NULL if memory ran out */
} JsonTokens;

typedef struct JsonTokenizer JsonTokenizer;

/* NULL when memory runs out. */
JsonTokenizer *json_tokenizer_new(size_t depth_limit);
void json_tokenizer_delete(JsonTokenizer *tokenizer);
bool json_tokenize(JsonTokenizer *tokenizer, const char *text, size_t size, JsonTokens *tokens);

bool json_is_utf8(const char *text, size_t size);

#ifdef __cplusplus
}
#endif
