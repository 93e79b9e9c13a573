#include "compiler/llvm/pattern_code.h"

#include <criterion/criterion.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <stdio.h>

#include "support/pattern_cases.h"

#define PATTERNS_IN_MODULE 40

typedef struct CompiledMatcher {
    MatcherUnderTest matcher;
    /* An i1 is returned in the lowest bit. */
    char (*search)(const char *text, size_t size, size_t from, Span *match);
    char (*next)(const char *text, size_t size, PatternScan *scan, Span *match);
} CompiledMatcher;

static bool search(const MatcherUnderTest *matcher, Slice text, size_t from, Span *match) {
    return ((const CompiledMatcher *)matcher)->search(text.bytes, text.size, from, match) & 1;
}

static bool next(const MatcherUnderTest *matcher, Slice text, PatternScan *scan, Span *match) {
    return ((const CompiledMatcher *)matcher)->next(text.bytes, text.size, scan, match) & 1;
}

static void export(LLVMValueRef function, size_t number) {
    char name[32];
    LLVMSetValueName2(function, name, (size_t)snprintf(name, sizeof name, "f%zu", number));
    LLVMSetLinkage(function, LLVMExternalLinkage);
}

static void look_up(LLVMOrcLLJITRef jit, size_t number, void *function) {
    char name[32];
    snprintf(name, sizeof name, "f%zu", number);
    LLVMOrcExecutorAddress address;
    cr_assert_null(LLVMOrcLLJITLookup(jit, &address, name));
    memcpy(function, &address, sizeof address);
}

static LLVMOrcLLJITRef compile(CompiledMatcher *compiled, size_t count) {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMOrcThreadSafeContextRef context = LLVMOrcCreateNewThreadSafeContext();
    LLVMModuleRef module =
        LLVMModuleCreateWithNameInContext("patterns", LLVMOrcThreadSafeContextGetContext(context));
    for (size_t i = 0; i < count; i++) {
        export(pattern_code_search(module, &compiled[i].matcher.pattern), 2 * i);
        export(pattern_code_next(module, &compiled[i].matcher.pattern), 2 * i + 1);
    }
    cr_assert_not(LLVMVerifyModule(module, LLVMPrintMessageAction, NULL));
    LLVMOrcLLJITRef jit;
    cr_assert_null(LLVMOrcCreateLLJIT(&jit, NULL));
    cr_assert_null(LLVMOrcLLJITAddLLVMIRModule(jit, LLVMOrcLLJITGetMainJITDylib(jit),
                                               LLVMOrcCreateNewThreadSafeModule(module, context)));
    LLVMOrcDisposeThreadSafeContext(context);
    for (size_t i = 0; i < count; i++) {
        look_up(jit, 2 * i, &compiled[i].search);
        look_up(jit, 2 * i + 1, &compiled[i].next);
    }
    return jit;
}

static bool prepare(CompiledMatcher *compiled, Slice source, PatternUse use) {
    compiled->matcher = (MatcherUnderTest){.source = source, .use = use, .search = search, .next = next};
    return pattern_parse(&compiled->matcher.pattern, source, use);
}

static void check_all(Oracle *oracle, CompiledMatcher *compiled, size_t count, size_t texts) {
    LLVMOrcLLJITRef jit = compile(compiled, count);
    size_t matches = 0;
    for (size_t i = 0; i < count * texts; i++)
        matches += pattern_check(oracle, &compiled[i / texts].matcher, pattern_draw_text(oracle));
    cr_assert_gt(matches, texts);
    cr_assert_null(LLVMOrcDisposeLLJIT(jit));
    arena_reset(&oracle->arena);
}

Test(pattern_code, random_patterns_match_as_in_lua) {
    static const PatternUse uses[] = {PATTERN_MATCH, PATTERN_GMATCH, PATTERN_FIND, PATTERN_MATCH,
                                      PATTERN_PLAIN};
    static CompiledMatcher compiled[PATTERNS_IN_MODULE];
    Oracle oracle;
    oracle_open(&oracle, 4);
    for (size_t left = oracle_rounds(3); left; left--) {
        for (size_t i = 0; i < PATTERNS_IN_MODULE;)
            i += prepare(&compiled[i], pattern_draw(&oracle), uses[i % COUNT_OF(uses)]);
        check_all(&oracle, compiled, PATTERNS_IN_MODULE, 60);
    }
    oracle_close(&oracle);
}

Test(pattern_code, each_strategy_matches_as_in_lua) {
    static const char *const sources[] = {"%S+",
                                          "()(%a+)()",
                                          "[^,]+",
                                          ".+",
                                          "[acegikmoqsuw1357]+",
                                          "([^,]*),",
                                          "[^,]*",
                                          "^%s*(.-)%s*$",
                                          "%s+$",
                                          "(.*) (.*)",
                                          "(%d+) (%a?)a",
                                          "%b()",
                                          "(a+)%1",
                                          "%f[%w]%w+",
                                          "a-b",
                                          ",",
                                          "[(1]",
                                          "%a%a%a+",
                                          "(%S+) +(%S*) *(%S+)",
                                          "(a*)(a+)%s(a*)",
                                          "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab",
                                          ""};
    static CompiledMatcher compiled[COUNT_OF(sources)];
    Oracle oracle;
    oracle_open(&oracle, 5);
    for (PatternUse use = PATTERN_MATCH; use <= PATTERN_GMATCH; use++) {
        for (size_t i = 0; i < COUNT_OF(sources); i++)
            cr_assert(prepare(&compiled[i], slice_of(sources[i]), use));
        check_all(&oracle, compiled, COUNT_OF(sources), oracle_rounds(500));
    }
    oracle_close(&oracle);
}
