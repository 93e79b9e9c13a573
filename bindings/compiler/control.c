/* Paths that come together, and loops. */
#include <assert.h>

#include "compiler/lower_text.h"
#include "compiler/translator.h"

#define BRIEF_DEPTH_LIMIT 2

typedef struct MergePath {
    Label block;
    Operands operands;
    struct MergePath *next;
} MergePath;

void merge_add(Translator *t, Merge *merge, Operands operands) {
    if (ir_is_dead(t->ir)) return;
    MergePath *path = pass_alloc(t, sizeof *path);
    *path = (MergePath){ir_suspend(t->ir), operands_join(t, NULL, 0, operands), merge->paths};
    merge->paths = path;
}

int merge_count(const Merge *merge) {
    int count = 0;
    for (const MergePath *path = merge->paths; path; path = path->next) count++;
    return count;
}

void merge_add_one(Translator *t, Merge *merge, Operand operand) {
    merge_add(t, merge, (Operands){&operand, 1, 0});
}

static bool same_ref(const Ir *ir, Ref a, Ref b) {
    int64_t x, y;
    return a == b || (ir_type(ir, a) == ir_type(ir, b) && ir_is_constant(ir, a, &x) &&
                      ir_is_constant(ir, b, &y) && x == y);
}

/* A new phi for each part that a value of this type has. */
static Operand phis_for(Translator *t, Type type) {
    IrType payload = payload_type(type.kinds);
    Operand phis = {.type = type};
    if (!kinds_are_single(type.kinds)) phis.kind = ir_phi(t->ir, IR_INT);
    if (type.kinds & (MAY_STRING | MAY_FUNCTION)) phis.size = ir_phi(t->ir, IR_INT);
    if (payload != IR_VOID) phis.bits = ir_phi(t->ir, payload);
    return operand_as(t, phis, type);
}

static void feed(Translator *t, Operand phis, Operand value) {
    value = operand_as(t, value, phis.type);
    if (!kinds_are_single(phis.type.kinds)) ir_incoming(t->ir, phis.kind, value.kind);
    if (phis.size) ir_incoming(t->ir, phis.size, value.size);
    if (phis.bits) ir_incoming(t->ir, phis.bits, value.bits);
}

/* Returns whether the paths differ in this item, so that `*merged` has phis to feed. */
static bool merge_item(Translator *t, const Merge *merge, int index, Operand *merged) {
    const Ir *ir = t->ir;
    Operand first = operands_at(t, merge->paths->operands, index);
    Type type = {0};
    bool differs = false, is_spare = true, is_kept = true, has_object = false;
    uint32_t born = 0;
    for (const MergePath *path = merge->paths; path; path = path->next) {
        Operand item = operands_at(t, path->operands, index);
        type = type_join(t, type, item.type);
        differs |= item.type.kinds != first.type.kinds || !same_ref(ir, item.kind, first.kind) ||
                   !same_ref(ir, item.size, first.size) || !same_ref(ir, item.bits, first.bits);
        is_spare &= item.is_spare || operand_must(item, MAY_NIL);
        is_kept &= item.is_kept || !operand_may(item, MAY_STRING);
        if (!operand_may(item, MAY_TABLE | MAY_FUNCTION)) continue;
        born = has_object && born != item.born ? 0 : item.born;
        has_object = true;
    }
    *merged = differs ? phis_for(t, type) : first;
    merged->type = type;
    merged->born = born;
    merged->is_kept = is_kept;
    merged->is_spare = is_spare;
    return differs;
}

Operands merge_finish(Translator *t, Merge *merge) {
    Ir *ir = t->ir;
    assert(ir_is_dead(ir));
    if (!merge->paths) return (Operands){0};
    ir_resume(ir, merge->paths->block);
    if (!merge->paths->next) return merge->paths->operands;
    int count = 0;
    bool count_varies = false;
    for (const MergePath *path = merge->paths; path; path = path->next) {
        count_varies |= path->operands.actual || path->operands.count != merge->paths->operands.count;
        if (path->operands.count > count) count = path->operands.count;
    }
    Label after = ir_label(ir);
    ir_resume(ir, after);
    Operands merged = operands_new(t, count);
    bool *differs = pass_alloc(t, (size_t)count);
    for (int i = 0; i < count; i++) differs[i] = merge_item(t, merge, i, &merged.items[i]);
    if (count_varies) merged.actual = ir_phi(ir, IR_INT);
    for (const MergePath *path = merge->paths; path; path = path->next) {
        Operands brought = path->operands;
        ir_resume(ir, path->block);
        for (int i = 0; i < count; i++)
            if (differs[i]) feed(t, merged.items[i], operands_at(t, brought, i));
        if (count_varies)
            ir_incoming(ir, merged.actual, brought.actual ? brought.actual : ir_int(ir, brought.count));
        ir_jump(ir, after);
    }
    ir_resume(ir, after);
    return merged;
}

Operand merge_finish_one(Translator *t, Merge *merge) {
    return operands_at(t, merge_finish(t, merge), 0);
}

static void feed_loop(Translator *t, Loop *loop, const Operand *variables) {
    for (int i = 0; i < loop->count; i++) feed(t, loop->variables[i], variables[i]);
    ir_jump(t->ir, loop->head);
}

void loop_begin(Translator *t, Loop *loop, int tag, Operand *variables, int count) {
    Ir *ir = t->ir;
    Loop *outer = t->unit.loop;
    *loop = (Loop){.outer = outer, .serial = ++t->loop_count, .count = count, .brief_before = t->brief_loops};
    loop->guards_at_head = t->guards;
    loop->rounds = outer ? outer->rounds : 1;
    loop->guards_before = !outer || outer == t->unit.record_loop ? t->guards : outer->guards_before;
    t->unit.loop = loop;
    if (ir_is_dead(ir)) return;
    loop->facts = fact_here(t, FACT_LOOP, tag << 9 | count, (size_t)count * (sizeof(Type) + sizeof(Kinds)));
    loop->repeated = (Kinds *)(loop->facts + count);
    loop->variables = operands_new(t, count).items;
    loop->wants_scan = fact_here(t, FACT_SCANS, tag, sizeof(bool));
    if (*loop->wants_scan) loop->scan = scan_begin(t);
    loop->first = (Ref)ir_count(ir);
    loop->head = ir_label(ir);
    Label entry = ir_suspend(ir);
    ir_resume(ir, loop->head);
    for (int i = 0; i < count; i++) {
        /* Nothing has used these facts yet in this pass, so widening them asks for no other. */
        loop->facts[i] = type_join(t, loop->facts[i], variables[i].type);
        loop->variables[i] = phis_for(t, loop->facts[i]);
    }
    ir_resume(ir, entry);
    feed_loop(t, loop, variables);
    ir_resume(ir, loop->head);
    for (int i = 0; i < count; i++) variables[i] = loop->variables[i];
}

Ref loop_scan(Translator *t, Operand text) {
    Loop *loop = t->unit.loop;
    if (ir_is_dead(t->ir) || loop == t->unit.record_loop || text.bits >= loop->first ||
        text.size >= loop->first)
        return 0;
    translator_learn(t, loop->wants_scan);
    Ref scan = loop->scan;
    loop->scan = 0;
    return scan;
}

void loop_mark_brief(Translator *t, Loop *loop) {
    loop->brief_depth = loop->outer->brief_depth + 1;
    if (loop->brief_depth <= BRIEF_DEPTH_LIMIT) loop->brief_before = ++t->brief_loops;
}

/* Whether it is a loop that LLVM may vectorise, which it cannot do to a sum of floats. */
static bool only_counts(const Translator *t, const Loop *loop) {
    if (!loop->is_long || t->loop_count != loop->serial || t->guards != loop->guards_at_head) return false;
    for (int i = 0; i < loop->count; i++)
        if (loop->facts[i].kinds != MAY_INTEGER) return false;
    return true;
}

/* LLVM makes two loops of this, and the one that does not poll has no second way out. */
static void poll_if_long(Translator *t, const Loop *loop) {
    Merge merge = {0};
    Label is_short = ir_if(t->ir, loop->is_long, HINT_NONE);
    poll_cancellation(t);
    merge_add(t, &merge, (Operands){0});
    ir_resume(t->ir, is_short);
    merge_add(t, &merge, (Operands){0});
    merge_finish(t, &merge);
    t->ir->wants_vectors = true;
}

void loop_repeat(Translator *t, Loop *loop, const Operand *variables, bool is_bounded) {
    bool has_long_loops = t->loop_count - loop->serial != t->brief_loops - loop->brief_before;
    if (only_counts(t, loop))
        poll_if_long(t, loop);
    else if ((!is_bounded || has_long_loops) && loop != t->unit.record_loop)
        poll_cancellation(t);
    if (ir_is_dead(t->ir)) return;
    for (int i = 0; i < loop->count; i++) {
        type_widen(t, &loop->facts[i], variables[i].type);
        t->changed |= (variables[i].type.kinds & ~loop->repeated[i]) != 0;
        loop->repeated[i] |= variables[i].type.kinds;
        if (variables[i].bits != loop->variables[i].bits) type_mark(t, variables[i].type, SHAPE_CARRIED);
    }
    feed_loop(t, loop, variables);
}

void loop_end(Translator *t, Loop *loop) {
    t->unit.loop = loop->outer;
}
