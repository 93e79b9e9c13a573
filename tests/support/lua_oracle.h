/* Stock Lua as the judge of code that must behave as it does. */
#pragma once

#include <lua.h>

#include "base/random.h"
#include "library/text.h"

typedef struct Oracle {
    lua_State *L;
    Arena arena; /* for the test's own use */
    Random random;
} Oracle;

/* What a call returned. Strings last until the next call. */
typedef struct Answer {
    bool raised;
    size_t count;
    const Value *values; /* with a nil after the last */
} Answer;

void oracle_open(Oracle *oracle, uint64_t seed);
void oracle_close(Oracle *oracle);

/* Calls the function that a Lua expression, such as "string.rep", gives. The arguments are scalars or
 * strings. */
Answer oracle_call(Oracle *oracle, const char *function, const Value *arguments, size_t count);
#define ORACLE_CALL(oracle, function, ...)                                                                   \
    oracle_call(oracle, function, (Value[]){__VA_ARGS__}, sizeof((Value[]){__VA_ARGS__}) / sizeof(Value))

/* Same kind, and same bits or bytes. */
bool oracle_same(Value a, Value b);
/* Fails the test unless `got` is the first result, or is declined exactly when Lua raised an error. */
void oracle_expect(Oracle *oracle, Answer answer, Value got);
/* The last call, for a message. */
const char *oracle_last_call(Oracle *oracle);

static inline Value text_as_value(Slice text) {
    return text.bytes ? value_string(text.bytes, text.size) : value_declined();
}

/* Under `bound`. */
size_t oracle_draw(Oracle *oracle, size_t bound);
/* Up to `most` of the pieces, joined. More of them follow the text, to mislead code that reads ahead. */
Slice oracle_draw_text(Oracle *oracle, const char *const *pieces, size_t piece_count, size_t most);
/* Of every size, with the ends of the range and exact halves among them. */
int64_t oracle_draw_integer(Oracle *oracle);
double oracle_draw_float(Oracle *oracle);
/* `quick`, or a hundred times that in a long run. */
size_t oracle_rounds(size_t quick);
