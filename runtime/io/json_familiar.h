/* A shortcut for the JSON objects that files mostly hold: small ones, with keys that earlier ones had. It
 * expects each key where it came last time, and encodes in one pass. It declines whatever is unusual or
 * wrong, so json.c alone defines what a text means and what its faults are. */
#pragma once

#include "record/table.h"

typedef struct JsonFamiliar JsonFamiliar;

/* NULL when memory runs out. */
JsonFamiliar *json_familiar_new(void);
/* Accepts NULL. */
void json_familiar_delete(JsonFamiliar *self);
/* As json_parse, but false if it declines, or if memory runs out. */
bool json_familiar_parse(JsonFamiliar *self, Slice text, Arena *arena, Value *value);
