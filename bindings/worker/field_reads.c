#include "worker/field_reads.h"

#include "record/order.h"
#include "record/table.h"
#include "worker/registers.h"
#include "worker/slots.h"
#include "worker/stack.h"

#define NESTING_LIMIT 16  /* of copies and calls, for one value */
#define FOLLOWED_CALLS 64 /* these two for one step */
#define FOLLOWED_COPIES 256

typedef struct Reads {
    Field fields[READ_FIELDS_LIMIT];
    size_t count;
    bool is_whole; /* it may do anything */
} Reads;

typedef struct Study {
    lua_State *L;
    Packer *packer;
    Reads parts[2];
    int nesting, calls, copies;
    const Prototype *looper; /* has the one `for` loop over a partition's iterator, which calls it at */
    int loop_call;
} Study;

/* A value in a running function. */
typedef struct Holder {
    Study *study;
    const Prototype *prototype;
    int closure;  /* a stack index */
    Reads *reads; /* NULL if the value is a partition's iterator */
} Holder;

static bool follow(const Holder *holder, int pc, int target);

/* A task cannot assign to the upvalues and globals of a function that is copied, as it can in a module. */
static bool is_copied(const Study *study, int function) {
    return is_lua_function(study->L, function) && table_has(study->L, study->packer->owners, function);
}

/* Pushes what the call at `pc` calls in every task, or nil. */
static void push_callee(const Holder *holder, int pc, Instruction call) {
    lua_State *L = holder->study->L;
    int writer = register_writer(holder->prototype, pc, call.a), top = lua_gettop(L);
    Instruction load = writer < 0 ? call : prototype_instruction(holder->prototype, writer);
    lua_pushnil(L);
    if (load.op == OP_GETUPVAL || load.op == OP_GETTABUP) lua_getupvalue(L, holder->closure, load.b + 1);
    if (load.op == OP_GETTABUP) {
        Value name = holder->prototype->constants[load.c];
        lua_pushglobaltable(L);
        bool is_fixed = lua_rawequal(L, -1, -2) && !holder->study->packer->demands.all_globals;
        lua_pushlstring(L, name.bytes, name.size);
        lua_rawget(L, -2);
        if (!is_fixed) lua_pushnil(L);
    }
    keep_top(L, top);
}

static bool follow_parameter(Study *study, int function, int parameter, Reads *reads) {
    if (++study->calls > FOLLOWED_CALLS || !is_copied(study, function)) return false;
    const Prototype *prototype = prototype_read(study->L, function, &study->packer->arena);
    if (!prototype) raise_no_memory(study->L);
    if (prototype->is_vararg) return false;
    return parameter >= prototype->parameter_count ||
           follow(&(Holder){study, prototype, function, reads}, 0, parameter);
}

static bool follow_call(const Holder *holder, int pc, Instruction call, int target) {
    lua_State *L = holder->study->L;
    luaL_checkstack(L, 8, NULL);
    push_callee(holder, pc, call);
    bool is_known = follow_parameter(holder->study, lua_gettop(L), target - call.a - 1, holder->reads);
    lua_pop(L, 1);
    return is_known;
}

/* With a second loop, or any other call of the iterator, two records could be in use at once. */
static bool follow_loop(const Holder *holder, int pc, Instruction loop) {
    Study *study = holder->study;
    if (study->looper) return false;
    study->looper = holder->prototype;
    study->loop_call = pc + 1 + loop.bx;
    int variables = prototype_instruction(holder->prototype, study->loop_call).c;
    for (int part = 0; part < 2 && part < variables; part++) {
        Holder variable = {study, holder->prototype, holder->closure, &study->parts[part]};
        variable.reads->is_whole = !follow(&variable, pc + 1, loop.a + 4 + part);
    }
    return true;
}

static bool add_key(Reads *reads, Value key) {
    if (key.kind == VALUE_STRING && strlen(key.bytes) != key.size++) return false; /* it keeps its NUL */
    for (size_t i = 0; i < reads->count; i++)
        if (value_equal(reads->fields[i].key, key)) return true;
    if (reads->count == READ_FIELDS_LIMIT) return false;
    reads->fields[reads->count++] = (Field){key, value_boolean(true)};
    return true;
}

static bool is_harmless(void *data, int pc, int target) {
    const Holder *holder = data;
    const Study *study = holder->study;
    Instruction i = prototype_instruction(holder->prototype, pc);
    bool is_exposed = register_is_exposed(i, target);
    switch (i.op) {
    case OP_MOVE:
    case OP_TESTSET: return i.b != target || follow(holder, pc + 1, i.a);
    case OP_GETFIELD:
    case OP_GETI:
        return i.b != target || !holder->reads ||
               add_key(holder->reads,
                       i.op == OP_GETI ? value_integer(i.c) : holder->prototype->constants[i.c]);
    case OP_GETTABLE:
    case OP_LEN: return i.b != target && !is_exposed;
    case OP_CALL:
    case OP_TAILCALL: return !is_exposed || (target > i.a && follow_call(holder, pc, i, target));
    case OP_TFORPREP: return !is_exposed || (target == i.a && !holder->reads && follow_loop(holder, pc, i));
    case OP_TFORCALL: /* a record that outlives its round would turn into the next one */
        return !holder->reads || holder->prototype != study->looper || pc != study->loop_call ||
               register_is_written(i, target);
    default: return !is_exposed;
    }
}

/* Whether all is known of what happens to the register's value, from `pc` on. */
static bool follow(const Holder *holder, int pc, int target) {
    Study *study = holder->study;
    bool is_known = ++study->nesting <= NESTING_LIMIT && ++study->copies <= FOLLOWED_COPIES &&
                    register_follow(holder->prototype, pc, target, is_harmless, (void *)holder);
    study->nesting--;
    return is_known;
}

static void study_function(Study *study, const CodeHeader *header, int function) {
    Reads *parts = study->parts;
    StepOp op = header->op;
    if (op == STEP_KEY_BY || !header->has_function) {
        parts[0].is_whole = parts[1].is_whole = true;
    } else if (op == STEP_MAP_VALUES || op == STEP_FLAT_MAP_VALUES || op == STEP_COMBINE) {
        parts[0].is_whole = true;
        parts[1].is_whole = !follow_parameter(study, function, op == STEP_COMBINE, &parts[1]);
    } else if (op < STEP_PARTITION) {
        for (int part = 0; part <= header->pairs_in; part++)
            parts[part].is_whole = !follow_parameter(study, function, part, &parts[part]);
    } else if (!follow_parameter(study, function, op == STEP_PARTITION_WITH_INDEX, NULL) || !study->looper) {
        parts[0].is_whole = parts[1].is_whole = true;
    }
    parts[1].is_whole |= !header->pairs_in && op != STEP_COMBINE;
}

void field_reads_append(lua_State *L, Packer *packer, const CodeHeader *header, int function, Buffer *code) {
    Study study = {.L = L, .packer = packer};
    study_function(&study, header, function);
    for (int part = 0; part < 2; part++) {
        Reads *reads = &study.parts[part];
        if (reads->is_whole)
            value_append(code, value_nil());
        else
            table_append(code, reads->fields, reads->count);
    }
}
