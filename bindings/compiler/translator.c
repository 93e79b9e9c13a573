/* Runs passes over the code until its types have settled. */
#include "compiler/translator.h"

#include <assert.h>
#include <lauxlib.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "worker/accumulator.h"

#define PASS_LIMIT 100
#define GUESS_DEPTH 10
#define STACK_NEEDED 32

typedef struct MemoEntry {
    const void *owner; /* NULL in a free entry */
    uint64_t key;
    void *value;
} MemoEntry;

typedef struct Parameter {
    uint64_t word;
    Known *table; /* in place of `word`, its copy */
} Parameter;

/* A parameter that belongs to the task's step. */
typedef struct Binding {
    size_t parameter, step;
    const Known *accumulator;
    struct Binding *next;
} Binding;

_Noreturn void translator_out_of_memory(Translator *t) {
    lua_pushnil(t->L);
    lua_error(t->L);
    abort();
}

static void *alloc_zeroed(Translator *t, Arena *arena, size_t size) {
    void *memory = arena_alloc(arena, size);
    if (!memory) translator_out_of_memory(t);
    return memset(memory, 0, size);
}

void *translator_alloc(Translator *t, size_t size) {
    return alloc_zeroed(t, &t->program->arena, size);
}

void *pass_alloc(Translator *t, size_t size) {
    return alloc_zeroed(t, &t->scratch, size);
}

static MemoEntry *memo_find(const Memo *memo, const void *owner, uint64_t key) {
    for (size_t at = bits_mix((uintptr_t)owner * 31 + bits_mix(key));; at++) {
        MemoEntry *entry = &memo->entries[at & (memo->capacity - 1)];
        if (!entry->owner || (entry->owner == owner && entry->key == key)) return entry;
    }
}

static void memo_destroy(Memo *memo) {
    bulk_free(memo->entries, memo->capacity * sizeof(MemoEntry));
}

static void memo_grow(Translator *t) {
    Memo grown = {NULL, t->memo.count, size_max(2 * t->memo.capacity, 256)};
    if (!(grown.entries = bulk_alloc_zeroed(grown.capacity * sizeof(MemoEntry)))) translator_out_of_memory(t);
    for (size_t i = 0; i < t->memo.capacity; i++) {
        MemoEntry entry = t->memo.entries[i];
        if (entry.owner) *memo_find(&grown, entry.owner, entry.key) = entry;
    }
    memo_destroy(&t->memo);
    t->memo = grown;
}

void **memo_at(Translator *t, const void *owner, uint64_t key) {
    assert(owner);
    if (2 * t->memo.count >= t->memo.capacity) memo_grow(t);
    MemoEntry *entry = memo_find(&t->memo, owner, key);
    if (!entry->owner) {
        *entry = (MemoEntry){owner, key, NULL};
        t->memo.count++;
    }
    return &entry->value;
}

void *fact_of(Translator *t, const void *owner, uint64_t key, size_t size) {
    void **fact = memo_at(t, owner, key);
    if (!*fact) *fact = translator_alloc(t, size);
    return *fact;
}

void *fact_here(Translator *t, FactKind kind, int tag, size_t size) {
    return fact_of(t, t->place.context, (uint64_t)t->place.pc << 40 | (uint64_t)kind << 32 | (uint32_t)tag,
                   size);
}

Place place_enter(Translator *t, int tag) {
    Place outer = t->place;
    t->place = (Place){fact_here(t, FACT_CALL, tag, 1), 0};
    return outer;
}

void translator_learn(Translator *t, bool *flag) {
    t->changed |= !*flag;
    *flag = true;
}

Ir *translator_ir(Translator *t) {
    return t->ir;
}

Ref frame_pointer(Translator *t) {
    return t->unit.frame;
}

Ref frame_texts(Translator *t) {
    return ir_load_as(t->ir, IR_POINTER, ACCESS_INVARIANT, t->unit.frame, offsetof(Frame, texts));
}

static Ref add_parameter(Translator *t, IrType type, Parameter added) {
    size_t index = t->parameters.size / sizeof added;
    buffer_append(&t->parameters, &added, sizeof added);
    return ir_load_as(t->ir, type, ACCESS_INVARIANT, t->unit.parameters, index * sizeof(uint64_t));
}

Ref parameter(Translator *t, IrType type, uint64_t word) {
    return add_parameter(t, type, (Parameter){word, NULL});
}

Ref parameter_for_copy(Translator *t, Known *table) {
    return add_parameter(t, IR_POINTER, (Parameter){0, table});
}

Ref parameter_of_step(Translator *t, const Known *accumulator) {
    if (t->step == t->request->fold) {
        t->impossible = "its combiner draws random numbers or adds to an accumulator";
        return parameter(t, IR_POINTER, 0);
    }
    Binding *binding = translator_alloc(t, sizeof *binding);
    *binding = (Binding){t->parameters.size / sizeof(Parameter), (size_t)(t->step - t->request->steps),
                         accumulator, t->program->bindings};
    t->program->bindings = binding;
    return parameter(t, IR_POINTER, 0);
}

static double guess_within(Translator *t, Ref number, bool *is_certain, int depth) {
    const IrInstruction *source = ir_at(t->ir, number);
    Value word = value_integer(source->immediate);
    bool is_parameter = source->op == IR_LOAD && source->a == t->unit.parameters && !t->parameters.failed;
    if (is_parameter)
        word.integer = (int64_t)load_u64(t->parameters.bytes + word.integer / 8 * sizeof(Parameter));
    if (is_parameter || source->op == IR_CONSTANT)
        return source->type == IR_FLOAT ? word.real : (double)word.integer;
    bool is_rounding = source->op >= IR_FLOOR && source->op <= IR_TO_INT && source->op != IR_SQRT;
    if (depth == 0 || !(is_rounding || source->op <= IR_DIV || source->op == IR_SELECT)) {
        *is_certain = false;
        return 1;
    }
    double a = guess_within(t, source->a, is_certain, depth - 1);
    if (is_rounding) return a;
    double b = guess_within(t, source->b, is_certain, depth - 1);
    switch (source->op) {
    case IR_ADD: return a + b;
    case IR_SUB: return a - b;
    case IR_MUL: return a * b;
    case IR_DIV: return a / b;
    default: return a < b ? a : b;
    }
}

double guess_number(Translator *t, Ref number, bool *is_certain) {
    return guess_within(t, number, is_certain, GUESS_DEPTH);
}

bool program_rebind(Program *program, LiveStep *steps) {
    lua_State *L = program->L;
    if (!lua_checkstack(L, LUA_MINSTACK)) return false;
    for (const Binding *binding = program->bindings; binding; binding = binding->next) {
        void *address = &steps[binding->step].random;
        if (binding->accumulator) {
            lua_rawgeti(L, LUA_REGISTRYINDEX, program->anchors);
            lua_rawgeti(L, -1, binding->accumulator->anchor);
            address = accumulator_sum(L, -1, &steps[binding->step]);
            lua_pop(L, 2);
        }
        if (!address) return false;
        program->parameters[binding->parameter] = (uintptr_t)address;
    }
    return true;
}

Ref unit_begin(Translator *t) {
    Ref address = ir_begin_function(t->ir);
    t->unit = (Unit){.frame = ir_input(t->ir, 0)};
    t->unit.parameters = ir_input(t->ir, 1);
    t->unit.decline = ir_label(t->ir);
    return address;
}

void decline(Translator *t) {
    t->guards += !ir_is_dead(t->ir);
    ir_jump(t->ir, t->unit.decline);
}

void guard(Translator *t, Ref condition) {
    int64_t truth;
    if (ir_is_dead(t->ir)) return;
    if (!ir_is_constant(t->ir, condition, &truth)) {
        t->guards++;
        Label next = ir_label(t->ir);
        ir_branch(t->ir, condition, next, t->unit.decline, HINT_LIKELY);
        ir_resume(t->ir, next);
    } else if (!truth) {
        decline(t);
    }
}

Operands refuse(Translator *t, const char *format, ...) {
    char *reason = t->program->reason;
    if (!ir_is_dead(t->ir) && !reason[0]) {
        const Call *call = t->unit.call;
        if (call)
            snprintf(reason, REASON_SIZE, "line %d of %s ", call->line, call->callee->name);
        else
            snprintf(reason, REASON_SIZE, "it ");
        va_list arguments;
        va_start(arguments, format);
        size_t used = strlen(reason);
        vsnprintf(reason + used, REASON_SIZE - used, format, arguments);
        va_end(arguments);
    }
    decline(t);
    return (Operands){0};
}

void poll_cancellation(Translator *t) {
    Ir *ir = t->ir;
    Ref flag = ir_load_as(ir, IR_POINTER, ACCESS_INVARIANT, t->unit.frame, offsetof(Frame, cancelled));
    guard(t, ir_with(ir, IR_EQ, ir_load_as(ir, IR_INT, ACCESS_FLAG, flag, 0), 0));
}

/* Code is emitted in the order that it runs, loops aside. */
static bool may_decline_later(const Translator *t) {
    const Unit *unit = &t->unit;
    if (t->request->job == JOB_PARTITION) return false;
    if (!unit->record_loop) return true;
    return (unit->loop == unit->record_loop ? t->guards : unit->loop->guards_before) < t->guards_in_all;
}

void log_write(Translator *t, Ref pointer, size_t offset) {
    Ir *ir = t->ir;
    t->may_log = true;
    if (ir_is_dead(ir) || !may_decline_later(t)) return;
    translator_learn(t, &t->program->logs_writes);
    Ref frame = t->unit.frame, end = ir_load(ir, IR_POINTER, frame, offsetof(Frame, undo_end));
    Label ready = ir_label(ir), is_full = ir_label(ir);
    ir_branch(ir, ir_binary(ir, IR_NE, ir_load(ir, IR_POINTER, frame, offsetof(Frame, undo_next)), end),
              ready, is_full, HINT_LIKELY);
    ir_resume(ir, is_full);
    /* Not counted as a guard: some other one follows. */
    ir_branch(ir, IR_CALL_C(ir, IR_BOOL, EFFECT_ANY, frame_grow_log, frame), ready, t->unit.decline,
              HINT_LIKELY);
    ir_resume(ir, ready);
    Ref undo = ir_load(ir, IR_POINTER, frame, offsetof(Frame, undo_next));
    ir_store(ir, undo, offsetof(Undo, address), ir_offset(ir, pointer, ir_int(ir, (int64_t)offset)));
    for (size_t word = 0; word < sizeof(Value); word += 8)
        ir_store(ir, undo, offsetof(Undo, old) + word, ir_load(ir, IR_INT, pointer, offset + word));
    ir_store(ir, t->unit.frame, offsetof(Frame, undo_next), ir_offset(ir, undo, ir_int(ir, sizeof(Undo))));
}

static void run_pass(Translator *t) {
    ir_reset(t->ir);
    arena_reset(&t->scratch);
    buffer_clear(&t->parameters);
    if (ir_failed(t->ir)) translator_out_of_memory(t);
    t->pass++;
    t->program->guesses_lengths = t->program->awaits_class = t->changed = t->program->can_finish = false;
    t->program->bindings = NULL;
    t->program->reason[0] = '\0';
    t->program->work = 0;
    t->guards = t->loop_count = t->brief_loops = 0;
    t->matched = 0;
    t->sum = (Sum){0};
    t->lookahead = NULL;
    t->place = (Place){t, 0};
    t->nil_kind = ir_int(t->ir, VALUE_NIL);
    unit_begin(t);
    if (t->request->job == JOB_CHAIN)
        translate_chain(t);
    else if (t->request->job == JOB_PARTITION)
        translate_partition(t);
    else
        translate_combiner(t);
    if (ir_failed(t->ir) || t->parameters.failed) translator_out_of_memory(t);
    shapes_settle(t);
}

static void fill_parameters(Translator *t) {
    const Parameter *from = (const Parameter *)(const void *)t->parameters.bytes;
    size_t count = t->parameters.size / sizeof *from;
    uint64_t *words = translator_alloc(t, count * sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = from[i].table ? (uintptr_t)from[i].table->copy : from[i].word;
    t->program->parameters = words;
}

static int translate_protected(lua_State *L) {
    Translator *t = lua_touserdata(L, 1);
    Program *program = t->program;
    luaL_checkstack(L, STACK_NEEDED, NULL);
    lua_newtable(L);
    t->anchors = lua_gettop(L);
    lua_pushvalue(L, -1);
    program->anchors = luaL_ref(L, LUA_REGISTRYINDEX);
    do {
        run_pass(t);
        if (t->pass == PASS_LIMIT) t->impossible = "its types do not settle";
    } while (t->changed && !t->impossible);
    if (t->impossible) {
        snprintf(program->reason, REASON_SIZE, "%s", t->impossible);
        program->can_finish = false;
    }
    if (!program->can_finish || t->request->is_trial) return 0;
    shapes_lay_out(t);
    known_make_copies(t);
    fill_parameters(t);
    if (!program_rebind(program, t->request->steps)) translator_out_of_memory(t);
    return 0;
}

Program *program_translate(lua_State *L, const Request *request) {
    Program *program = calloc(1, sizeof *program);
    if (!program || !lua_checkstack(L, 2)) {
        free(program);
        return NULL;
    }
    program->L = L;
    program->anchors = LUA_NOREF;
    program->captures.scratch_limit = program->captures.lasting_limit = SIZE_MAX;
    Translator t = {.L = L, .request = request, .program = program, .ir = &program->ir};
    lua_pushcfunction(L, translate_protected);
    lua_pushlightuserdata(L, &t);
    if (lua_pcall(L, 1, 0, 0) != LUA_OK) {
        lua_pop(L, 1);
        program_delete(program);
        program = NULL;
    }
    arena_destroy(&t.scratch);
    buffer_destroy(&t.parameters);
    memo_destroy(&t.memo);
    bulk_free(t.buckets, t.bucket_count * sizeof(Known *));
    return program;
}

void program_delete(Program *program) {
    if (!program) return;
    luaL_unref(program->L, LUA_REGISTRYINDEX, program->anchors);
    ir_destroy(&program->ir);
    frame_destroy(&program->captures);
    arena_destroy(&program->arena);
    free(program);
}
