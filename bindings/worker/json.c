#include "worker/json.h"

#include <lauxlib.h>

#include "io/json.h"
#include "io/value_text.h"
#include "worker/records.h"
#include "worker/stack.h"

#define WORKSPACE_TYPE "sparkl.JsonWorkspace"

/* The functions' shared upvalue. It owns their memory, so an error leaks nothing. */
typedef struct Workspace {
    Buffer text;
    Arena decoded;
    JsonParser *parser; /* made on first use */
} Workspace;

static int workspace_close(lua_State *L) {
    Workspace *workspace = luaL_checkudata(L, 1, WORKSPACE_TYPE);
    buffer_destroy(&workspace->text);
    arena_destroy(&workspace->decoded);
    json_parser_delete(workspace->parser);
    workspace->parser = NULL;
    return 0;
}

static int json_encode(lua_State *L) {
    Workspace *workspace = lua_touserdata(L, lua_upvalueindex(1));
    Error error;
    luaL_checkany(L, 1);
    Value value = record_view(L, 1, "value");
    buffer_clear(&workspace->text);
    if (!json_write(value, &workspace->text, &error) || !buffer_check(&workspace->text, &error))
        return luaL_error(L, "%s", error.message);
    lua_pushlstring(L, workspace->text.bytes, workspace->text.size);
    return 1;
}

static bool parse(Workspace *workspace, Slice text, Value *value, Error *error) {
    if (!workspace->parser && !(workspace->parser = json_parser_new(error))) return false;
    arena_reset(&workspace->decoded);
    buffer_clear(&workspace->text);
    buffer_append(&workspace->text, text.bytes, text.size); /* a Lua string has nothing readable after it */
    return buffer_check(&workspace->text, error) &&
           json_parse(workspace->parser, buffer_slice(&workspace->text), &workspace->decoded, value, error);
}

static int json_decode(lua_State *L) {
    Workspace *workspace = lua_touserdata(L, lua_upvalueindex(1));
    Slice text;
    Value value;
    Error error;
    text.bytes = luaL_checklstring(L, 1, &text.size);
    if (!parse(workspace, text, &value, &error)) return luaL_error(L, "%s", error.message);
    /* Building tables can run a finalizer that decodes too, so the bytes move out of the workspace first. */
    if (value_is_table(value))
        value.bytes = memcpy(lua_newuserdatauv(L, value.size + READ_AHEAD, 0), value.bytes, value.size);
    record_push(L, value);
    return 1;
}

void json_register(lua_State *L) {
    static const luaL_Reg functions[] = {{"encode", json_encode}, {"decode", json_decode}, {NULL, NULL}};
    luaL_newlibtable(L, functions);
    userdata_push(L, sizeof(Workspace), 0, WORKSPACE_TYPE, workspace_close);
    luaL_setfuncs(L, functions, 1);
    class_push(L, slice_of(JSON_OBJECT_CLASS));
    lua_setfield(L, -2, "Object");
    lua_setfield(L, -2, "json");
}
