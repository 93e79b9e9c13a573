/* A constant Lua pattern as straight code. Each call adds an internal, always-inline function to the module.
 * `match` points at the words of 1 + capture_count Spans, and `scan` at the four of a PatternScan; both are
 * touched only at constant indices, so allocas for them end up in registers. `match` is meaningful only
 * after a true result. The text needs READ_AHEAD. The code never declines, and calls nothing. */
#pragma once

#include <llvm-c/Core.h>

#include "library/pattern.h"

/* i1 (i8 *text, i64 size, i64 from, i64 *match): the first match at or after `from`, which is at most
 * `size`. For find and match. */
LLVMValueRef pattern_code_search(LLVMModuleRef module, const Pattern *pattern);

/* i1 (i8 *text, i64 size, i64 *scan, i64 *match): the next match of gmatch or gsub. */
LLVMValueRef pattern_code_next(LLVMModuleRef module, const Pattern *pattern);
