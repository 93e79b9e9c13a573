#include "worker/inspect.h"

#include "record/codec.h"
#include "worker/callee.h"
#include "worker/registers.h"
#include "worker/stack.h"
#include "worker/state.h"

#define UPVALUE_LIMIT 256
#define FOLLOWED_CALLS 64 /* functions that inspect_returns reads */

/* An origin is one of these, or the index of an upvalue of the outermost function. */
enum { ORIGIN_LOCAL = -1, ORIGIN_GLOBALS = -2 };

typedef struct Scan {
    const Prototype *prototype;
    int16_t origins[UPVALUE_LIMIT]; /* of its upvalues */
    MentionVisitor visit;
    void *data;
} Scan;

static void mention(const Scan *scan, int pc, MentionKind kind, Slice name) {
    scan->visit(scan->data,
                (Mention){kind, name, .line = scan->prototype->lines ? scan->prototype->lines[pc] : 0});
}

/* The instruction at `pc` reads the global into the register. */
static void mention_read(const Scan *scan, int pc, int target, Slice name) {
    int levels = register_levels_read(scan->prototype, pc, target);
    scan->visit(scan->data, (Mention){MENTION_GLOBAL, name, .levels_read = levels});
    if (!slice_equal(name, slice_of("require"))) return;
    Slice module = register_loaded_string(scan->prototype, pc + 1, target + 1);
    Opcode after = module.bytes ? prototype_instruction(scan->prototype, pc + 2).op : OP_MOVE;
    mention(scan, pc, after == OP_CALL || after == OP_TAILCALL ? MENTION_MODULE : MENTION_ANY_MODULE, module);
}

/* A global with a long name, or past 255 constants, is reached through registers. */
static void scan_loaded_globals(const Scan *scan, int pc, Instruction load) {
    const Prototype *prototype = scan->prototype;
    Slice name = register_loaded_string(prototype, pc + 1, load.a + 1);
    int at = pc + (name.bytes && prototype_instruction(prototype, pc + 1).op == OP_LOADKX ? 3 : 2);
    for (; name.bytes && at < prototype->code_count; at++) {
        Instruction i = prototype_instruction(prototype, at);
        if (i.op == OP_GETTABLE && i.b == load.a && i.c == load.a + 1) {
            mention_read(scan, at, i.a, name);
            return;
        }
        if (i.op == OP_SETTABLE && i.a == load.a && i.b == load.a + 1) {
            mention(scan, at, MENTION_GLOBAL_ASSIGNED, name);
            return;
        }
        if (register_is_written(i, load.a) || register_is_written(i, load.a + 1)) break;
    }
    mention(scan, pc, MENTION_ANY_GLOBAL, (Slice){0});
}

static void mention_upvalue(const Scan *scan, int upvalue, int levels_read) {
    if (scan->origins[upvalue] < 0) return;
    scan->visit(scan->data, (Mention){MENTION_UPVALUE, .upvalue = scan->origins[upvalue], levels_read});
}

static void scan_instruction(const Scan *scan, int pc) {
    const Prototype *prototype = scan->prototype;
    Instruction i = prototype_instruction(prototype, pc);
    switch (i.op) {
    case OP_GETTABUP:
        if (scan->origins[i.b] == ORIGIN_GLOBALS)
            mention_read(scan, pc, i.a, value_slice(prototype->constants[i.c]));
        else
            mention_upvalue(scan, i.b, 1 + register_levels_read(prototype, pc, i.a));
        break;
    case OP_GETUPVAL:
        if (scan->origins[i.b] == ORIGIN_GLOBALS)
            scan_loaded_globals(scan, pc, i);
        else
            mention_upvalue(scan, i.b, register_levels_read(prototype, pc, i.a));
        break;
    case OP_SETTABUP:
        mention_upvalue(scan, i.a, 0);
        mention(scan, pc, scan->origins[i.a] == ORIGIN_GLOBALS ? MENTION_GLOBAL_ASSIGNED : MENTION_WRITE,
                value_slice(prototype->constants[i.b]));
        break;
    case OP_SETUPVAL:
        mention(scan, pc, scan->origins[i.b] == ORIGIN_LOCAL ? MENTION_WRITE : MENTION_UPVALUE_ASSIGNED,
                slice_of(prototype->upvalues[i.b].name));
        break;
    case OP_SETTABLE:
    case OP_SETI:
    case OP_SETFIELD:
        if (!register_holds_new_table(prototype, pc, i.a)) mention(scan, pc, MENTION_WRITE, (Slice){0});
        break;
    default: break;
    }
}

static void scan_function(const Scan *scan) {
    const Prototype *prototype = scan->prototype;
    for (int pc = 0; pc < prototype->code_count; pc++) scan_instruction(scan, pc);
    for (int child = 0; child < prototype->child_count; child++) {
        Scan inner = {&prototype->children[child], {0}, scan->visit, scan->data};
        for (int i = 0; i < inner.prototype->upvalue_count; i++) {
            UpvalueSource source = inner.prototype->upvalues[i];
            inner.origins[i] = source.in_stack ? ORIGIN_LOCAL : scan->origins[source.index];
        }
        scan_function(&inner);
    }
}

void inspect_mentions(lua_State *L, int index, const Prototype *prototype, MentionVisitor visit, void *data) {
    Scan scan = {prototype, {0}, visit, data};
    index = lua_absindex(L, index);
    lua_pushglobaltable(L);
    for (int i = 0; i < prototype->upvalue_count; i++) {
        lua_getupvalue(L, index, i + 1);
        scan.origins[i] = lua_rawequal(L, -1, -2) ? ORIGIN_GLOBALS : (int16_t)i;
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    scan_function(&scan);
}

void inspect_append_code(const Prototype *prototype, Buffer *bytes) {
    int counts[] = {prototype->parameter_count, prototype->is_vararg,     prototype->code_count,
                    prototype->constant_count,  prototype->upvalue_count, prototype->child_count};
    buffer_append(bytes, counts, sizeof counts);
    buffer_append(bytes, prototype->code, (size_t)prototype->code_count * sizeof *prototype->code);
    for (int i = 0; i < prototype->constant_count; i++) value_append(bytes, prototype->constants[i]);
    for (int child = 0; child < prototype->child_count; child++) {
        const Prototype *inner = &prototype->children[child];
        inspect_append_code(inner, bytes);
        for (int i = 0; i < inner->upvalue_count; i++) {
            buffer_append_byte(bytes, (char)inner->upvalues[i].in_stack);
            buffer_append_byte(bytes, (char)inner->upvalues[i].index);
        }
    }
}

typedef struct ReturnScan {
    lua_State *L;
    Arena *arena;
    Returns returns;
    int followed;
} ReturnScan;

static void scan_returns(ReturnScan *scan, const Callee *callee);

static Omission find_omission(ReturnScan *scan, const Callee *callee);

static void scan_closure(ReturnScan *scan, int index, bool is_first) {
    if (!lua_isfunction(scan->L, index) || lua_iscfunction(scan->L, index)) return;
    if (scan->followed >= FOLLOWED_CALLS) return;
    Callee callee = {prototype_read(scan->L, index, scan->arena), index, .is_first = is_first};
    if (!callee.prototype) raise_no_memory(scan->L);
    if (scan->followed == 0) scan->returns.omission = find_omission(scan, &callee);
    scan_returns(scan, &callee);
}

static bool passes_two_arguments(const Prototype *prototype, int pc, Instruction call) {
    return call.b == 3 || (call.b == 0 && prototype_instruction(prototype, pc - 1).a == call.a + 2);
}

static bool is_being_scanned(lua_State *L, const Callee *callee, int index) {
    while (!callee->closure) callee = callee->parent;
    return lua_rawequal(L, callee->closure, index);
}

/* All the results of the call at `pc` are returned. */
static void scan_call(ReturnScan *scan, const Callee *callee, int pc, bool is_first) {
    const Prototype *prototype = callee->prototype;
    lua_State *L = scan->L;
    Instruction call = prototype_instruction(prototype, pc);
    callee_push_register(scan->L, callee, pc, call.a);
    const char *name = state_library_name(L, -1);
    if (name && strcmp(name, "assert") == 0 && passes_two_arguments(prototype, pc, call))
        scan->returns.assert_message = true;
    if (!is_being_scanned(L, callee, -1)) scan_closure(scan, lua_gettop(L), is_first);
    lua_pop(L, 1);

    int writer = register_writer(prototype, pc, call.a);
    if (writer >= 0 && prototype_instruction(prototype, writer).op == OP_MOVE)
        writer = register_writer(prototype, writer, prototype_instruction(prototype, writer).b);
    if (writer < 0 || prototype_instruction(prototype, writer).op != OP_CLOSURE) return;
    const Prototype *inner = &prototype->children[prototype_instruction(prototype, writer).bx];
    scan_returns(scan, &(Callee){inner, 0, callee, writer, is_first});
}

/* The instruction that computes a result in place, such as OP_LOADNIL for a literal nil. */
static Opcode result_source(const Prototype *prototype, int pc, int target) {
    int writer = register_local(prototype, pc, target) ? -1 : register_writer(prototype, pc, target);
    return writer < 0 ? OP_MOVE : prototype_instruction(prototype, writer).op;
}

static void scan_return(ReturnScan *scan, const Callee *callee, int pc) {
    const Prototype *prototype = callee->prototype;
    Instruction i = prototype_instruction(prototype, pc);
    bool several = i.b >= 3;
    if (i.b == 0) {
        Instruction last = prototype_instruction(prototype, pc - 1);
        several = last.a > i.a;
        if (last.op != OP_VARARG) scan_call(scan, callee, pc - 1, callee->is_first && !several);
    }
    if (!several || !callee->is_first) return;
    Opcode key = result_source(prototype, pc, i.a);
    if (key == OP_LOADNIL || result_source(prototype, pc, i.a + 1) == OP_LOADNIL) return;
    if (key == OP_LOADFALSE)
        scan->returns.pair_of_false = true;
    else
        scan->returns.pair = true;
}

static void scan_returns(ReturnScan *scan, const Callee *callee) {
    scan->followed++;
    for (int pc = 0; pc < callee->prototype->code_count; pc++)
        if (prototype_instruction(callee->prototype, pc).op == OP_RETURN) scan_return(scan, callee, pc);
}

static bool calls_string_method(lua_State *L, const Prototype *prototype, int pc, int target) {
    int writer = register_writer(prototype, pc, target), top = lua_gettop(L);
    if (writer < 0) return false;
    Instruction self = prototype_instruction(prototype, writer);
    if (self.op != OP_SELF || !self.k) return false;
    lua_pushliteral(L, "");
    bool found = luaL_getmetafield(L, -1, "__index") == LUA_TTABLE;
    if (found) callee_index_top(L, prototype->constants[self.c]);
    found = found && lua_iscfunction(L, -1);
    lua_settop(L, top);
    return found;
}

static Omission find_omission(ReturnScan *scan, const Callee *callee) {
    const Prototype *prototype = callee->prototype;
    for (int pc = 0; pc < prototype->code_count; pc++) {
        Instruction i = prototype_instruction(prototype, pc);
        if (i.op == OP_RETURN1 || (i.op == OP_RETURN && i.b != 1)) return OMISSION_NONE;
    }
    int pc = prototype->code_count - 2;
    if (pc < 0 || prototype_instruction(prototype, pc).op != OP_CALL) return OMISSION_NONE;
    int target = prototype_instruction(prototype, pc).a;
    if (calls_string_method(scan->L, prototype, pc, target)) return OMISSION_OF_TEXT;
    callee_push_register(scan->L, callee, pc, target);
    const char *name = state_library_name(scan->L, -1);
    lua_pop(scan->L, 1);
    if (!name) return OMISSION_OF_CALL;
    if (strcmp(name, "error") == 0 || strcmp(name, "assert") == 0) return OMISSION_NONE;
    bool is_text = strncmp(name, "string.", strlen("string.")) == 0 || strcmp(name, "sparkl.split") == 0;
    return is_text ? OMISSION_OF_TEXT : OMISSION_OF_CALL;
}

Returns inspect_returns(lua_State *L, int index, Arena *arena) {
    ReturnScan scan = {.L = L, .arena = arena};
    const char *name = state_library_name(L, index);
    scan.returns.assert_message = name && strcmp(name, "assert") == 0;
    scan_closure(&scan, lua_absindex(L, index), true);
    return scan.returns;
}
