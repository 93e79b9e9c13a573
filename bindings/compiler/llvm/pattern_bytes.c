#include "compiler/llvm/pattern_bytes.h"

#include <assert.h>

#define SCALAR_RANGE_LIMIT 2 /* with more ranges, one byte is looked up in a table */

_Static_assert(2 * SCAN_WIDTH <= READ_AHEAD && WINDOW_WIDTH <= READ_AHEAD, "scans read past the text");

LLVMValueRef text_code_word(const TextCode *code, uint64_t word) {
    return LLVMConstInt(code->word, word, false);
}

LLVMValueRef text_code_plus(const TextCode *code, LLVMValueRef offset, int64_t bytes) {
    return bytes ? LLVMBuildAdd(code->builder, offset, text_code_word(code, (uint64_t)bytes), "") : offset;
}

LLVMBasicBlockRef text_code_block(const TextCode *code) {
    return LLVMAppendBasicBlockInContext(code->context, code->function, "");
}

void text_code_require(const TextCode *code, LLVMValueRef condition, LLVMBasicBlockRef otherwise) {
    LLVMBasicBlockRef next = text_code_block(code);
    LLVMBuildCondBr(code->builder, condition, next, otherwise);
    LLVMPositionBuilderAtEnd(code->builder, next);
}

LLVMValueRef text_code_loop(const TextCode *code, LLVMValueRef initial) {
    LLVMBasicBlockRef before = LLVMGetInsertBlock(code->builder), head = text_code_block(code);
    LLVMBuildBr(code->builder, head);
    LLVMPositionBuilderAtEnd(code->builder, head);
    LLVMValueRef variable = LLVMBuildPhi(code->builder, code->word, "");
    LLVMAddIncoming(variable, &initial, &before, 1);
    return variable;
}

void text_code_repeat(const TextCode *code, LLVMValueRef variable, LLVMValueRef next, LLVMValueRef condition,
                      LLVMBasicBlockRef otherwise) {
    LLVMBasicBlockRef latch = LLVMGetInsertBlock(code->builder);
    LLVMAddIncoming(variable, &next, &latch, 1);
    LLVMBuildCondBr(code->builder, condition, LLVMGetInstructionParent(variable), otherwise);
}

LLVMValueRef text_code_load(const TextCode *code, LLVMTypeRef type, LLVMValueRef offset) {
    LLVMValueRef address = LLVMBuildGEP2(code->builder, code->byte, code->text, &offset, 1, "");
    address = LLVMBuildBitCast(code->builder, address, LLVMPointerType(type, 0), "");
    LLVMValueRef loaded = LLVMBuildLoad2(code->builder, type, address, "");
    LLVMSetAlignment(loaded, 1);
    return loaded;
}

bool byte_set_suits_vectors(const ByteSet *set) {
    return byte_set_ranges(set).count <= BYTE_RANGE_LIMIT;
}

/* A constant of the same shape as `bytes`, which is one byte or a vector. */
static LLVMValueRef byte_like(const TextCode *code, LLVMValueRef bytes, int byte) {
    LLVMValueRef lanes[WINDOW_WIDTH] = {LLVMConstInt(code->byte, (unsigned)byte, false)};
    if (LLVMTypeOf(bytes) == code->byte) return lanes[0];
    unsigned width = LLVMGetVectorSize(LLVMTypeOf(bytes));
    assert(width <= WINDOW_WIDTH);
    for (unsigned i = 1; i < width; i++) lanes[i] = lanes[0];
    return LLVMConstVector(lanes, width);
}

static LLVMValueRef test_range(const TextCode *code, LLVMValueRef bytes, int first, int count) {
    if (count == 1) return LLVMBuildICmp(code->builder, LLVMIntEQ, bytes, byte_like(code, bytes, first), "");
    LLVMValueRef distance = LLVMBuildSub(code->builder, bytes, byte_like(code, bytes, first), "");
    return LLVMBuildICmp(code->builder, LLVMIntULT, distance, byte_like(code, bytes, count), "");
}

static LLVMValueRef test_ranges(const TextCode *code, LLVMValueRef bytes, const ByteSet *set) {
    if (byte_set_count(set) > 128) { /* the smaller side has the single bytes, which are cheaper */
        ByteSet others = byte_set_complement(*set);
        return LLVMBuildNot(code->builder, test_ranges(code, bytes, &others), "");
    }
    LLVMValueRef any = NULL;
    ByteRanges ranges = byte_set_ranges(set);
    assert(ranges.count <= BYTE_RANGE_LIMIT);
    for (int i = 0; i < ranges.count; i++) {
        LLVMValueRef within = test_range(code, bytes, ranges.first[i], ranges.extent[i] + 1);
        any = any ? LLVMBuildOr(code->builder, any, within, "") : within;
    }
    return any ? any : LLVMBuildICmp(code->builder, LLVMIntULT, bytes, byte_like(code, bytes, 0), "");
}

static LLVMValueRef test_in_table(const TextCode *code, LLVMValueRef byte, const ByteSet *set) {
    char members[256];
    for (int i = 0; i < 256; i++) members[i] = (char)byte_set_has(set, (unsigned char)i);
    LLVMValueRef content = LLVMConstStringInContext(code->context, members, sizeof members, true);
    LLVMValueRef table = LLVMAddGlobal(code->module, LLVMTypeOf(content), "set");
    LLVMSetInitializer(table, content);
    LLVMSetGlobalConstant(table, true);
    LLVMSetLinkage(table, LLVMPrivateLinkage);
    LLVMValueRef indices[] = {text_code_word(code, 0), LLVMBuildZExt(code->builder, byte, code->word, "")};
    LLVMValueRef entry = LLVMBuildInBoundsGEP2(code->builder, LLVMTypeOf(content), table, indices, 2, "");
    return LLVMBuildIsNotNull(code->builder, LLVMBuildLoad2(code->builder, code->byte, entry, ""), "");
}

LLVMValueRef text_code_is_member(const TextCode *code, LLVMValueRef byte, const ByteSet *set) {
    if (byte_set_ranges(set).count > SCALAR_RANGE_LIMIT) return test_in_table(code, byte, set);
    return test_ranges(code, byte, set);
}

static LLVMValueRef test_vector(const TextCode *code, LLVMValueRef offset, const ByteSet *set,
                                unsigned width) {
    return test_ranges(code, text_code_load(code, LLVMVectorType(code->byte, width), offset), set);
}

static LLVMValueRef lanes_as_bits(const TextCode *code, LLVMValueRef lanes) {
    LLVMTypeRef bits = LLVMIntTypeInContext(code->context, LLVMGetVectorSize(LLVMTypeOf(lanes)));
    return LLVMBuildBitCast(code->builder, lanes, bits, "");
}

LLVMValueRef text_code_members(const TextCode *code, LLVMValueRef offset, const ByteSet *set) {
    return lanes_as_bits(code, test_vector(code, offset, set, WINDOW_WIDTH));
}

LLVMValueRef text_code_lowest_bit(const TextCode *code, LLVMValueRef word) {
    static const char name[] = "llvm.cttz";
    LLVMTypeRef type = LLVMTypeOf(word);
    LLVMValueRef count =
        LLVMGetIntrinsicDeclaration(code->module, LLVMLookupIntrinsicID(name, sizeof name - 1), &type, 1);
    LLVMValueRef arguments[] = {word, LLVMConstNull(LLVMInt1TypeInContext(code->context))};
    LLVMValueRef zeros =
        LLVMBuildCall2(code->builder, LLVMGlobalGetValueType(count), count, arguments, 2, "");
    return LLVMBuildZExtOrBitCast(code->builder, zeros, code->word, "");
}

/* One step of a scan: how far it gets, and whether it found nothing. */
static LLVMValueRef scan_step(const TextCode *code, LLVMValueRef at, ScanTarget target,
                              LLVMValueRef *missed) {
    LLVMBuilderRef builder = code->builder;
    if (!byte_set_suits_vectors(&target.set)) {
        LLVMValueRef found = text_code_is_member(code, text_code_load(code, code->byte, at), &target.set);
        *missed = LLVMBuildNot(builder, found, "");
        return LLVMBuildZExt(builder, *missed, code->word, "");
    }
    LLVMValueRef lanes = test_vector(code, at, &target.set, SCAN_WIDTH);
    if (target.later && byte_set_suits_vectors(target.later)) {
        assert(target.distance < SCAN_WIDTH);
        LLVMValueRef later = text_code_plus(code, at, (int64_t)target.distance);
        lanes = LLVMBuildAnd(builder, lanes, test_vector(code, later, target.later, SCAN_WIDTH), "");
    }
    LLVMValueRef bits = lanes_as_bits(code, lanes);
    *missed = LLVMBuildIsNull(builder, bits, "");
    return text_code_lowest_bit(code, bits);
}

LLVMValueRef text_code_scan(const TextCode *code, LLVMValueRef from, ScanTarget target) {
    if (byte_set_count(&target.set) == 0) return code->size;
    if (byte_set_count(&target.set) == 256 && !target.later) return from;
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef at = text_code_loop(code, from), missed;
    LLVMValueRef reached = LLVMBuildAdd(builder, at, scan_step(code, at, target, &missed), "");
    LLVMBasicBlockRef done = text_code_block(code);
    text_code_require(code, missed, done);
    /* The next step's offset does not wait for this one's result. */
    LLVMValueRef next = text_code_plus(code, at, byte_set_suits_vectors(&target.set) ? SCAN_WIDTH : 1);
    text_code_repeat(code, at, next, LLVMBuildICmp(builder, LLVMIntULT, next, code->size, ""), done);
    LLVMPositionBuilderAtEnd(builder, done);
    return reached;
}

enum { WINDOW_BASE, WINDOW_MEMBERS, WINDOW_REACHED, WINDOW_VALUES };

/* Goes on in the current block unless the window, shifted to start at `at`, has a member. */
static void leave_if_found(const TextCode *code, const LLVMValueRef *phis, ScanWindow window, LLVMValueRef at,
                           LLVMValueRef ahead, LLVMValueRef goes_on) {
    LLVMValueRef reached = LLVMBuildAdd(code->builder, at, text_code_lowest_bit(code, ahead), "");
    LLVMValueRef values[WINDOW_VALUES] = {window.base, window.members, reached};
    LLVMBasicBlockRef here = LLVMGetInsertBlock(code->builder);
    for (int i = 0; i < WINDOW_VALUES; i++) LLVMAddIncoming(phis[i], &values[i], &here, 1);
    text_code_require(code, goes_on, LLVMGetInstructionParent(phis[0]));
}

LLVMValueRef text_code_scan_again(const TextCode *code, LLVMValueRef from, const ByteSet *set,
                                  ScanWindow *window) {
    LLVMBuilderRef builder = code->builder;
    LLVMBasicBlockRef start = LLVMGetInsertBlock(builder), done = text_code_block(code);
    LLVMValueRef phis[WINDOW_VALUES];
    LLVMPositionBuilderAtEnd(builder, done);
    for (int i = 0; i < WINDOW_VALUES; i++) phis[i] = LLVMBuildPhi(builder, code->word, "");
    LLVMPositionBuilderAtEnd(builder, start);
    if (window->base) {
        LLVMBasicBlockRef afresh = text_code_block(code);
        LLVMValueRef passed = LLVMBuildSub(builder, from, window->base, "");
        text_code_require(
            code, LLVMBuildICmp(builder, LLVMIntULT, passed, text_code_word(code, WINDOW_WIDTH), ""), afresh);
        LLVMValueRef ahead = LLVMBuildLShr(builder, window->members, passed, "");
        leave_if_found(code, phis, *window, from, ahead, LLVMBuildIsNull(builder, ahead, ""));
        LLVMBuildBr(builder, afresh);
        LLVMPositionBuilderAtEnd(builder, afresh);
    }
    LLVMValueRef at = text_code_loop(code, from), members = text_code_members(code, at, set);
    LLVMValueRef next = text_code_plus(code, at, WINDOW_WIDTH);
    LLVMValueRef has_more = LLVMBuildICmp(builder, LLVMIntULT, next, code->size, "");
    LLVMValueRef goes_on = LLVMBuildAnd(builder, LLVMBuildIsNull(builder, members, ""), has_more, "");
    leave_if_found(code, phis, (ScanWindow){at, members}, at, members, goes_on);
    LLVMBasicBlockRef latch = LLVMGetInsertBlock(builder);
    LLVMAddIncoming(at, &next, &latch, 1);
    LLVMBuildBr(builder, LLVMGetInstructionParent(at));
    LLVMPositionBuilderAtEnd(builder, done);
    *window = (ScanWindow){phis[WINDOW_BASE], phis[WINDOW_MEMBERS]};
    return phis[WINDOW_REACHED];
}

LLVMValueRef text_code_clamp(const TextCode *code, LLVMValueRef offset) {
    LLVMValueRef is_inside = LLVMBuildICmp(code->builder, LLVMIntULT, offset, code->size, "");
    return LLVMBuildSelect(code->builder, is_inside, offset, code->size, "");
}
