/* JSON text to values. Integers stay exact. null is an absent field in an object, and VALUE_NULL anywhere
 * else. Of two fields with one name, the later counts. */
#pragma once

#include "record/table.h"

typedef struct JsonParser JsonParser;

JsonParser *json_parser_new(Error *error);
/* Accepts NULL. */
void json_parser_delete(JsonParser *parser);
/* The text is one value, with READ_AHEAD readable bytes after it. The value's bytes go in the arena. */
bool json_parse(JsonParser *parser, Slice text, Arena *arena, Value *value, Error *error);
