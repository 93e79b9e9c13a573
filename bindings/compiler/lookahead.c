/* A lookup in a large captured table waits for memory. So a chain's code up to its first such lookup runs
 * some records ahead of the rest, and has the place fetched meanwhile. That part changes nothing that
 * outlives its record, so nobody can tell; and where it declines, the records before are finished first.
 *
 *     for each position:
 *         while prepared < min(position + LOOKAHEAD, limit):  the first part, for record `prepared++`
 *         decline if position == prepared
 *         the second part
 */
#include "compiler/translator.h"

#define SLOT_BYTES_LIMIT 1024 /* of the first part, as they are copied for each record */
#define RING_SIZE (LOOKAHEAD * sizeof(uint64_t))

/* One pass finds that it is possible, and the next one tries. */
typedef enum Plan { PLAN_NONE, PLAN_TRY, PLAN_REFUTED } Plan;

typedef struct Lookahead {
    Plan *plan;
    Merge *done;
    Ref first; /* instruction and block of the first part */
    Label first_block;
    bool has_lookup;

    /* Only when it tries. */
    Ref prepared, limit; /* slots */
    Ref position, ahead;
    Label top, ready, rest, decline;
} Lookahead;

void lookahead_prepare(Translator *t) {
    Ir *ir = t->ir;
    Plan *plan = fact_here(t, FACT_LOOKAHEAD, 0, sizeof *plan);
    if (*plan == PLAN_REFUTED || t->program->writes_captures) return;
    Lookahead *self = t->lookahead = pass_alloc(t, sizeof *self);
    self->plan = plan;
    if (*plan != PLAN_TRY) return;
    self->prepared = ir_slot(ir, sizeof(size_t));
    self->limit = ir_slot(ir, sizeof(size_t));
    ir_store(ir, self->prepared, 0, ir_load(ir, IR_INT, t->unit.frame, offsetof(Frame, position)));
    ir_store(ir, self->limit, 0, frame_field(t, IR_INT, offsetof(Frame, end)));
}

/* Moves into the inner loop, and makes a decline there end it. */
static void begin_first_part(Translator *t, Lookahead *self) {
    Ir *ir = t->ir;
    self->top = ir_label(ir);
    ir_jump(ir, self->top);
    ir_resume(ir, self->top);
    self->ahead = ir_load(ir, IR_INT, self->prepared, 0);
    Ref lead = ir_binary(ir, IR_SUB, self->ahead, self->position);
    Ref most = ir_select(ir, is_garbage_small(t), ir_int(ir, LOOKAHEAD), ir_int(ir, 1));
    Ref is_left = ir_binary(ir, IR_BELOW, self->ahead, ir_load(ir, IR_INT, self->limit, 0));
    self->ready = ir_if(ir, ir_binary(ir, IR_AND, is_left, ir_binary(ir, IR_BELOW, lead, most)), HINT_NONE);
    Label body = ir_suspend(ir);
    self->decline = t->unit.decline;
    ir_resume(ir, t->unit.decline = ir_label(ir));
    ir_store(ir, self->limit, 0, self->ahead);
    ir_jump(ir, self->top);
    ir_resume(ir, body);
}

Ref lookahead_begin(Translator *t, Ref position, Merge *done) {
    Lookahead *self = t->lookahead;
    if (!self) return position;
    self->done = done;
    self->ahead = self->position = position;
    if (self->prepared) begin_first_part(t, self);
    self->first = (Ref)ir_count(t->ir);
    self->first_block = ir_label_count(t->ir);
    return self->ahead;
}

static bool is_own_slot(const Ir *ir, Ref ref) {
    return ir_at(ir, ref)->op == IR_SLOT && ir_owner(ir, ir_at(ir, ref)->block) == 0;
}

/* Every path must lead here, unless it has declined or dropped the record. */
static bool can_part_here(const Translator *t, const Lookahead *self) {
    const Ir *ir = t->ir;
    if (t->unit.loop != t->unit.record_loop || t->step == t->request->fold || t->program->bindings)
        return false;
    int64_t open_blocks = ir_label_count(ir) - self->first_block, slot_bytes = 0;
    for (Ref ref = self->first; ref < ir_count(ir); ref++) {
        open_blocks -= ir_at(ir, ref)->op >= IR_JUMP;
        if (is_own_slot(ir, ref)) slot_bytes += ir_at(ir, ref)->immediate;
    }
    return open_blocks == merge_count(self->done) && slot_bytes <= SLOT_BYTES_LIMIT;
}

static Ref ring_offset(Ir *ir, Ref position) {
    return ir_with(ir, IR_MUL, ir_with(ir, IR_AND, position, LOOKAHEAD - 1), sizeof(uint64_t));
}

/* Gives the offset in the rings. */
static Ref note_prepared(Ir *ir, const Lookahead *self, Ref kept, bool is_kept) {
    Ref offset = ring_offset(ir, self->ahead);
    ir_store(ir, ir_offset(ir, kept, offset), 0, ir_int(ir, is_kept));
    ir_store(ir, self->prepared, 0, ir_with(ir, IR_ADD, self->ahead, 1));
    return offset;
}

static void begin_second_part(Translator *t, Lookahead *self) {
    Ir *ir = t->ir;
    IrRelay relay = {self->first, (Ref)ir_count(ir), .ring_size = RING_SIZE};
    relay.received = pass_alloc(t, (relay.end - relay.first) * sizeof(Ref));
    Ref kept = ir_slot(ir, RING_SIZE);
    relay.sent_at = note_prepared(ir, self, kept, true);
    relay.sender = ir_suspend(ir);
    bool drops = merge_count(self->done) > 0;
    merge_finish(t, self->done);
    *self->done = (Merge){0};
    note_prepared(ir, self, kept, false);
    ir_jump(ir, self->top);

    ir_resume(ir, self->ready);
    t->unit.decline = self->decline;
    guard(t, ir_binary(ir, IR_NE, self->position, self->ahead));
    relay.received_at = ring_offset(ir, self->position);
    Ref is_dropped =
        drops ? ir_with(ir, IR_EQ, ir_load(ir, IR_INT, ir_offset(ir, kept, relay.received_at), 0), 0)
              : ir_bool(ir, false);
    relay.receiver = ir_if(ir, is_dropped, HINT_NONE);
    merge_add(t, self->done, (Operands){0});
    ir->relay = relay;
    ir_resume(ir, relay.receiver);
    for (Ref ref = relay.first; ref < relay.end; ref++)
        if (is_own_slot(ir, ref)) ir_relay_slot(ir, ref);
    ir_resume(ir, self->rest = ir_label(ir));
}

void lookahead_offer(Translator *t, Operand table, Operand key) {
    Lookahead *self = t->lookahead;
    if (!self || self->has_lookup || ir_is_dead(t->ir) || !can_part_here(t, self)) return;
    self->has_lookup = true;
    if (!self->prepared) return;
    IR_CALL_C(t->ir, IR_VOID, EFFECT_ANY, table_fetch, t->unit.frame, table.bits, operand_head(t, key),
              operand_payload(t, key));
    begin_second_part(t, self);
}

Ref lookahead_end(Translator *t, Ref next) {
    Ir *ir = t->ir;
    Lookahead *self = t->lookahead;
    if (self && self->has_lookup != (*self->plan == PLAN_TRY)) {
        *self->plan = self->has_lookup ? PLAN_TRY : PLAN_REFUTED;
        t->changed = true;
    }
    if (!self || !self->rest) return ir_bool(ir, false);
    Label block = ir_suspend(ir);
    ir_resume(ir, ir->relay.sender);
    ir_jump(ir, self->top);
    ir_resume(ir, ir->relay.receiver);
    ir_jump(ir, self->rest);
    ir->relay = (IrRelay){0};
    ir_resume(ir, block);
    return ir_binary(ir, IR_NE, next, self->ahead);
}
