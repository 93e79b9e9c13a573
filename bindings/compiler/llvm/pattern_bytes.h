/* The pieces that a pattern's code is made of: tests of one byte or of a vector of them against a set, and
 * the loop that scans a text for a set. */
#pragma once

#include <llvm-c/Core.h>

#include "library/pattern.h"

#define SCAN_WIDTH 32   /* bytes in one step of a scan */
#define WINDOW_WIDTH 64 /* bytes whose membership fits in a word */

typedef struct TextCode {
    LLVMModuleRef module;
    LLVMContextRef context;
    LLVMBuilderRef builder;
    LLVMValueRef function;
    LLVMValueRef text, size;
    LLVMTypeRef byte, word;
} TextCode;

LLVMValueRef text_code_word(const TextCode *code, uint64_t word);
LLVMValueRef text_code_plus(const TextCode *code, LLVMValueRef offset, int64_t bytes);
LLVMBasicBlockRef text_code_block(const TextCode *code);
/* Goes on in a new block if the condition holds. */
void text_code_require(const TextCode *code, LLVMValueRef condition, LLVMBasicBlockRef otherwise);
/* Starts a loop, and gives its variable. text_code_repeat jumps back with the next value if the condition
 * holds. */
LLVMValueRef text_code_loop(const TextCode *code, LLVMValueRef initial);
void text_code_repeat(const TextCode *code, LLVMValueRef variable, LLVMValueRef next, LLVMValueRef condition,
                      LLVMBasicBlockRef otherwise);

LLVMValueRef text_code_load(const TextCode *code, LLVMTypeRef type, LLVMValueRef offset);
/* Whether a byte is in the set. */
LLVMValueRef text_code_is_member(const TextCode *code, LLVMValueRef byte, const ByteSet *set);
/* Whether vectors can be tested against the set in a few instructions. */
bool byte_set_suits_vectors(const ByteSet *set);
/* A word with a bit for each of the WINDOW_WIDTH bytes from `offset` that is in such a set. */
LLVMValueRef text_code_members(const TextCode *code, LLVMValueRef offset, const ByteSet *set);
/* 64 for a word of zeros. */
LLVMValueRef text_code_lowest_bit(const TextCode *code, LLVMValueRef word);

typedef struct ScanTarget {
    ByteSet set;
    const ByteSet *later; /* optional: a hint that only places with such a byte `distance` on are wanted */
    size_t distance;      /* under SCAN_WIDTH */
} ScanTarget;

/* The first offset at or after `from` that has a byte of the set. If there is none the result is the size or
 * more, which text_code_clamp turns into the size. */
LLVMValueRef text_code_scan(const TextCode *code, LLVMValueRef from, ScanTarget target);

/* The bytes from `base` that a scan tested last, with a bit for each that is in its set. Zeroed, it is none.
 */
typedef struct ScanWindow {
    LLVMValueRef base, members;
} ScanWindow;

/* text_code_scan for a set that suits vectors and is scanned for several times. It looks in the window
 * first, which is much quicker than waiting for a vector's result. */
LLVMValueRef text_code_scan_again(const TextCode *code, LLVMValueRef from, const ByteSet *set,
                                  ScanWindow *window);
LLVMValueRef text_code_clamp(const TextCode *code, LLVMValueRef offset);
