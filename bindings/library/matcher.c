#include "library/matcher.h"

#include <stdlib.h>

#include "library/ascii.h"
#include "library/lanes.h"
#include "record/order.h"

#define CACHE_SLOTS 64
#define CACHE_SOURCE_LIMIT 1024 /* bytes; a longer pattern is declined */

typedef struct CachedPattern {
    PatternUse use;
    size_t size;
    char source[CACHE_SOURCE_LIMIT];
    Pattern pattern;
} CachedPattern;

/* Two neighbouring slots serve a hash, the newer pattern in the first, so two patterns that alternate never
 * push each other out. */
struct PatternCache {
    CachedPattern *slots[CACHE_SLOTS];
};

static bool holds(const CachedPattern *cached, Slice source, PatternUse use) {
    return cached && cached->use == use && slice_equal((Slice){cached->source, cached->size}, source);
}

const Pattern *pattern_cache_get(PatternCache **cache, Slice source, PatternUse use) {
    if (source.size > CACHE_SOURCE_LIMIT) return NULL;
    if (!*cache && !(*cache = calloc(1, sizeof **cache))) return NULL;
    uint64_t hash = value_hash(value_string(source.bytes, source.size));
    CachedPattern **slots = (*cache)->slots + hash % (CACHE_SLOTS / 2) * 2;
    if (holds(slots[0], source, use)) return &slots[0]->pattern;
    if (holds(slots[1], source, use)) return &slots[1]->pattern;

    CachedPattern *cached = slots[1] ? slots[1] : malloc(sizeof *cached);
    slots[1] = NULL;
    if (!cached || !pattern_parse(&cached->pattern, source, use)) {
        free(cached);
        return NULL;
    }
    cached->use = use;
    cached->size = source.size;
    memcpy(cached->source, source.bytes, source.size);
    slots[1] = slots[0];
    slots[0] = cached;
    return &cached->pattern;
}

void pattern_cache_delete(PatternCache *cache) {
    for (size_t i = 0; cache && i < CACHE_SLOTS; i++) free(cache->slots[i]);
    free(cache);
}

typedef struct Matcher {
    const PatternItem *end;
    const unsigned char *text;
    size_t size;
    Span *match;
} Matcher;

static bool has_member_at(const Matcher *matcher, size_t at, const ByteSet *set) {
    return at < matcher->size && byte_set_has(set, matcher->text[at]);
}

static inline size_t run_end(const Matcher *matcher, size_t at, const ByteSet *set,
                             const ByteRanges *ranges) {
    if (ranges->count > BYTE_RANGE_LIMIT) {
        while (has_member_at(matcher, at, set)) at++;
        return at;
    }
    for (; at < matcher->size; at += sizeof(Lanes)) {
        Lanes bytes = lanes_load(matcher->text + at), members = {0};
        for (int i = 0; i < ranges->count; i++)
            members |= (Lanes)(bytes - ranges->first[i] <= ranges->extent[i]);
        size_t count = lanes_leading(members);
        if (count < sizeof(Lanes)) return size_min(at + count, matcher->size);
    }
    return matcher->size;
}

static size_t item_run_end(const Matcher *matcher, size_t at, const PatternItem *item) {
    return run_end(matcher, at, &item->set, &item->ranges);
}

/* Most gaps between matches are a byte long, and not worth a vector. */
static size_t next_start(const Matcher *matcher, const Pattern *pattern, size_t at) {
    at += has_member_at(matcher, at, &pattern->never_first);
    if (!has_member_at(matcher, at, &pattern->never_first)) return at;
    return run_end(matcher, at, &pattern->never_first, &pattern->never_first_ranges);
}

static bool is_frontier(const Matcher *matcher, size_t at, const ByteSet *set) {
    return !byte_set_has(set, at ? matcher->text[at - 1] : 0) &&
           byte_set_has(set, at < matcher->size ? matcher->text[at] : 0);
}

static bool take_balanced(const Matcher *matcher, const PatternItem *item, size_t *at) {
    if (!has_member_at(matcher, *at, &item->set)) return false;
    size_t depth = 1;
    for (++*at; depth && *at < matcher->size; ++*at) {
        unsigned char byte = matcher->text[*at];
        depth = byte == item->closer ? depth - 1 : depth + (byte == item->opener);
    }
    return depth == 0;
}

static bool take_copy(const Matcher *matcher, Span original, size_t *at) {
    size_t size = original.end - original.start, start = *at;
    *at += size;
    return *at <= matcher->size && memcmp(matcher->text + original.start, matcher->text + start, size) == 0;
}

/* Moves past all that the item can take. */
static bool take_item(const Matcher *matcher, const PatternItem *item, size_t *at) {
    size_t start = *at;
    switch (item->kind) {
    case ITEM_ONE: return has_member_at(matcher, (*at)++, &item->set);
    case ITEM_OPTIONAL: *at += has_member_at(matcher, start, &item->set); return true;
    case ITEM_LONGEST:
    case ITEM_SHORTEST: *at = item_run_end(matcher, start, item); return *at >= start + item->at_least_one;
    case ITEM_FRONTIER: return is_frontier(matcher, start, &item->set);
    case ITEM_BALANCED: return take_balanced(matcher, item, at);
    case ITEM_BACK_REFERENCE: return take_copy(matcher, matcher->match[item->capture], at);
    case ITEM_OPEN: matcher->match[item->capture].start = start; return true;
    case ITEM_CLOSE: matcher->match[item->capture].end = start; return true;
    case ITEM_END: return start == matcher->size;
    }
    return false;
}

/* A quick look that saves most attempts after an item with a choice. */
static bool is_hopeless(const Matcher *matcher, const PatternItem *next, size_t at) {
    next += next < matcher->end && next->kind == ITEM_CLOSE;
    return next < matcher->end && next->kind == ITEM_ONE && !has_member_at(matcher, at, &next->set);
}

/* Recurses once for each item with a real choice, so at most PATTERN_ITEM_LIMIT deep. */
static bool match_items(const Matcher *matcher, const PatternItem *item, size_t at) {
    for (; item < matcher->end; item++) {
        if (item->kind == ITEM_SHORTEST && !item->is_decided) {
            while (is_hopeless(matcher, item + 1, at) || !match_items(matcher, item + 1, at))
                if (!has_member_at(matcher, at++, &item->set)) return false;
            return true;
        }
        size_t shortest = at + item->at_least_one;
        if (!take_item(matcher, item, &at)) return false;
        if ((item->kind == ITEM_LONGEST || item->kind == ITEM_OPTIONAL) && !item->is_decided)
            for (; at > shortest; at--)
                if (!is_hopeless(matcher, item + 1, at) && match_items(matcher, item + 1, at)) return true;
    }
    matcher->match[0].end = at;
    return true;
}

static bool search(const Pattern *pattern, Slice text, size_t from, int64_t last_end, Span *match) {
    Matcher matcher = {pattern->items + pattern->item_count, (const unsigned char *)text.bytes, text.size,
                       match};
    for (size_t start = from; start <= text.size; start++) {
        if (!pattern->is_anchored) start = next_start(&matcher, pattern, start);
        match[0].start = start;
        if (match_items(&matcher, pattern->items, start)) {
            if ((int64_t)match[0].end != last_end) return true;
        } else if (pattern->is_anchored) {
            return false;
        } else if (pattern->fails_by_runs) {
            start = item_run_end(&matcher, start, &pattern->items[pattern_skip_captures(pattern, 0)]);
        }
    }
    return false;
}

bool pattern_search(const Pattern *pattern, Slice text, size_t from, Span *match) {
    return search(pattern, text, from, -1, match);
}

bool pattern_next(const Pattern *pattern, Slice text, PatternScan *scan, Span *match) {
    if (pattern->is_anchored && scan->last_end >= 0) return false;
    if (!search(pattern, text, scan->from, scan->last_end, match)) return false;
    scan->from = match[0].end;
    scan->last_end = (int64_t)match[0].end;
    return true;
}

/* The count of captures in the low byte, and above it a bit for each that is a position. */
uint64_t pattern_shape(const Pattern *pattern) {
    uint64_t shape = pattern->capture_count;
    for (size_t i = 1; i <= pattern->capture_count; i++)
        shape |= (uint64_t)pattern->is_position[i] << (8 + i);
    return shape;
}

/* Capture 0 is the whole match, and so is capture 1 of a pattern that has none. */
static Value captured(const char *text, const Span *match, uint64_t shape, size_t capture) {
    if (shape == 0 && capture == 1) capture = 0;
    if (capture > (shape & 0xff)) return value_nil();
    Span span = match[capture];
    if (shape >> (8 + capture) & 1) return value_integer((int64_t)span.start + 1);
    return value_string(text + span.start, span.end - span.start);
}

Value pattern_result(const Pattern *pattern, Slice text, const Span *match, size_t index) {
    return captured(text.bytes, match, pattern_shape(pattern), index + 1);
}

void replacement_add(TextBuilder *builder, Arena *arena, Slice replacement, const char *text,
                     const Span *match, uint64_t shape) {
    size_t added = 0;
    for (size_t i = 0; i < replacement.size; i++) {
        if (replacement.bytes[i] != '%') continue;
        text_builder_add(builder, arena, (Slice){replacement.bytes + added, i - added});
        char escaped = ++i < replacement.size ? replacement.bytes[i] : '\0';
        added = i;
        if (escaped == '%') continue;
        if (!ascii_is_digit(escaped)) builder->failed = true;
        if (builder->failed) return;
        text_builder_add_value(builder, arena, captured(text, match, shape, (size_t)(escaped - '0')));
        added++;
    }
    text_builder_add(builder, arena, (Slice){replacement.bytes + added, replacement.size - added});
}
