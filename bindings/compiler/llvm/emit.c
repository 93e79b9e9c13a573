#include "compiler/llvm/emit.h"

#include <assert.h>
#include <stdlib.h>

#include "compiler/llvm/pattern_code.h"

#define LIKELY_WEIGHT 2000

typedef struct Emitter {
    const Ir *ir;
    LLVMModuleRef module;
    LLVMContextRef context;
    LLVMBuilderRef builder;
    LLVMTypeRef types[IR_PAIR + 1], byte, half;
    LLVMValueRef *values, *functions;
    LLVMBasicBlockRef *blocks;
    LLVMValueRef arguments[IR_ARGUMENT_LIMIT];
    unsigned argument_count;
} Emitter;

static LLVMValueRef word(const Emitter *e, int64_t integer) {
    return LLVMConstInt(e->types[IR_INT], (uint64_t)integer, false);
}

static LLVMValueRef constant(const Emitter *e, IrType type, int64_t bits) {
    if (type == IR_FLOAT) return LLVMConstBitCast(word(e, bits), e->types[type]);
    if (type == IR_POINTER) return LLVMConstIntToPtr(word(e, bits), e->types[type]);
    return LLVMConstInt(e->types[type], (uint64_t)bits, false);
}

static LLVMValueRef value(const Emitter *e, Ref ref) {
    const IrInstruction *instruction = ir_at(e->ir, ref);
    if (instruction->op == IR_CONSTANT) return constant(e, instruction->type, instruction->immediate);
    assert(e->values[ref]);
    return e->values[ref];
}

static LLVMAttributeRef attribute(const Emitter *e, const char *name, uint64_t argument) {
    return LLVMCreateEnumAttribute(e->context, LLVMGetEnumAttributeKindForName(name, strlen(name)), argument);
}

static void set_metadata(const Emitter *e, LLVMValueRef instruction, const char *kind, LLVMValueRef *items,
                         unsigned count) {
    LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(e->context, kind, (unsigned)strlen(kind)),
                    LLVMMDNodeInContext(e->context, items, count));
}

static LLVMValueRef current_function(const Emitter *e) {
    return LLVMGetBasicBlockParent(LLVMGetInsertBlock(e->builder));
}

static LLVMValueRef emit_binary(const Emitter *e, const IrInstruction *instruction) {
    static const LLVMOpcode integer_ops[] = {LLVMAdd, LLVMSub, LLVMMul, LLVMSDiv, LLVMSRem, LLVMUDiv,
                                             LLVMAnd, LLVMOr,  LLVMXor, LLVMShl,  LLVMLShr};
    static const LLVMOpcode float_ops[] = {LLVMFAdd, LLVMFSub, LLVMFMul, LLVMFDiv};
    static const LLVMIntPredicate integer_tests[] = {LLVMIntEQ, LLVMIntNE, LLVMIntSLT, LLVMIntSLE,
                                                     LLVMIntULT};
    static const LLVMRealPredicate float_tests[] = {LLVMRealOEQ, LLVMRealUNE, LLVMRealOLT, LLVMRealOLE};
    LLVMValueRef a = value(e, instruction->a), b = value(e, instruction->b);
    bool is_float = ir_type(e->ir, instruction->a) == IR_FLOAT;
    int op = instruction->op;
    assert(!is_float || op <= IR_DIV || (op >= IR_EQ && op <= IR_LE));
    if (op < IR_EQ) return LLVMBuildBinOp(e->builder, is_float ? float_ops[op] : integer_ops[op], a, b, "");
    if (is_float) return LLVMBuildFCmp(e->builder, float_tests[op - IR_EQ], a, b, "");
    return LLVMBuildICmp(e->builder, integer_tests[op - IR_EQ], a, b, "");
}

static LLVMValueRef call_intrinsic(const Emitter *e, const char *name, LLVMValueRef argument) {
    LLVMTypeRef type = LLVMTypeOf(argument);
    LLVMValueRef function =
        LLVMGetIntrinsicDeclaration(e->module, LLVMLookupIntrinsicID(name, strlen(name)), &type, 1);
    return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, &argument, 1, "");
}

static LLVMValueRef emit_unary(const Emitter *e, const IrInstruction *instruction) {
    LLVMValueRef a = value(e, instruction->a);
    switch (instruction->op) {
    case IR_ABS: return call_intrinsic(e, "llvm.fabs", a);
    case IR_FLOOR: return call_intrinsic(e, "llvm.floor", a);
    case IR_CEIL: return call_intrinsic(e, "llvm.ceil", a);
    case IR_SQRT: return call_intrinsic(e, "llvm.sqrt", a);
    case IR_TO_FLOAT: return LLVMBuildSIToFP(e->builder, a, e->types[IR_FLOAT], "");
    case IR_TO_INT:
        return LLVMBuildFreeze(e->builder, LLVMBuildFPToSI(e->builder, a, e->types[IR_INT], ""), "");
    default:
        return instruction->type == IR_FLOAT ? LLVMBuildFNeg(e->builder, a, "")
                                             : LLVMBuildNeg(e->builder, a, "");
    }
}

static LLVMValueRef emit_cast(const Emitter *e, const IrInstruction *instruction) {
    IrType from = ir_type(e->ir, instruction->a);
    LLVMOpcode op = LLVMBitCast;
    if (from == IR_BOOL) op = LLVMZExt;
    if (from == IR_POINTER) op = LLVMPtrToInt;
    if (instruction->type == IR_POINTER) op = LLVMIntToPtr;
    return LLVMBuildCast(e->builder, op, value(e, instruction->a), e->types[instruction->type], "");
}

static LLVMValueRef emit_slot(const Emitter *e, int64_t size) {
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(current_function(e));
    LLVMPositionBuilder(e->builder, entry, LLVMGetFirstInstruction(entry));
    LLVMValueRef slot =
        LLVMBuildAlloca(e->builder, LLVMArrayType(e->types[IR_INT], (unsigned)(size + 7) / 8), "");
    return LLVMBuildBitCast(e->builder, slot, e->types[IR_POINTER], "");
}

static LLVMValueRef offset(const Emitter *e, LLVMValueRef pointer, LLVMValueRef bytes) {
    return LLVMBuildGEP2(e->builder, e->byte, pointer, &bytes, 1, "");
}

static LLVMTypeRef stored_type(const Emitter *e, IrAccess access, IrType type) {
    if (access == ACCESS_U32 || access == ACCESS_I32) return e->half;
    return access == ACCESS_U8 || access == ACCESS_FLAG ? e->byte : e->types[type];
}

static LLVMValueRef address(const Emitter *e, const IrInstruction *instruction, LLVMTypeRef type) {
    LLVMValueRef pointer = value(e, instruction->a);
    if (instruction->immediate) pointer = offset(e, pointer, word(e, instruction->immediate));
    return LLVMBuildBitCast(e->builder, pointer, LLVMPointerType(type, 0), "");
}

static LLVMValueRef emit_load(const Emitter *e, const IrInstruction *instruction) {
    LLVMTypeRef type = stored_type(e, instruction->mode, instruction->type);
    LLVMValueRef loaded = LLVMBuildLoad2(e->builder, type, address(e, instruction, type), "");
    LLVMSetAlignment(loaded, 1);
    if (instruction->mode == ACCESS_FLAG) LLVMSetVolatile(loaded, true);
    if (instruction->mode == ACCESS_INVARIANT) set_metadata(e, loaded, "invariant.load", NULL, 0);
    if (type == e->types[instruction->type]) return loaded;
    return LLVMBuildIntCast2(e->builder, loaded, e->types[IR_INT], instruction->mode == ACCESS_I32, "");
}

static LLVMValueRef emit_store(const Emitter *e, const IrInstruction *instruction) {
    LLVMTypeRef type = stored_type(e, instruction->mode, ir_type(e->ir, instruction->b));
    LLVMValueRef stored = value(e, instruction->b);
    if (LLVMTypeOf(stored) != type) stored = LLVMBuildTrunc(e->builder, stored, type, "");
    LLVMSetAlignment(LLVMBuildStore(e->builder, stored, address(e, instruction, type)), 1);
    return NULL;
}

static LLVMValueRef emit_call(Emitter *e, const IrInstruction *instruction) {
    static const char *const effects[] = {[EFFECT_READS] = "readonly", [EFFECT_NONE] = "readnone"};
    unsigned count = e->argument_count;
    LLVMTypeRef parameters[IR_ARGUMENT_LIMIT];
    for (unsigned i = 0; i < count; i++) {
        if (LLVMTypeOf(e->arguments[i]) == e->types[IR_BOOL])
            e->arguments[i] = LLVMBuildZExt(e->builder, e->arguments[i], e->types[IR_INT], "");
        parameters[i] = LLVMTypeOf(e->arguments[i]);
    }
    LLVMTypeRef type = LLVMFunctionType(e->types[instruction->type], parameters, count, false);
    LLVMValueRef callee =
        LLVMBuildBitCast(e->builder, value(e, instruction->a), LLVMPointerType(type, 0), "");
    LLVMValueRef call = LLVMBuildCall2(e->builder, type, callee, e->arguments, count, "");
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, attribute(e, "nounwind", 0));
    if (instruction->mode != EFFECT_ANY) {
        LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex,
                                 attribute(e, effects[instruction->mode], 0));
        LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, attribute(e, "willreturn", 0));
    }
    e->argument_count = 0;
    return call;
}

static LLVMValueRef emit_pattern(Emitter *e, const IrInstruction *instruction) {
    Slice source = {e->ir->texts.bytes + ir_at(e->ir, instruction->a)->immediate,
                    (size_t)ir_at(e->ir, instruction->b)->immediate};
    Pattern pattern;
    bool is_valid = pattern_parse(&pattern, source, instruction->mode);
    assert(is_valid);
    LLVMValueRef function =
        (instruction->immediate ? pattern_code_next : pattern_code_search)(e->module, &pattern);
    for (unsigned i = 0; i < e->argument_count; i++)
        e->arguments[i] =
            LLVMBuildBitCast(e->builder, e->arguments[i], LLVMTypeOf(LLVMGetParam(function, i)), "");
    e->argument_count = 0;
    return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, e->arguments, 4, "");
}

static LLVMValueRef emit_branch(const Emitter *e, const IrInstruction *instruction) {
    uint64_t targets = (uint64_t)instruction->immediate;
    LLVMValueRef branch = LLVMBuildCondBr(e->builder, value(e, instruction->a), e->blocks[(Label)targets],
                                          e->blocks[targets >> 32]);
    if (instruction->mode == HINT_NONE) return branch;
    bool is_likely = instruction->mode == HINT_LIKELY;
    LLVMValueRef weights[] = {LLVMMDStringInContext(e->context, "branch_weights", strlen("branch_weights")),
                              LLVMConstInt(e->half, is_likely ? LIKELY_WEIGHT : 1, false),
                              LLVMConstInt(e->half, is_likely ? 1 : LIKELY_WEIGHT, false)};
    set_metadata(e, branch, "prof", weights, COUNT_OF(weights));
    return branch;
}

static LLVMValueRef emit_incoming(const Emitter *e, const IrInstruction *instruction) {
    LLVMValueRef incoming = value(e, instruction->b);
    LLVMAddIncoming(value(e, instruction->a), &incoming, &e->blocks[instruction->block], 1);
    return NULL;
}

static LLVMValueRef emit_instruction(Emitter *e, const IrInstruction *instruction) {
    LLVMBuilderRef builder = e->builder;
    Ref a = instruction->a, b = instruction->b;
    int64_t immediate = instruction->immediate;
    LLVMPositionBuilderAtEnd(builder, e->blocks[instruction->block]);
    switch (instruction->op) {
    case IR_INPUT: return LLVMGetParam(current_function(e), (unsigned)immediate);
    case IR_FUNCTION: return LLVMConstBitCast(e->functions[immediate], e->types[IR_POINTER]);
    case IR_SLOT: return emit_slot(e, immediate);
    case IR_CAST: return emit_cast(e, instruction);
    case IR_SELECT: return LLVMBuildSelect(builder, value(e, (Ref)immediate), value(e, a), value(e, b), "");
    case IR_OFFSET: return offset(e, value(e, a), value(e, b));
    case IR_LOAD: return emit_load(e, instruction);
    case IR_STORE: return emit_store(e, instruction);
    case IR_ARGUMENT: return e->arguments[e->argument_count++] = value(e, a);
    case IR_CALL: return emit_call(e, instruction);
    case IR_PATTERN: return emit_pattern(e, instruction);
    case IR_WORD: return LLVMBuildExtractValue(builder, value(e, a), (unsigned)immediate, "");
    case IR_PHI: return LLVMBuildPhi(builder, e->types[instruction->type], "");
    case IR_INCOMING: return emit_incoming(e, instruction);
    case IR_JUMP: return LLVMBuildBr(builder, e->blocks[immediate]);
    case IR_BRANCH: return emit_branch(e, instruction);
    case IR_RETURN: return LLVMBuildRet(builder, value(e, a));
    default: return instruction->op <= IR_BELOW ? emit_binary(e, instruction) : emit_unary(e, instruction);
    }
}

static void declare_types(Emitter *e) {
    LLVMTypeRef integer = LLVMInt64TypeInContext(e->context);
    e->byte = LLVMInt8TypeInContext(e->context);
    e->half = LLVMInt32TypeInContext(e->context);
    e->types[IR_VOID] = LLVMVoidTypeInContext(e->context);
    e->types[IR_BOOL] = LLVMInt1TypeInContext(e->context);
    e->types[IR_INT] = integer;
    e->types[IR_FLOAT] = LLVMDoubleTypeInContext(e->context);
    e->types[IR_POINTER] = LLVMPointerType(e->byte, 0);
    e->types[IR_PAIR] = LLVMStructTypeInContext(e->context, (LLVMTypeRef[]){integer, integer}, 2, false);
}

static void declare_functions(Emitter *e, const char *name) {
    LLVMTypeRef pointer = e->types[IR_POINTER];
    LLVMTypeRef type = LLVMFunctionType(e->types[IR_INT], (LLVMTypeRef[]){pointer, pointer, pointer},
                                        IR_FUNCTION_INPUTS, false);
    for (uint32_t i = 0; i < e->ir->function_count; i++) {
        LLVMValueRef function = e->functions[i] = LLVMAddFunction(e->module, i == 0 ? name : "", type);
        if (i > 0) LLVMSetLinkage(function, LLVMInternalLinkage);
        LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute(e, "nounwind", 0));
        /* The parameters, whose loads may then leave loops. */
        LLVMAddAttributeAtIndex(function, 2, attribute(e, "dereferenceable", MIB));
    }
}

static void emit_bodies(Emitter *e, size_t block_count) {
    for (Label block = 1; block < block_count; block++)
        e->blocks[block] =
            LLVMAppendBasicBlockInContext(e->context, e->functions[ir_owner(e->ir, block)], "");
    for (Ref ref = 1; ref < ir_count(e->ir); ref++)
        if (ir_at(e->ir, ref)->op != IR_CONSTANT) e->values[ref] = emit_instruction(e, ir_at(e->ir, ref));
    for (Label block = 1; block < block_count; block++) {
        if (LLVMGetBasicBlockTerminator(e->blocks[block])) continue;
        assert(!LLVMGetFirstUse(LLVMBasicBlockAsValue(e->blocks[block])));
        LLVMPositionBuilderAtEnd(e->builder, e->blocks[block]);
        LLVMBuildUnreachable(e->builder);
    }
}

bool emit_functions(LLVMModuleRef module, const Ir *ir, const char *name) {
    size_t block_count = ir_label_count(ir);
    Emitter e = {.ir = ir, .module = module, .context = LLVMGetModuleContext(module)};
    e.values = calloc(ir_count(ir), sizeof(LLVMValueRef));
    e.functions = calloc(ir->function_count, sizeof(LLVMValueRef));
    e.blocks = calloc(block_count, sizeof(LLVMBasicBlockRef));
    bool has_memory = e.values && e.functions && e.blocks;
    if (has_memory) {
        e.builder = LLVMCreateBuilderInContext(e.context);
        declare_types(&e);
        declare_functions(&e, name);
        emit_bodies(&e, block_count);
        LLVMDisposeBuilder(e.builder);
    }
    free(e.values);
    free(e.functions);
    free(e.blocks);
    return has_memory;
}
