#include "worker/callee.h"

#include "worker/registers.h"
#include "worker/stack.h"

void callee_push_upvalue(lua_State *L, const Callee *callee, int index) {
    UpvalueSource source = callee->prototype->upvalues[index];
    if (callee->closure)
        lua_getupvalue(L, callee->closure, index + 1);
    else if (source.in_stack)
        callee_push_register(L, callee->parent, callee->made_at, source.index);
    else
        callee_push_upvalue(L, callee->parent, source.index);
}

void callee_index_top(lua_State *L, Value key) {
    int top = lua_gettop(L);
    for (int hops = 0; hops < 8 && lua_istable(L, top); hops++) {
        if (key.kind == VALUE_STRING)
            lua_pushlstring(L, key.bytes, key.size);
        else
            lua_pushinteger(L, key.integer);
        if (lua_rawget(L, top) != LUA_TNIL || luaL_getmetafield(L, top, "__index") == LUA_TNIL) {
            keep_top(L, top - 1);
            return;
        }
        keep_top(L, top - 1);
    }
    lua_pushnil(L);
    keep_top(L, top - 1);
}

void callee_push_register(lua_State *L, const Callee *callee, int pc, int target) {
    const Prototype *prototype = callee->prototype;
    luaL_checkstack(L, 8, NULL);
    int writer = register_writer(prototype, pc, target);
    Instruction i = writer < 0 ? (Instruction){.op = OP_LOADNIL} : prototype_instruction(prototype, writer);
    bool is_field = i.op == OP_GETFIELD || (i.op == OP_SELF && i.k && i.a == target);
    if (i.op == OP_GETUPVAL || i.op == OP_GETTABUP)
        callee_push_upvalue(L, callee, i.b);
    else if (i.op == OP_MOVE || i.op == OP_GETI || is_field)
        callee_push_register(L, callee, writer, i.b);
    else
        lua_pushnil(L);
    if (i.op == OP_GETTABUP || is_field) callee_index_top(L, prototype->constants[i.c]);
    if (i.op == OP_GETI) callee_index_top(L, value_integer(i.c));
}
