/* Matching patterns that are known only at run time, and gsub's replacements. The rules in text.h apply. */
#pragma once

#include "library/pattern.h"

/* Remembers parsed patterns, for one thread. A NULL pointer is an empty cache. */
typedef struct PatternCache PatternCache;

/* NULL declines. The pattern is valid until the cache's next call. */
const Pattern *pattern_cache_get(PatternCache **cache, Slice source, PatternUse use);
void pattern_cache_delete(PatternCache *cache);

/* The first match at or after `from`, which is at most text.size. */
bool pattern_search(const Pattern *pattern, Slice text, size_t from, Span *match);
/* The next match of gmatch or gsub. */
bool pattern_next(const Pattern *pattern, Slice text, PatternScan *scan, Span *match);
/* What match and gmatch give as result `index`, from 0: a string, a position, or nil past the last. */
Value pattern_result(const Pattern *pattern, Slice text, const Span *match, size_t index);

/* Adds gsub's replacement string for one match, with %0 to %9 and %% expanded. `shape` is the pattern's
 * pattern_shape, which generated code can hold as a constant. */
void replacement_add(TextBuilder *builder, Arena *arena, Slice replacement, const char *text,
                     const Span *match, uint64_t shape);
uint64_t pattern_shape(const Pattern *pattern);
