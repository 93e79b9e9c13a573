#include "library/pattern.h"

#include "library/ascii.h"

#define ALL_BYTES byte_set_complement((ByteSet){0})

static void add_range(ByteSet *set, unsigned char first, unsigned char last) {
    for (int byte = first; byte <= last; byte++) byte_set_add(set, (unsigned char)byte);
}

static ByteSet set_union(ByteSet a, ByteSet b) {
    for (int i = 0; i < 4; i++) a.words[i] |= b.words[i];
    return a;
}

static ByteSet set_of_byte(unsigned char byte) {
    ByteSet set = {0};
    byte_set_add(&set, byte);
    return set;
}

/* A class as the first and last byte of each of its ranges. */
#define RANGES(text) ((Slice){text, sizeof(text) - 1})

static Slice class_ranges(int letter) {
    switch (letter) {
    case 'a': return RANGES("AZaz");
    case 'c': return RANGES("\0\x1f\x7f\x7f");
    case 'd': return RANGES("09");
    case 'g': return RANGES("!~");
    case 'l': return RANGES("az");
    case 'p': return RANGES("!/:@[`{~");
    case 's': return RANGES("\t\r  ");
    case 'u': return RANGES("AZ");
    case 'w': return RANGES("09AZaz");
    case 'x': return RANGES("09AFaf");
    case 'z': return RANGES("\0\0");
    default: return RANGES("");
    }
}

/* What % and this byte stand for. */
static ByteSet escaped_set(unsigned char byte) {
    Slice ranges = class_ranges(ascii_to_lower(byte));
    if (ranges.size == 0) return set_of_byte(byte);
    ByteSet set = {0};
    for (size_t i = 0; i < ranges.size; i += 2) add_range(&set, ranges.bytes[i], ranges.bytes[i + 1]);
    return ascii_is_upper(byte) ? byte_set_complement(set) : set;
}

typedef struct Parser {
    Pattern *pattern;
    const unsigned char *at, *end;
    uint64_t open_captures; /* a bit for each */
} Parser;

static bool accept_byte(Parser *parser, unsigned char byte) {
    if (parser->at == parser->end || *parser->at != byte) return false;
    parser->at++;
    return true;
}

static bool add_item(Parser *parser, PatternItem item) {
    Pattern *pattern = parser->pattern;
    if (pattern->item_count == PATTERN_ITEM_LIMIT) return false;
    pattern->items[pattern->item_count++] = item;
    return true;
}

/* The first member of a set is never its closing bracket. */
static const unsigned char *closing_bracket(const unsigned char *at, const unsigned char *end) {
    for (const unsigned char *first = at; at < end; at++) {
        if (*at == ']' && at != first) return at;
        if (*at == '%' && ++at == end) break;
    }
    return NULL;
}

/* From after the opening bracket. */
static bool parse_bracketed(Parser *parser, ByteSet *set) {
    bool is_negated = accept_byte(parser, '^');
    const unsigned char *close = closing_bracket(parser->at, parser->end);
    if (!close) return false;
    *set = (ByteSet){0};
    for (const unsigned char *at = parser->at; at < close; at++) {
        if (*at == '%') {
            *set = set_union(*set, escaped_set(*++at));
        } else if (at[1] == '-' && at + 2 < close) {
            add_range(set, at[0], at[2]);
            at += 2;
        } else {
            byte_set_add(set, *at);
        }
    }
    if (is_negated) *set = byte_set_complement(*set);
    parser->at = close + 1;
    return true;
}

static bool parse_repetition(Parser *parser, ByteSet set) {
    PatternItem item = {.kind = ITEM_ONE, .set = set, .at_least_one = accept_byte(parser, '+')};
    if (item.at_least_one || accept_byte(parser, '*')) {
        item.kind = ITEM_LONGEST;
    } else if (accept_byte(parser, '-')) {
        item.kind = ITEM_SHORTEST;
    } else if (accept_byte(parser, '?')) {
        item.kind = ITEM_OPTIONAL;
    }
    if (item.kind != ITEM_ONE) item.ranges = byte_set_ranges(&set);
    return add_item(parser, item);
}

static bool parse_open(Parser *parser) {
    Pattern *pattern = parser->pattern;
    if (pattern->capture_count == PATTERN_CAPTURE_LIMIT) return false;
    unsigned char capture = (unsigned char)++pattern->capture_count;
    pattern->is_position[capture] = parser->at < parser->end && *parser->at == ')';
    parser->open_captures |= (uint64_t)1 << capture;
    return add_item(parser, (PatternItem){.kind = ITEM_OPEN, .capture = capture});
}

static bool parse_close(Parser *parser) {
    if (!parser->open_captures) return false;
    unsigned char innermost = (unsigned char)(63 - __builtin_clzll(parser->open_captures));
    parser->open_captures ^= (uint64_t)1 << innermost;
    return add_item(parser, (PatternItem){.kind = ITEM_CLOSE, .capture = innermost});
}

static bool parse_back_reference(Parser *parser, unsigned char capture) {
    const Pattern *pattern = parser->pattern;
    if (capture == 0 || capture > pattern->capture_count || parser->open_captures >> capture & 1)
        return false;
    /* A position has no text to repeat, so it is a byte of the empty set. */
    ItemKind kind = pattern->is_position[capture] ? ITEM_ONE : ITEM_BACK_REFERENCE;
    return add_item(parser, (PatternItem){.kind = kind, .capture = capture});
}

static bool parse_escape(Parser *parser) {
    if (parser->at == parser->end) return false;
    unsigned char byte = *parser->at++;
    if (ascii_is_digit(byte)) return parse_back_reference(parser, byte - '0');
    if (byte == 'f') {
        PatternItem item = {.kind = ITEM_FRONTIER};
        return accept_byte(parser, '[') && parse_bracketed(parser, &item.set) && add_item(parser, item);
    }
    if (byte != 'b') return parse_repetition(parser, escaped_set(byte));
    if (parser->end - parser->at < 2) return false;
    PatternItem item = {.kind = ITEM_BALANCED, .opener = parser->at[0], .closer = parser->at[1]};
    item.set = set_of_byte(item.opener);
    parser->at += 2;
    return add_item(parser, item);
}

static bool parse_item(Parser *parser) {
    unsigned char byte = *parser->at++;
    if (byte == '$' && parser->at == parser->end) return add_item(parser, (PatternItem){.kind = ITEM_END});
    ByteSet set;
    switch (byte) {
    case '(': return parse_open(parser);
    case ')': return parse_close(parser);
    case '%': return parse_escape(parser);
    case '[': return parse_bracketed(parser, &set) && parse_repetition(parser, set);
    case '.': return parse_repetition(parser, ALL_BYTES);
    default: return parse_repetition(parser, set_of_byte(byte));
    }
}

static bool parse_plain_byte(Parser *parser) {
    return add_item(parser, (PatternItem){.kind = ITEM_ONE, .set = set_of_byte(*parser->at++)});
}

static bool has_special_byte(Slice source) {
    static const char specials[] = "^$*+?.([%-";
    for (size_t i = 0; i < source.size; i++)
        if (memchr(specials, source.bytes[i], sizeof specials - 1)) return true;
    return false;
}

static bool has_choice(const PatternItem *item) {
    return item->kind == ITEM_OPTIONAL || item->kind == ITEM_LONGEST || item->kind == ITEM_SHORTEST;
}

size_t pattern_skip_captures(const Pattern *pattern, size_t index) {
    const PatternItem *items = pattern->items;
    while (index < pattern->item_count && (items[index].kind == ITEM_OPEN || items[index].kind == ITEM_CLOSE))
        index++;
    return index;
}

ByteSet pattern_first_bytes(const Pattern *pattern, size_t index) {
    ByteSet first = {0};
    for (; (index = pattern_skip_captures(pattern, index)) < pattern->item_count; index++) {
        const PatternItem *item = &pattern->items[index];
        if (item->kind == ITEM_BACK_REFERENCE) break;
        first = set_union(first, item->set);
        if (!has_choice(item) || item->at_least_one) return first;
    }
    return ALL_BYTES;
}

static bool always_matches(const Pattern *pattern, size_t index) {
    bool reaches_end = false;
    for (; (index = pattern_skip_captures(pattern, index)) < pattern->item_count; index++) {
        const PatternItem *item = &pattern->items[index];
        if (item->kind == ITEM_END) return reaches_end;
        if (!has_choice(item) || item->at_least_one) return false;
        reaches_end |= item->kind != ITEM_OPTIONAL && byte_set_count(&item->set) == 256;
    }
    return true;
}

/* Any choice but the longest leaves a byte of the item's set for the rest to start on. */
static bool is_decided(const Pattern *pattern, size_t index) {
    const PatternItem *item = &pattern->items[index];
    if (item->kind != ITEM_SHORTEST && always_matches(pattern, index + 1)) return true;
    ByteSet follow = pattern_first_bytes(pattern, index + 1);
    for (int i = 0; i < 4; i++)
        if (follow.words[i] & item->set.words[i]) return false;
    return true;
}

static bool fails_by_runs(const Pattern *pattern) {
    for (size_t i = 0; i < pattern->item_count; i++)
        if (pattern->items[i].kind == ITEM_BACK_REFERENCE) return false;
    size_t first = pattern_skip_captures(pattern, 0);
    if (first == pattern->item_count) return false;
    return pattern->items[first].kind == ITEM_LONGEST || pattern->items[first].kind == ITEM_SHORTEST;
}

bool pattern_parse(Pattern *pattern, Slice source, PatternUse use) {
    memset(pattern, 0, offsetof(Pattern, items));
    if (source.size == 0) return true;
    const unsigned char *start = (const unsigned char *)source.bytes;
    Parser parser = {.pattern = pattern, .at = start, .end = start + source.size};
    bool is_plain = use == PATTERN_PLAIN || (use == PATTERN_FIND && !has_special_byte(source));
    pattern->is_anchored = !is_plain && use != PATTERN_GMATCH && accept_byte(&parser, '^');
    while (parser.at < parser.end)
        if (!(is_plain ? parse_plain_byte(&parser) : parse_item(&parser))) return false;
    for (size_t i = 0; i < pattern->item_count; i++)
        pattern->items[i].is_decided = has_choice(&pattern->items[i]) && is_decided(pattern, i);
    pattern->fails_by_runs = fails_by_runs(pattern);
    pattern->never_first = byte_set_complement(pattern_first_bytes(pattern, 0));
    pattern->never_first_ranges = byte_set_ranges(&pattern->never_first);
    return !parser.open_captures;
}
