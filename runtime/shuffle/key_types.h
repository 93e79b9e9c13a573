/* Sets of the types that keys have, for telling a join that can match nothing. */
#pragma once

#include "record/batch.h"

/* A bit for each type, at the first ValueKind that has it. */
static inline unsigned key_types_of(const Batch *batch) {
    unsigned kinds = 0;
    for (size_t i = 0; i < batch->count; i++) kinds |= 1U << batch->keys[i].kind;
    const unsigned second = 1U << VALUE_TRUE | 1U << VALUE_FLOAT | 1U << VALUE_MAP;
    const unsigned third = 1U << VALUE_OBJECT;
    return (kinds & ~(second | third)) | (kinds & second) >> 1 | (kinds & third) >> 2;
}

/* Appends words such as "number and string". */
static inline void key_types_describe(unsigned types, Buffer *text) {
    for (uint32_t kind = 0; types; kind++, types >>= 1)
        if (types & 1)
            buffer_printf(text, "%s%s", value_type_name((Value){.kind = kind}), types > 1 ? " and " : "");
}
