/* find, match, gmatch and gsub. A pattern that is known while translating becomes code of its own, and any
 * other goes through the frame's cache to the library's matcher. */
#include "compiler/lower_text.h"
#include "compiler/translator.h"

#define RUN_TIME_CAPTURES 8 /* a pattern that is not known and has more is declined */
#define INLINE_NEEDLE 32    /* bytes; a longer one is left to the C library */
#define WORD sizeof(uint64_t)
#define SCAN_WORDS ((int)(sizeof(PatternScan) / WORD))

typedef struct Matching {
    Operand text, source;
    PatternUse use;
    bool is_known;
    Slice known_source;
    int capture_count; /* the most that there may be, unless it is known */
    bool is_position[PATTERN_CAPTURE_LIMIT + 1];
    Ref shape;   /* its pattern_shape */
    Ref pattern; /* from the cache, and good only for the latest match */
    Ref match;
} Matching;

static Matching matching_begin(Translator *t, Operand text, Operand source, PatternUse use) {
    Matching matching = {.text = text, .source = source, .use = use, .capture_count = RUN_TIME_CAPTURES};
    Pattern pattern;
    matching.is_known = operand_text(source, &matching.known_source);
    if (matching.is_known && !pattern_parse(&pattern, matching.known_source, use)) {
        matching.is_known = false;
        refuse(t, "has a pattern that is malformed or has over %d items", PATTERN_ITEM_LIMIT);
    }
    if (matching.is_known) {
        matching.capture_count = (int)pattern.capture_count;
        memcpy(matching.is_position, pattern.is_position, sizeof matching.is_position);
        matching.shape = ir_int(translator_ir(t), (int64_t)pattern_shape(&pattern));
    }
    matching.match = ir_slot(translator_ir(t), ((size_t)matching.capture_count + 1) * sizeof(Span));
    return matching;
}

static const Pattern *cached_pattern(Frame *frame, Slice source, int64_t use) {
    const Pattern *pattern = pattern_cache_get(&frame->patterns, source, (PatternUse)use);
    return pattern && pattern->capture_count <= RUN_TIME_CAPTURES ? pattern : NULL;
}

/* A condition: whether there is a match. `where` is an offset, or with `is_next` a PatternScan. */
static Ref matching_run(Translator *t, Matching *matching, bool is_next, Ref where) {
    Ir *ir = translator_ir(t);
    if (matching->is_known)
        return ir_pattern(ir, matching->known_source, matching->use, is_next,
                          (Ref[]){SLICE_OF(matching->text), where, matching->match});
    matching->pattern = IR_CALL_C(ir, IR_POINTER, EFFECT_ANY, cached_pattern, frame_pointer(t),
                                  SLICE_OF(matching->source), ir_int(ir, matching->use));
    guard(t, ir_with(ir, IR_NE, ir_cast(ir, IR_INT, matching->pattern), 0));
    return IR_CALL_C(ir, IR_BOOL, EFFECT_ANY, is_next ? (intptr_t)pattern_next : (intptr_t)pattern_search,
                     matching->pattern, SLICE_OF(matching->text), where, matching->match);
}

static Ref span_start(Translator *t, const Matching *matching, int capture) {
    return ir_load(translator_ir(t), IR_INT, matching->match, (size_t)capture * sizeof(Span));
}

static Ref span_end(Translator *t, const Matching *matching, int capture) {
    return ir_load(translator_ir(t), IR_INT, matching->match,
                   (size_t)capture * sizeof(Span) + offsetof(Span, end));
}

static Operand span_position(Translator *t, const Matching *matching, int capture) {
    return operand_integer(t, ir_with(translator_ir(t), IR_ADD, span_start(t, matching, capture), 1));
}

static Operand span_value(Translator *t, const Matching *matching, int capture) {
    if (matching->is_position[capture]) return span_position(t, matching, capture);
    Ref start = span_start(t, matching, capture);
    return text_between(t, matching->text, start, span_end(t, matching, capture));
}

static int64_t store_captures(const Pattern *pattern, Slice text, const Span *match, Value *values,
                              int64_t fewest) {
    size_t count = size_max(pattern->capture_count, (size_t)fewest);
    for (size_t i = 0; i < RUN_TIME_CAPTURES; i++)
        values[i] = i < count ? pattern_result(pattern, text, match, i) : value_nil();
    return (int64_t)count;
}

static Operands run_time_captures(Translator *t, const Matching *matching, bool or_whole) {
    Ir *ir = translator_ir(t);
    Ref values = ir_slot(ir, RUN_TIME_CAPTURES * sizeof(Value));
    Operands captures = operands_new(t, RUN_TIME_CAPTURES);
    captures.actual = IR_CALL_C(ir, IR_INT, EFFECT_ANY, store_captures, matching->pattern,
                                SLICE_OF(matching->text), matching->match, values, ir_int(ir, or_whole));
    for (int i = 0; i < captures.count; i++) {
        Type type = type_of(MAY_STRING | MAY_INTEGER | (or_whole && i == 0 ? 0 : MAY_NIL));
        captures.items[i] = operand_load(t, type, values, (size_t)i * sizeof(Value));
    }
    return captures;
}

/* With `or_whole`, a pattern without captures gives the whole match. */
static Operands matching_captures(Translator *t, const Matching *matching, bool or_whole) {
    if (!matching->is_known) return run_time_captures(t, matching, or_whole);
    if (matching->capture_count == 0 && or_whole) return OPERANDS(t, span_value(t, matching, 0));
    Operands captures = operands_new(t, matching->capture_count);
    for (int i = 0; i < captures.count; i++) captures.items[i] = span_value(t, matching, i + 1);
    return captures;
}

static Ref slot_holding(Ir *ir, const void *initial, size_t size) {
    Ref slot = ir_slot(ir, size);
    for (size_t at = 0; at < size; at += WORD)
        ir_store(ir, slot, at, ir_int(ir, (int64_t)load_u64((const char *)initial + at)));
    return slot;
}

Ref scan_begin(Translator *t) {
    return slot_holding(translator_ir(t), &(PatternScan){.last_end = -1}, sizeof(PatternScan));
}

Ref search_plain(Translator *t, Operand text, Operand needle, Ref from, Ref scan, Ref *offset) {
    Ir *ir = translator_ir(t);
    Slice known;
    if (!operand_text(needle, &known) || known.size > INLINE_NEEDLE) {
        *offset = IR_CALL_C(ir, IR_INT, EFFECT_READS, text_find, SLICE_OF(text), SLICE_OF(needle), from);
        return ir_with(ir, IR_NE, *offset, -1);
    }
    Matching matching = matching_begin(t, text, needle, PATTERN_PLAIN);
    ir_store(ir, matching.match, 0, from); /* so that the offset is defined even without a match */
    Ref is_found = matching_run(t, &matching, scan != 0, scan ? scan : from);
    *offset = span_start(t, &matching, 0);
    return is_found;
}

/* Goes on where the condition holds, and gives nil where it does not. */
static void fail_unless(Translator *t, Merge *results, Ref condition, IrHint hint) {
    Ir *ir = translator_ir(t);
    Label failed = ir_if(ir, condition, hint), succeeded = ir_suspend(ir);
    ir_resume(ir, failed);
    merge_add(t, results, operands_new(t, 1));
    ir_resume(ir, succeeded);
}

static Ref search_start(Translator *t, Merge *results, Operand text, Operands arguments) {
    Ir *ir = translator_ir(t);
    Ref from = start_offset(t, text, optional_integer_argument(t, arguments, 2, 1));
    int64_t constant;
    if (!ir_is_constant(ir, from, &constant) || constant > 0)
        fail_unless(t, results, ir_binary(ir, IR_LE, from, text.size), HINT_LIKELY);
    return from;
}

static void find_plain(Translator *t, Merge *results, Operand text, Operand needle, Ref from) {
    Ir *ir = translator_ir(t);
    Slice known;
    /* A loop that splits a text finds the next separator among the bytes that it has tested already. */
    Ref offset, scan = operand_text(needle, &known) && known.size == 1 ? loop_scan(t, text) : 0;
    if (scan) {
        ir_store(ir, scan, offsetof(PatternScan, from), from);
        ir_store(ir, scan, offsetof(PatternScan, last_end), ir_int(ir, -1));
    }
    fail_unless(t, results, search_plain(t, text, needle, from, scan, &offset), HINT_NONE);
    Operand first = operand_integer(t, ir_with(ir, IR_ADD, offset, 1));
    merge_add(t, results, OPERANDS(t, first, operand_integer(t, ir_binary(ir, IR_ADD, offset, needle.size))));
}

static void find_pattern(Translator *t, Merge *results, Operand text, Operand source, Ref from) {
    Matching matching = matching_begin(t, text, source, PATTERN_FIND);
    fail_unless(t, results, matching_run(t, &matching, false, from), HINT_NONE);
    Operand range[2];
    range[0] = span_position(t, &matching, 0);
    range[1] = operand_integer(t, span_end(t, &matching, 0));
    merge_add(t, results, operands_join(t, range, 2, matching_captures(t, &matching, false)));
}

Operands lower_find(Translator *t, Operands arguments) {
    Ir *ir = translator_ir(t);
    Operand text = text_argument(t, arguments, 0), source = text_argument(t, arguments, 1);
    Merge results = {0};
    Ref from = search_start(t, &results, text, arguments);
    Label not_plain = ir_if(ir, is_truthy(t, operands_at(t, arguments, 3)), HINT_NONE);
    if (!ir_is_dead(ir)) find_plain(t, &results, text, source, from);
    ir_resume(ir, not_plain);
    if (!ir_is_dead(ir)) find_pattern(t, &results, text, source, from);
    return merge_finish(t, &results);
}

Operands lower_match(Translator *t, Operands arguments) {
    Operand text = text_argument(t, arguments, 0), source = text_argument(t, arguments, 1);
    Merge results = {0};
    Ref from = search_start(t, &results, text, arguments);
    Matching matching = matching_begin(t, text, source, PATTERN_MATCH);
    fail_unless(t, &results, matching_run(t, &matching, false, from), HINT_LIKELY);
    merge_add(t, &results, matching_captures(t, &matching, true));
    return merge_finish(t, &results);
}

/* What gmatch's iterator captures. The words of its PatternScan come last. */
enum { CAPTURED_TEXT = 1, CAPTURED_SOURCE, CAPTURED_SCAN };

static Label iterate_matches(Translator *t, Operands arguments, Operands *results) {
    Ir *ir = translator_ir(t);
    Operand captures = operands_at(t, arguments, 0);
    Operand text = operand_expect(t, index_get_at(t, captures, CAPTURED_TEXT), MAY_STRING);
    Operand source = operand_expect(t, index_get_at(t, captures, CAPTURED_SOURCE), MAY_STRING);
    Matching matching = matching_begin(t, text, source, PATTERN_GMATCH);
    Ref scan = ir_slot(ir, sizeof(PatternScan));
    for (int i = 0; i < SCAN_WORDS; i++)
        ir_store(ir, scan, (size_t)i * WORD, to_integer(t, index_get_at(t, captures, CAPTURED_SCAN + i)));
    Label exhausted = ir_if(ir, matching_run(t, &matching, true, scan), HINT_LIKELY);
    for (int i = 0; i < SCAN_WORDS; i++)
        index_set_at(t, captures, CAPTURED_SCAN + i,
                     operand_integer(t, ir_load(ir, IR_INT, scan, (size_t)i * WORD)));
    *results = matching_captures(t, &matching, true);
    t->matched = results->count == 1 ? results->items[0].bits : 0;
    return exhausted;
}

Operands lower_gmatch(Translator *t, Operands arguments) {
    static const Intrinsic iterator = {"gmatch's iterator", .iterate = iterate_matches,
                                       .ignores_arguments = true, .takes_any_count = true};
    Ir *ir = translator_ir(t);
    Operand text = text_argument(t, arguments, 0), source = text_argument(t, arguments, 1);
    Operand from = operand_integer(t, start_offset(t, text, optional_integer_argument(t, arguments, 2, 1)));
    Operand last_end = operand_integer(t, ir_int(ir, -1)), zero = operand_integer(t, ir_int(ir, 0));
    Operands captures = OPERANDS(t, text, source, from, last_end, zero, zero);
    return OPERANDS(t, intrinsic_closure(t, &iterator, captures));
}

static void builder_add(Translator *t, Ref builder, Operand text) {
    IR_CALL_C(translator_ir(t), IR_VOID, EFFECT_ANY, text_builder_add, builder, frame_texts(t),
              SLICE_OF(text));
}

static void add_expansion(Translator *t, Ref builder, const Matching *matching, Operand replacement) {
    Ir *ir = translator_ir(t);
    Slice known;
    if (operand_text(replacement, &known) && !memchr(known.bytes, '%', known.size)) {
        if (known.size) builder_add(t, builder, replacement);
        return;
    }
    Ref shape = matching->is_known ? matching->shape
                                   : IR_CALL_C(ir, IR_INT, EFFECT_READS, pattern_shape, matching->pattern);
    IR_CALL_C(ir, IR_VOID, EFFECT_ANY, replacement_add, builder, frame_texts(t), SLICE_OF(replacement),
              matching->text.bits, matching->match, shape);
}

/* What a table or function gives for the match; nil and false keep the match as it is. */
static void add_looked_up(Translator *t, Ref builder, const Matching *matching, Operand replacement) {
    Ir *ir = translator_ir(t);
    Operand whole = span_value(t, matching, 0);
    Operands captures = matching_captures(t, matching, true);
    Operand value = operand_may(replacement, MAY_FUNCTION)
                        ? operands_at(t, call(t, operand_expect(t, replacement, MAY_FUNCTION), captures), 0)
                        : index_get(t, operand_expect(t, replacement, MAY_TABLE), captures.items[0]);
    Merge piece = {0};
    Label kept = ir_if(ir, is_truthy(t, value), HINT_NONE);
    merge_add_one(t, &piece, operand_expect(t, value, MAY_TEXT));
    ir_resume(ir, kept);
    merge_add_one(t, &piece, whole);
    value = merge_finish_one(t, &piece);
    Ref head = operand_head(t, value), payload = operand_payload(t, value);
    IR_CALL_C(ir, IR_VOID, EFFECT_ANY, text_builder_add_value, builder, frame_texts(t), head, payload);
}

/* The text itself if nothing was replaced. */
static Slice finish_replacing(TextBuilder *builder, Arena *arena, Slice text, size_t copied, int64_t count) {
    if (count == 0) return text;
    text_builder_add(builder, arena, (Slice){text.bytes + copied, text.size - copied});
    return text_builder_finish(builder, arena);
}

Operands lower_gsub(Translator *t, Operands arguments) {
    enum { COPIED, COUNT, VARIABLES };
    Ir *ir = translator_ir(t);
    Operand text = text_argument(t, arguments, 0), source = text_argument(t, arguments, 1);
    Operand replacement = operands_at(t, arguments, 2);
    bool is_text = !operand_may(replacement, MAY_FUNCTION | MAY_TABLE);
    if (is_text) replacement = to_string(t, replacement);
    Ref most = optional_integer_argument(t, arguments, 3, INT64_MAX);
    Matching matching = matching_begin(t, text, source, PATTERN_MATCH);
    Ref builder = slot_holding(ir, &(TextBuilder){0}, sizeof(TextBuilder));
    Ref scan = scan_begin(t);

    Loop loop;
    Operand zero = operand_integer(t, ir_int(ir, 0)), now[VARIABLES] = {zero, zero}, next[VARIABLES];
    loop_begin(t, &loop, 0, now, VARIABLES);
    Ref is_found = matching_run(t, &matching, true, scan);
    Label done =
        ir_if(ir, ir_binary(ir, IR_AND, is_found, ir_binary(ir, IR_LT, now[COUNT].bits, most)), HINT_NONE);
    builder_add(t, builder, text_between(t, text, now[COPIED].bits, span_start(t, &matching, 0)));
    next[COPIED] = operand_integer(t, span_end(t, &matching, 0));
    next[COUNT] = operand_integer(t, ir_with(ir, IR_ADD, now[COUNT].bits, 1));
    (is_text ? add_expansion : add_looked_up)(t, builder, &matching, replacement);
    loop_repeat(t, &loop, next, true);
    loop_end(t, &loop);

    ir_resume(ir, done);
    Operand result =
        operand_of_slice(t, IR_CALL_C(ir, IR_PAIR, EFFECT_ANY, finish_replacing, builder, frame_texts(t),
                                      SLICE_OF(text), now[COPIED].bits, now[COUNT].bits));
    Operand count = operand_integer(t, now[COUNT].bits);
    count.is_spare = true;
    return OPERANDS(t, result, count);
}
