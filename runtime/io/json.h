/* JSON text to values. Integers stay exact. null is an absent field in an object, and VALUE_NULL anywhere
 * else. Of two fields with one name, the later counts. */
#pragma once

#include "record/table.h"

/* An empty map has the form of an empty list, and any object may lose its fields; so all have this class. */
#define JSON_OBJECT_CLASS "{}"

static inline bool json_is_space(char byte) {
    return (unsigned char)byte <= ' ' && (byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r');
}

typedef struct JsonParser JsonParser;

JsonParser *json_parser_new(Error *error);
/* Accepts NULL. */
void json_parser_delete(JsonParser *parser);
/* The text is one value, with READ_AHEAD readable bytes after it. The value's bytes go in the arena. */
bool json_parse(JsonParser *parser, Slice text, Arena *arena, Value *value, Error *error);
