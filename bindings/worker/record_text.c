/* Any Lua value as a short text for a message. */
#include "worker/records.h"
#include "worker/stack.h"

#define TEXT_LIMIT 160
#define SHOWN_DEPTH 3

static int describe_stored(lua_State *L) {
    Buffer *text = lua_touserdata(L, 2);
    value_describe(record_view(L, 1, "record"), TEXT_LIMIT, text);
    return 0;
}

static void describe(lua_State *L, int index, int depth, Buffer *text);

static bool is_name(Slice text) {
    for (size_t i = 0; i < text.size; i++) {
        char c = text.bytes[i];
        bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
        if (!letter && !(i && c >= '0' && c <= '9')) return false;
    }
    return text.size > 0 && text.size < TEXT_LIMIT;
}

static bool is_name_at(lua_State *L, int index) {
    return lua_type(L, index) == LUA_TSTRING && is_name(stack_slice(L, index));
}

static void describe_key(lua_State *L, int index, int depth, Buffer *text) {
    if (is_name_at(L, index)) {
        buffer_append_text(text, lua_tostring(L, index));
        return;
    }
    buffer_append_byte(text, '[');
    describe(L, index, depth, text);
    buffer_append_byte(text, ']');
}

/* For a table that cannot be stored. */
static void describe_entries(lua_State *L, int index, int depth, Buffer *text) {
    int top = lua_gettop(L);
    buffer_append_byte(text, '{');
    lua_pushnil(L);
    for (lua_Integer count = 1; lua_next(L, index); count++) {
        if (count > 1) buffer_append_text(text, ", ");
        if (depth == SHOWN_DEPTH || text->size >= TEXT_LIMIT || text->failed) {
            buffer_append_text(text, "...");
            break;
        }
        if (!lua_isinteger(L, -2) || lua_tointeger(L, -2) != count) {
            describe_key(L, top + 1, depth + 1, text);
            buffer_append_text(text, " = ");
        }
        describe(L, top + 2, depth + 1, text);
        lua_pop(L, 1);
    }
    buffer_append_byte(text, '}');
    lua_settop(L, top);
}

static void describe(lua_State *L, int index, int depth, Buffer *text) {
    lua_pushcfunction(L, describe_stored);
    lua_pushvalue(L, index);
    lua_pushlightuserdata(L, text);
    if (lua_pcall(L, 2, 0, 0) == LUA_OK) return;
    lua_pop(L, 1);
    if (lua_istable(L, index))
        describe_entries(L, index, depth, text);
    else
        buffer_printf(text, "<%s>", luaL_typename(L, index));
}

static int text_destroy(lua_State *L) {
    buffer_destroy(lua_touserdata(L, 1));
    return 0;
}

const char *record_describe(lua_State *L, int index) {
    index = lua_absindex(L, index);
    luaL_checkstack(L, 8 + 4 * SHOWN_DEPTH, NULL);
    Buffer *text = userdata_push(L, sizeof *text, 0, "sparkl.Text", text_destroy);
    describe(L, index, 0, text);
    const char *described = lua_pushstring(L, buffer_text(text));
    lua_remove(L, -2);
    return described;
}

const char *record_describe_key(lua_State *L, int index) {
    if (is_name_at(L, index)) return lua_pushfstring(L, ".%s", lua_tostring(L, index));
    const char *key = lua_pushfstring(L, "[%s]", record_describe(L, index));
    lua_remove(L, -2);
    return key;
}
