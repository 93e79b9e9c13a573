/* Why something cannot travel, and the path to it. */
#include "worker/modules.h"
#include "worker/packing.h"
#include "worker/records.h"
#include "worker/slots.h"
#include "worker/stack.h"

static void name_change(lua_State *L, lua_Integer first) {
    int object = lua_gettop(L) + 1, key = object + 1;
    lua_rawgeti(L, ROOTS, first);
    lua_rawgeti(L, ROOTS, first + 1);
    if (packer_target_at(L, object)) return;
    if (modules_find_place(L, object))
        modules_describe_place(L, key + 1);
    else
        lua_pushstring(L, class_name(L, object));
    slot_extend_path(L, object, key);
}

static void name_root(lua_State *L, int root, void *data) {
    const Roots *roots = data;
    int top = lua_gettop(L);
    lua_Integer at = 1;
    for (; at < roots->count; at++, lua_pop(L, 1))
        if (lua_rawgeti(L, ROOTS, at) && lua_rawequal(L, -1, root)) break;
    if (roots->names)
        lua_pushstring(L, roots->names[at - 1]);
    else
        name_change(L, at - (at - 1) % 3);
    keep_top(L, top);
}

const char *packing_push_path(Packing *packing, lua_Integer parent, int value) {
    return graph_push_path(packing->L, (GraphObjects){OBJECTS, PARENTS, GLOBALS}, parent, value, name_root,
                           &packing->roots);
}

_Noreturn void packing_refuse_value(Packing *packing, int value) {
    static const char *const reasons[][2] = {
        {LUA_FILEHANDLE, "a file handle. Open the file inside the function, or use mapPartitions"},
        {"sparkl.RDD", "an RDD, which only the driver can use. Join with it, or collect it first"},
        {"sparkl.Context", "the context, which only the driver can use"},
        {"sparkl.Partitioner", "a partitioner, which only the driver can use"},
    };
    lua_State *L = packing->L;
    const char *reason = lua_isthread(L, value) ? "a coroutine. Create it inside the function"
                         : lua_isfunction(L, value)
                             ? "a C function that is in no library or module. Make it inside the function"
                             : "a userdata. Make it inside the function, or in a module that it requires";
    const char *type = luaL_getmetafield(L, value, "__name") == LUA_TSTRING ? lua_tostring(L, -1) : "";
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (strcmp(type, reasons[i][0]) == 0) reason = reasons[i][1];
    raise_plain(L, "%s: cannot send '%s' to the workers: it is %s", packing->packer->label,
                packing_push_path(packing, packing->current, value), reason);
}

_Noreturn void packing_refuse_assignment(Packing *packing, Mention mention) {
    lua_State *L = packing->L;
    lua_Debug function;
    lua_pushvalue(L, packing->function);
    lua_getinfo(L, ">S", &function);
    lua_rawgeti(L, PARENTS, packing->current);
    lua_Integer parent = lua_tointeger(L, -1);
    const char *who = parent || !packing->roots.names
                          ? lua_pushfstring(L, "'%s'", packing_push_path(packing, parent, packing->function))
                          : "the function";
    bool is_global = mention.kind == MENTION_GLOBAL_ASSIGNED;
    raise_plain(L,
                "%s: %s assigns to the %s '%s' (%s:%d). A task works on a copy, so the change would be lost: "
                "%suse an accumulator (sc:accumulator) to count or gather",
                packing->packer->label, who, is_global ? "global" : "captured variable",
                lua_pushlstring(L, mention.name.bytes, mention.name.size), function.short_src, mention.line,
                is_global ? "declare it local, or " : "");
}
