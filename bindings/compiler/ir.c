#include "compiler/ir.h"

#include <assert.h>

static Ref append(Ir *ir, IrInstruction instruction) {
    Ref ref = (Ref)ir_count(ir);
    buffer_append(&ir->instructions, &instruction, sizeof instruction);
    return ir->instructions.failed ? 0 : ref;
}

/* From the sender's block, which is the current one, to the receiver's. */
static Ref pass_through_ring(Ir *ir, const IrRelay *relay, Ref value) {
    IrType type = ir_type(ir, value);
    Ref ring = ir_slot(ir, relay->ring_size);
    ir_store(ir, ir_offset(ir, ring, relay->sent_at), 0, ir_cast(ir, IR_INT, value));
    ir_resume(ir, relay->receiver);
    Ref word = ir_load(ir, IR_INT, ir_offset(ir, ring, relay->received_at), 0);
    return type == IR_BOOL ? ir_with(ir, IR_NE, word, 0) : ir_cast(ir, type, word);
}

void ir_relay_slot(Ir *ir, Ref slot) {
    Label block = ir->block;
    for (size_t at = 0; at < (size_t)ir_at(ir, slot)->immediate; at += sizeof(uint64_t)) {
        ir_resume(ir, ir->relay.sender);
        ir_store(ir, slot, at, pass_through_ring(ir, &ir->relay, ir_load(ir, IR_INT, slot, at)));
    }
    ir_resume(ir, block);
}

static Ref relayed(Ir *ir, Ref ref) {
    const IrRelay *relay = &ir->relay;
    if (ref < relay->first || ref >= relay->end || ir->block == relay->sender) return ref;
    IrOp op = ir_at(ir, ref)->op;
    if (op == IR_CONSTANT || op == IR_FUNCTION || op == IR_SLOT) return ref;
    Ref *received = &relay->received[ref - relay->first];
    if (*received) return *received;
    Label block = ir->block;
    ir_resume(ir, relay->sender);
    *received = pass_through_ring(ir, relay, ref);
    ir_resume(ir, block);
    return *received;
}

static Ref emit(Ir *ir, IrOp op, IrType type, int mode, Ref a, Ref b, int64_t immediate) {
    if (ir_is_dead(ir)) return ir_constant(ir, type, 0);
    a = relayed(ir, a);
    b = relayed(ir, b);
    if (op == IR_SELECT) immediate = relayed(ir, (Ref)immediate);
    return append(ir, (IrInstruction){op, type, (uint16_t)mode, ir->block, a, b, immediate});
}

void ir_reset(Ir *ir) {
    buffer_clear(&ir->instructions);
    buffer_clear(&ir->owners);
    buffer_clear(&ir->texts);
    ir->function_count = ir->function = ir->block = 0;
    ir->wants_vectors = ir->wants_unrolling = false;
    ir->relay = (IrRelay){0};
    ir_constant(ir, IR_VOID, 0);
    ir_label(ir);
}

void ir_destroy(Ir *ir) {
    buffer_destroy(&ir->instructions);
    buffer_destroy(&ir->owners);
    buffer_destroy(&ir->texts);
}

bool ir_failed(const Ir *ir) {
    return ir->instructions.failed || ir->owners.failed || ir->texts.failed;
}

bool ir_equal(const Ir *a, const Ir *b) {
    return slice_equal(buffer_slice(&a->instructions), buffer_slice(&b->instructions)) &&
           slice_equal(buffer_slice(&a->owners), buffer_slice(&b->owners)) &&
           slice_equal(buffer_slice(&a->texts), buffer_slice(&b->texts));
}

bool ir_copy(Ir *to, const Ir *from) {
    *to = (Ir){.function_count = from->function_count,
               .wants_unrolling = from->wants_unrolling,
               .wants_vectors = from->wants_vectors};
    buffer_append(&to->instructions, from->instructions.bytes, from->instructions.size);
    buffer_append(&to->owners, from->owners.bytes, from->owners.size);
    buffer_append(&to->texts, from->texts.bytes, from->texts.size);
    return !ir_failed(to);
}

Ref ir_constant(Ir *ir, IrType type, int64_t bits) {
    return append(ir, (IrInstruction){.op = IR_CONSTANT, .type = type, .immediate = bits});
}

Ref ir_int(Ir *ir, int64_t integer) {
    return ir_constant(ir, IR_INT, integer);
}

Ref ir_bool(Ir *ir, bool truth) {
    return ir_constant(ir, IR_BOOL, truth);
}

Ref ir_float(Ir *ir, double real) {
    return ir_constant(ir, IR_FLOAT, value_float(real).integer);
}

bool ir_is_constant(const Ir *ir, Ref ref, int64_t *bits) {
    if (ir_at(ir, ref)->op != IR_CONSTANT) return false;
    if (bits) *bits = ir_at(ir, ref)->immediate;
    return true;
}

static bool fold(IrOp op, int64_t a, int64_t b, int64_t *result) {
    uint64_t x = (uint64_t)a, y = (uint64_t)b;
    switch (op) {
    case IR_ADD: *result = (int64_t)(x + y); return true;
    case IR_SUB: *result = (int64_t)(x - y); return true;
    case IR_MUL: *result = (int64_t)(x * y); return true;
    case IR_AND: *result = a & b; return true;
    case IR_OR: *result = a | b; return true;
    case IR_XOR: *result = a ^ b; return true;
    case IR_SHL: *result = (int64_t)(x << (y & 63)); return true;
    case IR_SHR: *result = (int64_t)(x >> (y & 63)); return true;
    case IR_EQ: *result = a == b; return true;
    case IR_NE: *result = a != b; return true;
    case IR_LT: *result = a < b; return true;
    case IR_LE: *result = a <= b; return true;
    case IR_BELOW: *result = x < y; return true;
    default: return false;
    }
}

/* `a op constant`, if that needs no instruction; or 0. */
static Ref simplify(Ir *ir, IrOp op, Ref a, int64_t constant) {
    IrType type = ir_type(ir, a);
    if (type == IR_BOOL && (op == IR_AND || op == IR_OR))
        return (constant != 0) == (op == IR_AND) ? a : ir_bool(ir, constant != 0);
    bool zero_is_neutral = op == IR_ADD || op == IR_SUB || op == IR_OR || op == IR_SHL;
    return type == IR_INT && zero_is_neutral && constant == 0 ? a : 0;
}

static IrInstruction *instruction_at(Ir *ir, Ref ref) {
    return (IrInstruction *)(void *)ir->instructions.bytes + ref;
}

bool ir_may_count_from(const Ir *ir, Ref ref, int start) {
    return ir_at(ir, ref)->op == IR_PHI && (ir_at(ir, ref)->immediate >> start & 1);
}

void ir_bound(Ir *ir, Ref phi, int32_t least, int32_t most) {
    IrInstruction *instruction = instruction_at(ir, phi);
    if (instruction->op != IR_PHI) return;
    instruction->mode = true;
    instruction->a = (Ref)least;
    instruction->b = (Ref)most;
}

static bool is_certainly_below(const Ir *ir, Ref a, int64_t limit) {
    const IrInstruction *source = ir_at(ir, a);
    int64_t shift = 0, term;
    while ((source->op == IR_ADD || source->op == IR_SUB) && ir_is_constant(ir, source->b, &term) &&
           term == (int16_t)term) {
        shift += source->op == IR_ADD ? term : -term;
        source = ir_at(ir, source->a);
    }
    return source->op == IR_PHI && source->mode && (int32_t)source->a + shift >= 0 &&
           (int32_t)source->b + shift < limit;
}

Ref ir_binary(Ir *ir, IrOp op, Ref a, Ref b) {
    assert(ir_is_dead(ir) || ir_failed(ir) || ir_type(ir, a) == ir_type(ir, b));
    IrType type = op >= IR_EQ ? IR_BOOL : ir_type(ir, a);
    int64_t x = 0, y = 0, folded;
    bool knows_a = ir_is_constant(ir, a, &x), knows_b = ir_is_constant(ir, b, &y);
    if (knows_a && knows_b && ir_type(ir, a) != IR_FLOAT && fold(op, x, y, &folded))
        return ir_constant(ir, type, folded);
    if (op == IR_BELOW && knows_b && is_certainly_below(ir, a, y)) return ir_bool(ir, true);
    Ref simple = knows_b ? simplify(ir, op, a, y) : 0;
    if (!simple && knows_a && (op == IR_AND || op == IR_OR)) simple = simplify(ir, op, b, x);
    return simple ? simple : emit(ir, op, type, 0, a, b, 0);
}

Ref ir_with(Ir *ir, IrOp op, Ref a, int64_t b) {
    return ir_binary(ir, op, a, ir_constant(ir, ir_type(ir, a), b));
}

Ref ir_unary(Ir *ir, IrOp op, Ref a) {
    int64_t bits;
    if (ir_type(ir, a) == IR_INT && ir_is_constant(ir, a, &bits)) {
        if (op == IR_TO_FLOAT) return ir_float(ir, (double)bits);
        if (op == IR_NEGATE) return ir_int(ir, (int64_t)(0 - (uint64_t)bits));
    }
    return emit(ir, op, op == IR_TO_FLOAT ? IR_FLOAT : op == IR_TO_INT ? IR_INT : ir_type(ir, a), 0, a, 0, 0);
}

Ref ir_not(Ir *ir, Ref condition) {
    return ir_binary(ir, IR_XOR, condition, ir_bool(ir, true));
}

Ref ir_cast(Ir *ir, IrType type, Ref a) {
    IrInstruction from = *ir_at(ir, a);
    if (from.type == type) return a;
    if (from.op == IR_CONSTANT) return ir_constant(ir, type, from.immediate);
    if (from.op == IR_CAST && ir_type(ir, from.a) == type) return from.a;
    if (type != IR_INT && from.type != IR_INT) a = ir_cast(ir, IR_INT, a);
    return emit(ir, IR_CAST, type, 0, a, 0, 0);
}

Ref ir_select(Ir *ir, Ref condition, Ref yes, Ref no) {
    int64_t truth;
    if (ir_is_constant(ir, condition, &truth)) return truth ? yes : no;
    return yes == no ? yes : emit(ir, IR_SELECT, ir_type(ir, yes), 0, yes, no, condition);
}

Ref ir_slot(Ir *ir, size_t size) {
    return emit(ir, IR_SLOT, IR_POINTER, 0, 0, 0, (int64_t)size);
}

Ref ir_offset(Ir *ir, Ref pointer, Ref bytes) {
    return emit(ir, IR_OFFSET, IR_POINTER, 0, pointer, bytes, 0);
}

Ref ir_load_as(Ir *ir, IrType type, IrAccess access, Ref pointer, size_t offset) {
    assert(ir_is_dead(ir) || ir_failed(ir) || ir_type(ir, pointer) == IR_POINTER);
    return emit(ir, IR_LOAD, type, access, pointer, 0, (int64_t)offset);
}

Ref ir_load(Ir *ir, IrType type, Ref pointer, size_t offset) {
    return ir_load_as(ir, type, ACCESS_WORD, pointer, offset);
}

void ir_store_as(Ir *ir, IrAccess access, Ref pointer, size_t offset, Ref value) {
    assert(ir_is_dead(ir) || ir_failed(ir) || (ir_type(ir, pointer) == IR_POINTER && value));
    emit(ir, IR_STORE, IR_VOID, access, pointer, value, (int64_t)offset);
}

void ir_store(Ir *ir, Ref pointer, size_t offset, Ref value) {
    ir_store_as(ir, ACCESS_WORD, pointer, offset, value);
}

static void emit_arguments(Ir *ir, const Ref *arguments, size_t count) {
    assert(count <= IR_ARGUMENT_LIMIT);
    for (size_t i = 0; i < count; i++) {
        assert(ir_is_dead(ir) || ir_failed(ir) || arguments[i]);
        emit(ir, IR_ARGUMENT, IR_VOID, 0, arguments[i], 0, 0);
    }
}

Ref ir_call(Ir *ir, IrType type, IrEffect effect, Ref function, const Ref *arguments, size_t count) {
    emit_arguments(ir, arguments, count);
    return emit(ir, IR_CALL, type, effect, function, 0, 0);
}

Ref ir_word(Ir *ir, Ref pair, int index) {
    return emit(ir, IR_WORD, IR_INT, 0, pair, 0, index);
}

Ref ir_pattern(Ir *ir, Slice source, PatternUse use, bool is_next, const Ref arguments[4]) {
    if (ir_is_dead(ir)) return ir_bool(ir, false);
    Ref start = ir_int(ir, (int64_t)ir->texts.size), size = ir_int(ir, (int64_t)source.size);
    buffer_append(&ir->texts, source.bytes, source.size);
    emit_arguments(ir, arguments, 4);
    return emit(ir, IR_PATTERN, IR_BOOL, use, start, size, is_next);
}

Ref ir_begin_function(Ir *ir) {
    ir->function = ir->function_count++;
    ir->block = ir_label(ir);
    return emit(ir, IR_FUNCTION, IR_POINTER, 0, 0, 0, ir->function);
}

Ref ir_input(Ir *ir, int index) {
    return emit(ir, IR_INPUT, IR_POINTER, 0, 0, 0, index);
}

Label ir_label(Ir *ir) {
    Label label = ir_label_count(ir);
    buffer_append(&ir->owners, &ir->function, sizeof(uint32_t));
    return ir->owners.failed ? 0 : label;
}

void ir_resume(Ir *ir, Label block) {
    ir->block = block;
    if (block) ir->function = ir_owner(ir, block);
}

Label ir_suspend(Ir *ir) {
    Label block = ir->block;
    ir->block = 0;
    return block;
}

void ir_jump(Ir *ir, Label target) {
    emit(ir, IR_JUMP, IR_VOID, 0, 0, 0, target);
    ir_suspend(ir);
}

void ir_branch(Ir *ir, Ref condition, Label yes, Label no, IrHint hint) {
    assert(ir_is_dead(ir) || ir_failed(ir) || ir_type(ir, condition) == IR_BOOL);
    emit(ir, IR_BRANCH, IR_VOID, hint, condition, 0, (int64_t)((uint64_t)no << 32 | yes));
    ir_suspend(ir);
}

Label ir_if(Ir *ir, Ref condition, IrHint hint) {
    int64_t truth;
    if (ir_is_dead(ir)) return 0;
    if (ir_is_constant(ir, condition, &truth)) return truth ? 0 : ir_suspend(ir);
    Label yes = ir_label(ir), no = ir_label(ir);
    ir_branch(ir, condition, yes, no, hint);
    ir_resume(ir, yes);
    return no;
}

void ir_return(Ir *ir, Ref value) {
    emit(ir, IR_RETURN, IR_VOID, 0, value, 0, 0);
    ir_suspend(ir);
}

Ref ir_phi(Ir *ir, IrType type) {
    return emit(ir, IR_PHI, type, 0, 0, 0, 0);
}

void ir_incoming(Ir *ir, Ref phi, Ref value) {
    assert(ir_is_dead(ir) || ir_failed(ir) || ir_type(ir, phi) == ir_type(ir, value));
    int64_t bits;
    if (ir_at(ir, phi)->op == IR_PHI && ir_is_constant(ir, value, &bits) && (uint64_t)bits <= 2)
        instruction_at(ir, phi)->immediate |= 1 << (bits != 0);
    emit(ir, IR_INCOMING, IR_VOID, 0, phi, value, 0);
}
