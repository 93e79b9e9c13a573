#include "compiler/flow.h"

#include "compiler/increment.h"

#define CODE_LIMIT 8000 /* instructions in one function */
#define NOWHERE (-1)

static void add(Registers *set, int first, int count) {
    for (int i = first; i < first + count && i < 256; i++) registers_add(set, i);
}

static bool unite(Registers *set, const Registers *more) {
    uint64_t added = 0;
    for (int i = 0; i < 4; i++) {
        added |= more->words[i] & ~set->words[i];
        set->words[i] |= more->words[i];
    }
    return added != 0;
}

static void subtract(Registers *set, const Registers *less) {
    for (int i = 0; i < 4; i++) set->words[i] &= ~less->words[i];
}

static Registers writes_of(Instruction i) {
    Registers set = {0};
    switch (i.op) {
    case OP_LOADNIL: add(&set, i.a, i.b + 1); break;
    case OP_SELF: add(&set, i.a, 2); break;
    case OP_CALL:
    case OP_VARARG: add(&set, i.a, i.c - 1); break;
    case OP_FORPREP: add(&set, i.a, 4); break;
    case OP_FORLOOP: add(&set, i.a, 1), add(&set, i.a + 3, 1); break;
    case OP_TFORCALL: add(&set, i.a + 2, 2 + i.c); break;
    case OP_NEWTABLE:
    case OP_TESTSET:
    case OP_CLOSURE: add(&set, i.a, 1); break;
    default:
        if (i.op <= OP_GETUPVAL || (i.op >= OP_GETTABUP && i.op <= OP_GETFIELD) ||
            (i.op >= OP_ADDI && i.op <= OP_SHR) || (i.op >= OP_UNM && i.op <= OP_CONCAT))
            add(&set, i.a, 1);
    }
    return set;
}

/* The registers from `first` up to the results that the instruction before left open. */
static int count_before_open(const Prototype *prototype, int pc, int first) {
    return prototype_instruction(prototype, pc - 1).a - first;
}

static Registers reads_of(const Prototype *prototype, int pc) {
    Instruction i = prototype_instruction(prototype, pc);
    Registers set = {0};
    if ((i.op >= OP_SETTABUP && i.op <= OP_SETFIELD) || i.op == OP_SELF) add(&set, i.c, !i.k);
    switch (i.op) {
    case OP_GETTABLE: add(&set, i.b, 1), add(&set, i.c, 1); break;
    case OP_CONCAT: add(&set, i.a, i.b); break;
    case OP_SETTABLE:
    case OP_EQ:
    case OP_LT:
    case OP_LE: add(&set, i.a, 1), add(&set, i.b, 1); break;
    case OP_CALL:
    case OP_TAILCALL: add(&set, i.a, i.b ? i.b : count_before_open(prototype, pc, i.a)); break;
    case OP_RETURN: add(&set, i.a, i.b ? i.b - 1 : count_before_open(prototype, pc, i.a)); break;
    case OP_SETLIST: add(&set, i.a, i.b ? i.b + 1 : count_before_open(prototype, pc, i.a)); break;
    case OP_FORPREP:
    case OP_FORLOOP: add(&set, i.a, 3); break;
    case OP_TFORPREP:
    case OP_TFORCALL: add(&set, i.a, 4); break;
    case OP_CLOSURE:
        for (int u = 0; u < prototype->children[i.bx].upvalue_count; u++) {
            UpvalueSource source = prototype->children[i.bx].upvalues[u];
            add(&set, source.index, source.in_stack && source.index != i.a);
        }
        break;
    case OP_SETUPVAL:
    case OP_SETI:
    case OP_SETFIELD:
    case OP_TBC:
    case OP_RETURN1: add(&set, i.a, 1); break;
    default:
        add(&set, i.a, i.op >= OP_EQK && i.op <= OP_TEST);
        add(&set, i.c, i.op >= OP_ADD && i.op <= OP_SHR);
        add(&set, i.b,
            i.op == OP_MOVE || i.op == OP_GETI || i.op == OP_GETFIELD || i.op == OP_TESTSET ||
                (i.op >= OP_SELF && i.op <= OP_SHR) || (i.op >= OP_UNM && i.op <= OP_LEN));
    }
    return set;
}

/* Where an instruction may go; false if that is just the next one. */
static bool targets_of(Instruction i, int pc, int targets[2]) {
    targets[0] = pc + 1;
    targets[1] = NOWHERE;
    if (i.op == OP_JMP)
        targets[0] += i.sj;
    else if (i.op == OP_LFALSESKIP)
        targets[0]++;
    else if (i.op == OP_TFORPREP)
        targets[0] += i.bx;
    else if (i.op >= OP_RETURN && i.op <= OP_RETURN1)
        targets[0] = NOWHERE;
    else if (i.op >= OP_EQ && i.op <= OP_TESTSET)
        targets[1] = pc + 2;
    else if (i.op == OP_FORPREP)
        targets[1] = pc + 2 + i.bx;
    else if (i.op == OP_FORLOOP || i.op == OP_TFORLOOP)
        targets[1] = pc + 1 - i.bx;
    else
        return false;
    return true;
}

static bool start_block(Flow *flow, int pc, Arena *arena) {
    if (pc == NOWHERE || pc >= flow->prototype->code_count || flow->block_at[pc]) return true;
    if (!(flow->block_at[pc] = arena_alloc(arena, sizeof(FlowBlock)))) return false;
    *flow->block_at[pc] = (FlowBlock){.start = pc, .rank = -1};
    return true;
}

static bool find_blocks(Flow *flow, Arena *arena) {
    const Prototype *prototype = flow->prototype;
    int targets[2];
    if (!start_block(flow, 0, arena)) return false;
    for (int pc = 0; pc < prototype->code_count; pc++)
        if (targets_of(prototype_instruction(prototype, pc), pc, targets) &&
            !(start_block(flow, pc + 1, arena) && start_block(flow, targets[0], arena) &&
              start_block(flow, targets[1], arena)))
            return false;
    Increment increment; /* the translator may go straight to its end */
    for (int pc = 0; pc < prototype->code_count; pc++)
        if (increment_find(prototype, pc, &increment) && !start_block(flow, increment.end, arena))
            return false;
    FlowBlock *block = flow->block_at[0];
    for (int pc = 0; pc < prototype->code_count; pc++) {
        if (pc + 1 < prototype->code_count && !flow->block_at[pc + 1]) continue;
        block->end = pc + 1;
        targets_of(prototype_instruction(prototype, pc), pc, targets);
        for (int i = 0; i < 2; i++)
            if (targets[i] != NOWHERE) block->successors[i] = flow->block_at[targets[i]];
        block = flow->block_at[pc + 1];
    }
    return true;
}

/* Fills Flow.order in postorder. A loop's way out is visited first, so that its body ends up before that. */
static void visit(Flow *flow, FlowBlock *block) {
    if (!block || block->rank == 0) return;
    block->rank = 0;
    FlowBlock *a = block->successors[0], *b = block->successors[1];
    bool is_b_later = a && b && b->start > a->start;
    visit(flow, is_b_later ? b : a);
    visit(flow, is_b_later ? a : b);
    flow->order[flow->block_count++] = block;
}

static void order_blocks(Flow *flow) {
    visit(flow, flow->block_at[0]);
    for (int i = 0, j = flow->block_count - 1; i <= j; i++, j--) {
        FlowBlock *first = flow->order[j], *last = flow->order[i];
        (flow->order[i] = first)->rank = i;
        (flow->order[j] = last)->rank = j;
    }
}

static bool assigns_upvalue(const Prototype *prototype, int upvalue) {
    for (int pc = 0; pc < prototype->code_count; pc++) {
        Instruction i = prototype_instruction(prototype, pc);
        if (i.op == OP_SETUPVAL && i.b == upvalue) return true;
    }
    for (const Prototype *child = prototype->children; child < prototype->children + prototype->child_count;
         child++)
        for (int u = 0; u < child->upvalue_count; u++)
            if (!child->upvalues[u].in_stack && child->upvalues[u].index == upvalue &&
                assigns_upvalue(child, u))
                return true;
    return false;
}

static bool needs_cell(const Prototype *prototype, Cell cell) {
    bool is_captured = false, is_assigned = false;
    /* A local function's closure is made just before its scope starts. */
    for (int pc = cell.start ? cell.start - 1 : 0; pc < cell.end; pc++) {
        Instruction i = prototype_instruction(prototype, pc);
        Registers writes = writes_of(i);
        is_assigned |= pc >= cell.start && registers_have(&writes, cell.index);
        const Prototype *child = i.op == OP_CLOSURE ? &prototype->children[i.bx] : NULL;
        for (int u = 0; child && u < child->upvalue_count; u++) {
            if (!child->upvalues[u].in_stack || child->upvalues[u].index != cell.index) continue;
            is_captured = true;
            is_assigned |= assigns_upvalue(child, u);
        }
    }
    return is_captured && is_assigned;
}

static void find_cells(Flow *flow) {
    const Prototype *prototype = flow->prototype;
    if (prototype->child_count && !prototype->lines) flow->obstacle = "makes a closure in stripped code";
    for (int i = 0; i < prototype->local_count && prototype->child_count; i++) {
        Cell cell = {prototype->locals[i].start, prototype->locals[i].end, 0};
        for (int j = 0; j < i; j++) cell.index += prototype->locals[j].end > cell.start;
        if (needs_cell(prototype, cell)) flow->cells[flow->cell_count++] = cell;
    }
}

static Registers cells_at(const Flow *flow, int pc) {
    Registers set = {0};
    for (const Cell *cell = flow->cells; cell < flow->cells + flow->cell_count; cell++)
        add(&set, cell->index, cell->start <= pc && pc < cell->end);
    return set;
}

bool flow_has_cell(const Flow *flow, int pc, int index) {
    if (flow->cell_count == 0) return false;
    Registers cells = cells_at(flow, pc);
    return registers_have(&cells, index);
}

Registers flow_live_before(const Flow *flow, const FlowBlock *block, int first) {
    Registers live = block->successors[0] ? block->successors[0]->live : (Registers){0};
    for (int pc = block->end - 1; pc >= first; pc--) {
        Instruction i = prototype_instruction(flow->prototype, pc);
        Registers writes = writes_of(i), reads = reads_of(flow->prototype, pc), cells = cells_at(flow, pc);
        const FlowBlock *other = pc == block->end - 1 ? block->successors[1] : NULL;
        /* TESTSET alone writes on only one of its two ways. */
        if (other && i.op != OP_TESTSET) unite(&live, &other->live);
        subtract(&live, &writes);
        if (other && i.op == OP_TESTSET) unite(&live, &other->live);
        unite(&live, &reads);
        unite(&live, &cells);
    }
    return live;
}

static void find_live_registers(Flow *flow) {
    for (bool changed = true; changed;) {
        changed = false;
        for (int rank = flow->block_count - 1; rank >= 0; rank--) {
            Registers live = flow_live_before(flow, flow->order[rank], flow->order[rank]->start);
            changed |= unite(&flow->order[rank]->live, &live);
        }
    }
}

static void add_to_loop(const Flow *flow, FlowBlock *block, FlowBlock *head) {
    block->loop = head;
    for (int pc = block->start; pc < block->end; pc++) {
        Registers writes = writes_of(prototype_instruction(flow->prototype, pc)), cells = cells_at(flow, pc);
        subtract(&writes, &cells);
        unite(&head->assigned, &writes);
    }
}

static bool leads_into(const FlowBlock *block, const FlowBlock *head, bool counts_head) {
    for (int i = 0; i < 2; i++) {
        const FlowBlock *next = block->successors[i];
        if (next && (next == head ? counts_head : next->loop == head)) return true;
    }
    return false;
}

/* Outer loops come first, so inner ones take over their own blocks. */
static void find_loop(Flow *flow, FlowBlock *head) {
    for (int rank = head->rank; rank < flow->block_count; rank++) {
        if (flow->order[rank]->successors[0] != head && flow->order[rank]->successors[1] != head) continue;
        head->back_edges++;
        head->last_rank = rank;
    }
    if (!head->back_edges) return;
    head->outer_loop = head->loop;
    add_to_loop(flow, head, head);
    for (bool grew = true; grew;) {
        grew = false;
        for (int rank = flow->block_count - 1; rank >= 0; rank--) {
            FlowBlock *block = flow->order[rank];
            if (block->loop == head || !leads_into(block, head, rank > head->rank)) continue;
            if (rank < head->rank) flow->obstacle = "jumps into a loop";
            add_to_loop(flow, block, head);
            grew = true;
        }
    }
}

Flow *flow_analyse(const Prototype *prototype, Arena *arena) {
    Flow *flow = arena_alloc(arena, sizeof *flow);
    if (!flow) return NULL;
    *flow = (Flow){.prototype = prototype};
    if (prototype->code_count > CODE_LIMIT) {
        flow->obstacle = "starts a function that is too long";
        return flow;
    }
    size_t pointers = (size_t)(prototype->code_count + 1) * sizeof(FlowBlock *);
    flow->block_at = arena_alloc(arena, pointers);
    flow->order = arena_alloc(arena, pointers);
    flow->cells = arena_alloc(arena, (size_t)prototype->local_count * sizeof(Cell));
    if (!flow->block_at || !flow->order || !flow->cells) return NULL;
    memset(flow->block_at, 0, pointers);
    if (!find_blocks(flow, arena)) return NULL;
    order_blocks(flow);
    find_cells(flow);
    find_live_registers(flow);
    for (int rank = 0; rank < flow->block_count; rank++) find_loop(flow, flow->order[rank]);
    return flow;
}

Registers flow_mentions(const Prototype *prototype, int pc) {
    Registers set = reads_of(prototype, pc), writes = writes_of(prototype_instruction(prototype, pc));
    unite(&set, &writes);
    return set;
}
