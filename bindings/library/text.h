/* Lua 5.4's string library on views, for compiled code: the same bytes as the interpreter gives in the C
 * locale, with no lua_State.
 *
 * All of bindings/library follows these rules. A text has READ_AHEAD readable bytes after it, and so has
 * every result, which is either in the arena or a view of an argument. A function declines whatever would
 * raise an error in Lua, a failed allocation and a result past VALUE_SIZE_LIMIT, so that the interpreter
 * decides. A Slice declines with NULL bytes, and a Value with the kind VALUE_DECLINED.
 *
 * Slices and Values are passed within the first six words of arguments, so that generated code can pass
 * each, and take one back, as two words. */
#pragma once

#include "record/value.h"

enum { VALUE_DECLINED = 255 };

static inline Value value_declined(void) {
    return (Value){.kind = VALUE_DECLINED};
}

#define TEXT_DECLINED ((Slice){NULL, 0})

/* Negative, zero or positive. */
int64_t text_compare(Slice a, Slice b);
/* The offset of the first `needle` at or after `from`, which is at most text.size; or -1. */
int64_t text_find(Slice text, Slice needle, size_t from);

/* Joins strings and numbers, as `..` and table.concat do. Any other value declines. */
Slice text_concat(Arena *arena, const Value *parts, size_t count);
Slice text_join(Arena *arena, const Value *parts, size_t count, Slice separator);

Slice text_upper(Arena *arena, Slice text);
Slice text_lower(Arena *arena, Slice text);
Slice text_reverse(Arena *arena, Slice text);
Slice text_repeat(Arena *arena, Slice text, int64_t times, Slice separator);
/* string.char */
Slice text_of_bytes(Arena *arena, const int64_t *codes, size_t count);

/* string.format. Declines a table, %p, and %q of a float. */
Slice text_format(Arena *arena, Slice format, const Value *arguments, size_t count);

/* A string written piece by piece at the end of an arena. A zeroed one is empty. Other allocations may come
 * between the pieces. A failure sticks, and makes text_builder_finish decline. */
typedef struct TextBuilder {
    char *bytes;
    size_t size, capacity;
    size_t failed; /* a word, so that generated code sees four */
} TextBuilder;

bool text_builder_grow(TextBuilder *builder, Arena *arena, size_t more);

/* Room for `more` bytes at the end, or NULL. The caller adds what it wrote to `size`. */
static inline char *text_builder_reserve(TextBuilder *builder, Arena *arena, size_t more) {
    if (UNLIKELY(builder->capacity - builder->size <= more) && !text_builder_grow(builder, arena, more))
        return NULL;
    return builder->bytes + builder->size;
}

void text_builder_add(TextBuilder *builder, Arena *arena, Slice piece);
/* A string or a number; any other value is a failure. */
void text_builder_add_value(TextBuilder *builder, Arena *arena, Value value);
Slice text_builder_finish(TextBuilder *builder, Arena *arena);

/* The latest long results of text_append, newest first. Zero it at first, and when the arena is reset. */
typedef struct GrowingTexts {
    TextBuilder latest[4];
} GrowingTexts;

/* text_concat for `s = s .. x` in a loop: a first part that is one of the latest results grows in place, so
 * that time and memory are linear. */
Slice text_append(Arena *arena, GrowingTexts *growing, const Value *parts, size_t count);
