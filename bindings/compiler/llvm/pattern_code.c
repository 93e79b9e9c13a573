/* Lua's patterns have no alternatives and repeat only single bytes, so backtracking needs no stack: an item
 * with a choice is a loop around the code of all later items, and a failure jumps to the innermost one. */
#include "compiler/llvm/pattern_code.h"

#include "compiler/llvm/pattern_bytes.h"

enum { SCAN_FROM, SCAN_LAST_END, SCAN_BITS, SCAN_BASE }; /* words of a PatternScan */

typedef struct Emitter {
    TextCode code;
    const Pattern *pattern;
    LLVMValueRef at;            /* the offset that the next item starts at */
    LLVMBasicBlockRef failure;  /* where the next item goes if it does not match */
    LLVMBasicBlockRef no_match; /* returns false */
    LLVMValueRef run_end;       /* once the first repetition has failed, the end of what it could take */
    LLVMValueRef starts[PATTERN_CAPTURE_LIMIT + 1], ends[PATTERN_CAPTURE_LIMIT + 1];
    ScanWindow windows[PATTERN_ITEM_LIMIT]; /* by the first item that scans for a set */
    ScanWindow start_window;                /* of the scan for where a match may start */
} Emitter;

static LLVMValueRef compare(const Emitter *emitter, LLVMValueRef a, LLVMIntPredicate how, LLVMValueRef b) {
    return LLVMBuildICmp(emitter->code.builder, how, a, b, "");
}

static LLVMValueRef is_inside(const Emitter *emitter, LLVMValueRef offset) {
    return compare(emitter, offset, LLVMIntULT, emitter->code.size);
}

static LLVMValueRef byte_at(const Emitter *emitter, LLVMValueRef offset) {
    return text_code_load(&emitter->code, emitter->code.byte, offset);
}

static LLVMValueRef has_member_at(const Emitter *emitter, LLVMValueRef offset, const ByteSet *set) {
    LLVMValueRef is_member = text_code_is_member(&emitter->code, byte_at(emitter, offset), set);
    return LLVMBuildAnd(emitter->code.builder, is_inside(emitter, offset), is_member, "");
}

static void require(const Emitter *emitter, LLVMValueRef condition) {
    text_code_require(&emitter->code, condition, emitter->failure);
}

/* Makes a block for later failures to go to, and moves there. Returns the block to come back to. */
static LLVMBasicBlockRef begin_retry(Emitter *emitter, LLVMBasicBlockRef *exhausted) {
    LLVMBasicBlockRef resume = LLVMGetInsertBlock(emitter->code.builder);
    *exhausted = emitter->failure;
    emitter->failure = text_code_block(&emitter->code);
    LLVMPositionBuilderAtEnd(emitter->code.builder, emitter->failure);
    return resume;
}

static const PatternItem *item_at(const Pattern *pattern, size_t index) {
    return index < pattern->item_count ? &pattern->items[index] : NULL;
}

static size_t count_single_bytes(const Pattern *pattern, size_t index) {
    size_t count = 0;
    while (index + count < pattern->item_count && pattern->items[index + count].kind == ITEM_ONE) count++;
    return count;
}

/* Up to a word's worth of items that each allow one byte, packed as they would lie in the text. */
static size_t pack_literal(const PatternItem *items, size_t count, uint64_t *literal) {
    size_t size = 0;
    for (*literal = 0; size < size_min(count, 8) && byte_set_count(&items[size].set) == 1; size++) {
        uint64_t byte = 0;
        while (!byte_set_has(&items[size].set, (unsigned char)byte)) byte++;
        *literal |= byte << 8 * size;
    }
    return size;
}

static LLVMValueRef has_literal(const Emitter *emitter, uint64_t literal, size_t size) {
    const TextCode *code = &emitter->code;
    LLVMTypeRef loaded = LLVMIntTypeInContext(code->context, size > 4 ? 64 : size > 2 ? 32 : 8 * size);
    LLVMValueRef mask = LLVMConstInt(loaded, UINT64_MAX >> (64 - 8 * size), false);
    LLVMValueRef bytes = LLVMBuildAnd(code->builder, text_code_load(code, loaded, emitter->at), mask, "");
    return compare(emitter, bytes, LLVMIntEQ, LLVMConstInt(loaded, literal, false));
}

static void emit_single_bytes(Emitter *emitter, const PatternItem *items, size_t count) {
    const TextCode *code = &emitter->code;
    require(emitter, is_inside(emitter, text_code_plus(code, emitter->at, (int64_t)count - 1)));
    for (size_t done = 0; done < count;) {
        uint64_t literal;
        size_t size = pack_literal(items + done, count - done, &literal);
        require(emitter, size ? has_literal(emitter, literal, size)
                              : text_code_is_member(code, byte_at(emitter, emitter->at), &items[done].set));
        size = size_max(size, 1);
        emitter->at = text_code_plus(code, emitter->at, (int64_t)size);
        done += size;
    }
}

/* Offers the later items each offset from `longest` down to `shortest`. */
static void emit_giving_back(Emitter *emitter, LLVMValueRef longest, LLVMValueRef shortest) {
    const TextCode *code = &emitter->code;
    LLVMValueRef at = emitter->at = text_code_loop(code, longest);
    LLVMBasicBlockRef exhausted, resume = begin_retry(emitter, &exhausted);
    text_code_repeat(code, at, text_code_plus(code, at, -1), compare(emitter, at, LLVMIntUGT, shortest),
                     exhausted);
    LLVMPositionBuilderAtEnd(code->builder, resume);
}

static void emit_optional(Emitter *emitter, const PatternItem *item) {
    const TextCode *code = &emitter->code;
    LLVMValueRef start = emitter->at;
    LLVMValueRef taken =
        LLVMBuildZExt(code->builder, has_member_at(emitter, start, &item->set), code->word, "");
    emitter->at = LLVMBuildAdd(code->builder, start, taken, "");
    if (!item->is_decided) emit_giving_back(emitter, emitter->at, start);
}

static bool is_run(const PatternItem *item) {
    bool takes_all = item->kind == ITEM_LONGEST || (item->kind == ITEM_SHORTEST && item->is_decided);
    return takes_all && byte_set_count(&item->set) < 256 && byte_set_suits_vectors(&item->set);
}

/* Runs of one set share a window. */
static LLVMValueRef emit_run_end(Emitter *emitter, const ByteSet *set) {
    size_t runs = 0, first = 0;
    for (size_t i = emitter->pattern->item_count; i--;) {
        const PatternItem *item = &emitter->pattern->items[i];
        if (!is_run(item) || memcmp(&item->set, set, sizeof *set) != 0) continue;
        runs++;
        first = i;
    }
    ScanTarget others = {.set = byte_set_complement(*set)};
    if (runs == 0 || (runs == 1 && !emitter->windows[first].base))
        return text_code_scan(&emitter->code, emitter->at, others);
    return text_code_scan_again(&emitter->code, emitter->at, &others.set, &emitter->windows[first]);
}

static void emit_longest(Emitter *emitter, size_t index) {
    const TextCode *code = &emitter->code;
    const PatternItem *item = &emitter->pattern->items[index];
    const PatternItem *next = item_at(emitter->pattern, pattern_skip_captures(emitter->pattern, index + 1));
    LLVMValueRef start = emitter->at;
    LLVMValueRef end = emit_run_end(emitter, &item->set);
    /* A single byte checks its own bounds, which keeps the clamp out of the chain of dependent scans. */
    if (!item->is_decided || !next || next->kind != ITEM_ONE) end = text_code_clamp(code, end);
    if (!emitter->run_end) emitter->run_end = end;
    if (item->at_least_one) require(emitter, compare(emitter, end, LLVMIntNE, start));
    emitter->at = end;
    if (!item->is_decided) emit_giving_back(emitter, end, text_code_plus(code, start, item->at_least_one));
}

/* Offers the later items each offset where they could start, until the set's bytes end. */
static void emit_shortest(Emitter *emitter, size_t index) {
    const TextCode *code = &emitter->code;
    const ByteSet *set = &emitter->pattern->items[index].set;
    ScanTarget stop = {.set = pattern_first_bytes(emitter->pattern, index + 1)};
    for (int i = 0; i < 4; i++) stop.set.words[i] |= ~set->words[i];
    LLVMValueRef from = text_code_loop(code, emitter->at);
    LLVMValueRef at = emitter->at = text_code_clamp(code, text_code_scan(code, from, stop));
    if (!emitter->run_end) emitter->run_end = at;
    LLVMBasicBlockRef exhausted, resume = begin_retry(emitter, &exhausted);
    text_code_repeat(code, from, text_code_plus(code, at, 1), has_member_at(emitter, at, set), exhausted);
    LLVMPositionBuilderAtEnd(code->builder, resume);
}

/* Beyond either end of the text lies a zero byte. */
static void emit_frontier(const Emitter *emitter, const ByteSet *set) {
    const TextCode *code = &emitter->code;
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef at = emitter->at, zero = LLVMConstNull(code->byte);
    LLVMValueRef is_first = LLVMBuildIsNull(builder, at, "");
    LLVMValueRef back = LLVMBuildSelect(builder, is_first, at, text_code_plus(code, at, -1), "");
    LLVMValueRef before = LLVMBuildSelect(builder, is_first, zero, byte_at(emitter, back), "");
    LLVMValueRef after = LLVMBuildSelect(builder, is_inside(emitter, at), byte_at(emitter, at), zero, "");
    require(emitter, text_code_is_member(code, after, set));
    require(emitter, LLVMBuildNot(builder, text_code_is_member(code, before, set), ""));
}

static void emit_balanced(Emitter *emitter, const PatternItem *item) {
    const TextCode *code = &emitter->code;
    LLVMBuilderRef builder = code->builder;
    require(emitter, has_member_at(emitter, emitter->at, &item->set));
    LLVMValueRef one = text_code_word(code, 1), inner = text_code_plus(code, emitter->at, 1);
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
    LLVMValueRef from = text_code_loop(code, inner), depth = LLVMBuildPhi(builder, code->word, "");
    LLVMAddIncoming(depth, &one, &before, 1);

    ScanTarget brackets = {.set = item->set};
    byte_set_add(&brackets.set, item->closer);
    LLVMValueRef at = text_code_scan(code, from, brackets);
    require(emitter, is_inside(emitter, at));
    LLVMValueRef closer = LLVMConstInt(code->byte, item->closer, false);
    LLVMValueRef closes = compare(emitter, byte_at(emitter, at), LLVMIntEQ, closer);
    LLVMValueRef step = LLVMBuildSelect(builder, closes, text_code_word(code, UINT64_MAX), one, "");
    LLVMValueRef new_depth = LLVMBuildAdd(builder, depth, step, "");
    emitter->at = text_code_plus(code, at, 1);

    LLVMBasicBlockRef latch = LLVMGetInsertBlock(builder), closed = text_code_block(code);
    LLVMAddIncoming(depth, &new_depth, &latch, 1);
    text_code_repeat(code, from, emitter->at, LLVMBuildIsNotNull(builder, new_depth, ""), closed);
    LLVMPositionBuilderAtEnd(builder, closed);
}

static void emit_back_reference(Emitter *emitter, size_t capture) {
    const TextCode *code = &emitter->code;
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef shift = LLVMBuildSub(builder, emitter->at, emitter->starts[capture], "");
    LLVMValueRef original = text_code_loop(code, emitter->starts[capture]);
    LLVMValueRef copy = emitter->at = LLVMBuildAdd(builder, original, shift, "");
    LLVMBasicBlockRef repeated = text_code_block(code);
    text_code_require(code, compare(emitter, original, LLVMIntNE, emitter->ends[capture]), repeated);
    require(emitter, is_inside(emitter, copy));
    LLVMValueRef is_same = compare(emitter, byte_at(emitter, original), LLVMIntEQ, byte_at(emitter, copy));
    text_code_repeat(code, original, text_code_plus(code, original, 1), is_same, emitter->failure);
    LLVMPositionBuilderAtEnd(builder, repeated);
}

/* Returns how many items it covered. */
static size_t emit_item(Emitter *emitter, size_t index) {
    const PatternItem *item = &emitter->pattern->items[index];
    size_t single_bytes = count_single_bytes(emitter->pattern, index);
    switch (item->kind) {
    case ITEM_ONE: emit_single_bytes(emitter, item, single_bytes); return single_bytes;
    case ITEM_OPTIONAL: emit_optional(emitter, item); break;
    case ITEM_LONGEST: emit_longest(emitter, index); break;
    case ITEM_SHORTEST: (item->is_decided ? emit_longest : emit_shortest)(emitter, index); break;
    case ITEM_FRONTIER: emit_frontier(emitter, &item->set); break;
    case ITEM_BALANCED: emit_balanced(emitter, item); break;
    case ITEM_BACK_REFERENCE: emit_back_reference(emitter, item->capture); break;
    case ITEM_OPEN: emitter->starts[item->capture] = emitter->at; break;
    case ITEM_CLOSE: emitter->ends[item->capture] = emitter->at; break;
    case ITEM_END: require(emitter, compare(emitter, emitter->at, LLVMIntEQ, emitter->code.size)); break;
    }
    return 1;
}

static void emit_items(Emitter *emitter, LLVMValueRef start) {
    emitter->at = emitter->starts[0] = start;
    for (size_t index = 0; index < emitter->pattern->item_count;) index += emit_item(emitter, index);
    emitter->ends[0] = emitter->at;
}

/* Where a match may start: at a first byte, and if the pattern opens with single bytes, with the last of
 * them in its place. */
static ScanTarget match_starts(const Pattern *pattern) {
    ScanTarget target = {.set = pattern_first_bytes(pattern, 0)};
    size_t first = pattern_skip_captures(pattern, 0);
    size_t known = size_min(count_single_bytes(pattern, first), SCAN_WIDTH);
    if (known > 1) {
        target.distance = known - 1;
        target.later = &pattern->items[first + known - 1].set;
    }
    return target;
}

/* Leaves the builder where the first match at or after `from` that does not end at `last_end` is found. */
static void emit_search(Emitter *emitter, LLVMValueRef from, LLVMValueRef last_end) {
    const TextCode *code = &emitter->code;
    LLVMValueRef attempt = text_code_loop(code, from);
    ScanTarget starts = match_starts(emitter->pattern);
    ScanWindow *window = &emitter->start_window;
    LLVMValueRef start =
        text_code_clamp(code, window->base ? text_code_scan_again(code, attempt, &starts.set, window)
                                           : text_code_scan(code, attempt, starts));
    LLVMBasicBlockRef missed = emitter->failure = text_code_block(code);
    emit_items(emitter, start);
    if (last_end) {
        LLVMBasicBlockRef found = text_code_block(code), repeated = text_code_block(code);
        LLVMBuildCondBr(code->builder, compare(emitter, emitter->at, LLVMIntNE, last_end), found, repeated);
        LLVMPositionBuilderAtEnd(code->builder, repeated);
        text_code_repeat(code, attempt, text_code_plus(code, start, 1), is_inside(emitter, start),
                         emitter->no_match);
        LLVMPositionBuilderAtEnd(code->builder, found);
    }
    LLVMBasicBlockRef matched = LLVMGetInsertBlock(code->builder);
    LLVMPositionBuilderAtEnd(code->builder, missed);
    LLVMValueRef tried = emitter->pattern->fails_by_runs ? emitter->run_end : start;
    text_code_repeat(code, attempt, text_code_plus(code, tried, 1), is_inside(emitter, tried),
                     emitter->no_match);
    LLVMPositionBuilderAtEnd(code->builder, matched);
}

static LLVMValueRef word_address(const Emitter *emitter, unsigned parameter, size_t index) {
    const TextCode *code = &emitter->code;
    LLVMValueRef words = LLVMGetParam(code->function, parameter), offset = text_code_word(code, index);
    return LLVMBuildInBoundsGEP2(code->builder, code->word, words, &offset, 1, "");
}

static LLVMValueRef load_scan(const Emitter *emitter, size_t index) {
    return LLVMBuildLoad2(emitter->code.builder, emitter->code.word, word_address(emitter, 2, index), "");
}

static void store_scan(const Emitter *emitter, size_t index, LLVMValueRef word) {
    LLVMBuildStore(emitter->code.builder, word, word_address(emitter, 2, index));
}

static void return_match(const Emitter *emitter) {
    const TextCode *code = &emitter->code;
    for (size_t i = 0; i <= emitter->pattern->capture_count; i++) {
        LLVMBuildStore(code->builder, emitter->starts[i], word_address(emitter, 3, 2 * i));
        LLVMBuildStore(code->builder, emitter->ends[i], word_address(emitter, 3, 2 * i + 1));
    }
    LLVMBuildRet(code->builder, LLVMConstAllOnes(LLVMInt1TypeInContext(code->context)));
}

/* The set, if the matches are just the longest runs of one set. */
static const ByteSet *only_run(const Pattern *pattern) {
    size_t first = pattern_skip_captures(pattern, 0);
    const PatternItem *item = item_at(pattern, first);
    if (pattern->is_anchored || !item || !item->at_least_one || !byte_set_suits_vectors(&item->set))
        return NULL;
    return pattern_skip_captures(pattern, first + 1) == pattern->item_count ? &item->set : NULL;
}

static void return_run(Emitter *emitter, LLVMValueRef start, LLVMValueRef end) {
    emitter->at = emitter->starts[0] = start;
    for (size_t index = 0; index < emitter->pattern->item_count; index++) {
        if (emitter->pattern->items[index].kind == ITEM_LONGEST) {
            emitter->at = emitter->ends[0] = end;
        } else {
            emit_item(emitter, index);
        }
    }
    return_match(emitter);
}

static LLVMValueRef without_lowest_bit(const TextCode *code, LLVMValueRef word) {
    return LLVMBuildAnd(code->builder, word, text_code_plus(code, word, -1), "");
}

/* Moves the window to `base`, which no run crosses. Goes on in the current block if one run fills it. */
static void emit_new_window(Emitter *emitter, LLVMValueRef base, const ByteSet *set,
                            LLVMBasicBlockRef ready) {
    const TextCode *code = &emitter->code;
    LLVMBuilderRef builder = code->builder;
    require(emitter, is_inside(emitter, base));
    LLVMValueRef all = text_code_word(code, UINT64_MAX), left = LLVMBuildSub(builder, code->size, base, "");
    LLVMValueRef is_last = compare(emitter, left, LLVMIntULT, text_code_word(code, WINDOW_WIDTH));
    LLVMValueRef prefix = LLVMBuildNot(builder, LLVMBuildShl(builder, all, left, ""), "");
    LLVMValueRef inside = LLVMBuildSelect(builder, is_last, prefix, all, "");
    LLVMValueRef members = LLVMBuildAnd(builder, text_code_members(code, base, set), inside, "");
    LLVMValueRef previous = LLVMBuildShl(builder, members, text_code_word(code, 1), "");
    store_scan(emitter, SCAN_BITS, LLVMBuildXor(builder, members, previous, ""));
    store_scan(emitter, SCAN_FROM, text_code_plus(code, base, WINDOW_WIDTH));
    text_code_require(code, compare(emitter, members, LLVMIntEQ, all), ready);
}

/* Successive scans would each wait for the one before. Instead, one test of the window that ends at
 * SCAN_FROM gives a bit for every start and end of a run in it, and a match takes the lowest two. */
static void emit_next_run(Emitter *emitter, const ByteSet *set) {
    const TextCode *code = &emitter->code;
    LLVMBuilderRef builder = code->builder;
    LLVMBasicBlockRef ready = text_code_block(code), spent = text_code_block(code);
    LLVMBuildBr(builder, ready);
    LLVMPositionBuilderAtEnd(builder, ready);
    LLVMValueRef base = text_code_plus(code, load_scan(emitter, SCAN_FROM), -WINDOW_WIDTH);
    LLVMValueRef edges = load_scan(emitter, SCAN_BITS), later_edges = without_lowest_bit(code, edges);
    LLVMValueRef start = LLVMBuildAdd(builder, base, text_code_lowest_bit(code, edges), "");
    text_code_require(code, LLVMBuildIsNotNull(builder, later_edges, ""), spent);
    store_scan(emitter, SCAN_BITS, without_lowest_bit(code, later_edges));
    return_run(emitter, start, LLVMBuildAdd(builder, base, text_code_lowest_bit(code, later_edges), ""));

    LLVMPositionBuilderAtEnd(builder, spent);
    emit_new_window(emitter, start, set, ready);
    ScanTarget others = {.set = byte_set_complement(*set)};
    LLVMValueRef end = text_code_clamp(code, text_code_scan(code, start, others));
    store_scan(emitter, SCAN_BITS, text_code_word(code, 0));
    store_scan(emitter, SCAN_FROM, end);
    return_run(emitter, start, end);
}

/* The window to keep from one match to the next: that of the first run, or else of the starts; or NULL. */
static ScanWindow *lasting_window(Emitter *emitter) {
    const Pattern *pattern = emitter->pattern;
    if (pattern->is_anchored) return NULL;
    for (size_t i = 0; i < pattern->item_count; i++)
        if (is_run(&pattern->items[i])) return &emitter->windows[i];
    ScanTarget starts = match_starts(pattern);
    bool is_simple =
        !starts.later && byte_set_count(&starts.set) < 256 && byte_set_suits_vectors(&starts.set);
    return is_simple ? &emitter->start_window : NULL;
}

static void emit_next(Emitter *emitter) {
    ScanWindow *window = lasting_window(emitter);
    if (window) *window = (ScanWindow){load_scan(emitter, SCAN_BASE), load_scan(emitter, SCAN_BITS)};
    LLVMValueRef from = load_scan(emitter, SCAN_FROM), last_end = load_scan(emitter, SCAN_LAST_END);
    require(emitter, compare(emitter, from, LLVMIntULE, emitter->code.size));
    if (emitter->pattern->is_anchored) {
        require(emitter, compare(emitter, last_end, LLVMIntSLT, text_code_word(&emitter->code, 0)));
        emit_items(emitter, from);
    } else {
        emit_search(emitter, from, last_end);
    }
    store_scan(emitter, SCAN_FROM, emitter->at);
    store_scan(emitter, SCAN_LAST_END, emitter->at);
    if (window) {
        store_scan(emitter, SCAN_BASE, window->base);
        store_scan(emitter, SCAN_BITS, window->members);
    }
    return_match(emitter);
}

static Emitter begin_function(LLVMModuleRef module, const Pattern *pattern, bool takes_scan) {
    static const char always_inline[] = "alwaysinline";
    LLVMContextRef context = LLVMGetModuleContext(module);
    TextCode code = {.module = module, .context = context, .builder = LLVMCreateBuilderInContext(context)};
    code.byte = LLVMInt8TypeInContext(context);
    code.word = LLVMInt64TypeInContext(context);
    LLVMTypeRef truth = LLVMInt1TypeInContext(context), words = LLVMPointerType(code.word, 0);
    LLVMTypeRef parameters[] = {LLVMPointerType(code.byte, 0), code.word, takes_scan ? words : code.word,
                                words};
    code.function = LLVMAddFunction(module, "pattern", LLVMFunctionType(truth, parameters, 4, false));
    LLVMSetLinkage(code.function, LLVMInternalLinkage);
    unsigned kind = LLVMGetEnumAttributeKindForName(always_inline, sizeof always_inline - 1);
    LLVMAddAttributeAtIndex(code.function, LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(context, kind, 0));
    code.text = LLVMGetParam(code.function, 0);
    code.size = LLVMGetParam(code.function, 1);

    LLVMBasicBlockRef entry = text_code_block(&code), no_match = text_code_block(&code);
    LLVMPositionBuilderAtEnd(code.builder, no_match);
    LLVMBuildRet(code.builder, LLVMConstNull(truth));
    LLVMPositionBuilderAtEnd(code.builder, entry);
    return (Emitter){.code = code, .pattern = pattern, .failure = no_match, .no_match = no_match};
}

static LLVMValueRef end_function(const Emitter *emitter) {
    LLVMDisposeBuilder(emitter->code.builder);
    return emitter->code.function;
}

LLVMValueRef pattern_code_search(LLVMModuleRef module, const Pattern *pattern) {
    Emitter emitter = begin_function(module, pattern, false);
    LLVMValueRef from = LLVMGetParam(emitter.code.function, 2);
    if (pattern->is_anchored) {
        emit_items(&emitter, from);
    } else {
        emit_search(&emitter, from, NULL);
    }
    return_match(&emitter);
    return end_function(&emitter);
}

LLVMValueRef pattern_code_next(LLVMModuleRef module, const Pattern *pattern) {
    Emitter emitter = begin_function(module, pattern, true);
    const ByteSet *set = only_run(pattern);
    if (set) {
        emit_next_run(&emitter, set);
    } else {
        emit_next(&emitter);
    }
    return end_function(&emitter);
}
