#include "support/lua_oracle.h"

#include <criterion/criterion.h>
#include <lauxlib.h>
#include <lualib.h>
#include <math.h>

enum { CALL_NAME = 1, CALL_ARGUMENTS };

void oracle_open(Oracle *oracle, uint64_t seed) {
    *oracle = (Oracle){.L = luaL_newstate(), .random = random_seeded(seed, 0, 0)};
    cr_assert_not_null(oracle->L);
    luaL_openlibs(oracle->L);
}

void oracle_close(Oracle *oracle) {
    lua_close(oracle->L);
    arena_destroy(&oracle->arena);
}

static void push_value(lua_State *L, Value value) {
    switch (value.kind) {
    case VALUE_FALSE:
    case VALUE_TRUE: lua_pushboolean(L, value.kind == VALUE_TRUE); break;
    case VALUE_INTEGER: lua_pushinteger(L, value.integer); break;
    case VALUE_FLOAT: lua_pushnumber(L, value.real); break;
    case VALUE_STRING: lua_pushlstring(L, value.bytes, value.size); break;
    default: lua_pushnil(L);
    }
}

static Value value_at(lua_State *L, int index) {
    if (lua_isinteger(L, index)) return value_integer(lua_tointeger(L, index));
    switch (lua_type(L, index)) {
    case LUA_TBOOLEAN: return value_boolean(lua_toboolean(L, index));
    case LUA_TNUMBER: return value_float(lua_tonumber(L, index));
    case LUA_TSTRING: return value_string(lua_tostring(L, index), lua_rawlen(L, index));
    default: return value_nil();
    }
}

static void push_function(lua_State *L, const char *expression) {
    if (lua_getfield(L, LUA_REGISTRYINDEX, expression) == LUA_TFUNCTION) return;
    int top = lua_gettop(L);
    cr_assert(!luaL_dostring(L, lua_pushfstring(L, "return %s", expression)), "%s", lua_tostring(L, -1));
    lua_copy(L, -1, top);
    lua_setfield(L, LUA_REGISTRYINDEX, expression);
    lua_settop(L, top);
}

Answer oracle_call(Oracle *oracle, const char *function, const Value *arguments, size_t count) {
    lua_State *L = oracle->L;
    lua_settop(L, 0);
    lua_pushstring(L, function);
    lua_createtable(L, (int)count, 0);
    push_function(L, function);
    luaL_checkstack(L, (int)count + 1, NULL);
    for (size_t i = 0; i < count; i++) {
        push_value(L, arguments[i]);
        lua_pushvalue(L, -1);
        lua_rawseti(L, CALL_ARGUMENTS, (lua_Integer)i + 1);
    }
    Answer answer = {.raised = lua_pcall(L, (int)count, LUA_MULTRET, 0) != LUA_OK};
    answer.count = (size_t)(lua_gettop(L) - CALL_ARGUMENTS);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    Value *values = lua_newuserdatauv(L, (answer.count + 1) * sizeof *values, 0);
    for (size_t i = 0; i < answer.count; i++) values[i] = value_at(L, CALL_ARGUMENTS + 1 + (int)i);
    values[answer.count] = value_nil();
    answer.values = values;
    return answer;
}

static const char *push_quoted(lua_State *L, Value value) {
    if (value.kind == VALUE_DECLINED) return lua_pushliteral(L, "(declined)");
    push_function(L, "function(value) return ('%q'):format(value) end");
    push_value(L, value);
    lua_call(L, 1, 1);
    return lua_tostring(L, -1);
}

const char *oracle_last_call(Oracle *oracle) {
    lua_State *L = oracle->L;
    push_function(L, "function(text, arguments)\n"
                     "  for i, value in pairs(arguments) do text = ('%s %d:%q'):format(text, i, value) end\n"
                     "  return text\n"
                     "end");
    lua_pushvalue(L, CALL_NAME);
    lua_pushvalue(L, CALL_ARGUMENTS);
    lua_call(L, 2, 1);
    return lua_tostring(L, -1);
}

bool oracle_same(Value a, Value b) {
    if (a.kind != b.kind) return false;
    if (a.kind == VALUE_STRING) return slice_equal(value_slice(a), value_slice(b));
    return !value_is_number(a) || a.integer == b.integer;
}

void oracle_expect(Oracle *oracle, Answer answer, Value got) {
    if (oracle_same(got, answer.raised ? value_declined() : answer.values[0])) return;
    cr_assert_fail("%s: got %s, Lua gave %s", oracle_last_call(oracle), push_quoted(oracle->L, got),
                   push_quoted(oracle->L, answer.values[0]));
}

size_t oracle_draw(Oracle *oracle, size_t bound) {
    return random_up_to(&oracle->random, bound - 1);
}

Slice oracle_draw_text(Oracle *oracle, const char *const *pieces, size_t piece_count, size_t most) {
    Buffer text = {0};
    size_t count = oracle_draw(oracle, most + 1), size = 0;
    for (size_t i = 0; i < count + 4; i++) {
        if (i == count) size = text.size;
        const char *piece = pieces[oracle_draw(oracle, piece_count)];
        buffer_append(&text, piece, size_max(strlen(piece), 1)); /* an empty piece is a zero byte */
    }
    Slice drawn = {arena_copy(&oracle->arena, text.bytes, text.size), size};
    buffer_destroy(&text);
    return drawn;
}

int64_t oracle_draw_integer(Oracle *oracle) {
    uint64_t bits = random_next(&oracle->random) >> oracle_draw(oracle, 64);
    if (oracle_draw(oracle, 4) == 0) bits = (uint64_t)1 << oracle_draw(oracle, 64);
    if (oracle_draw(oracle, 8) == 0) bits = (uint64_t)pow(10, (double)oracle_draw(oracle, 19));
    bits -= oracle_draw(oracle, 2);
    return (int64_t)(oracle_draw(oracle, 2) ? bits : -bits);
}

double oracle_draw_float(Oracle *oracle) {
    static const double specials[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, -NAN, 0x1p-1074, 0x1p63};
    double integer = (double)oracle_draw_integer(oracle), power = pow(10, (double)oracle_draw(oracle, 20));
    switch (oracle_draw(oracle, 8)) {
    case 0: return specials[oracle_draw(oracle, COUNT_OF(specials))];
    case 1: return value_integer((int64_t)random_next(&oracle->random)).real;
    case 2: return ldexp(integer, -(int)oracle_draw(oracle, 70));
    case 3: return nextafter(integer / power, integer);
    case 4: return random_fraction(&oracle->random) * power;
    default: return integer / power;
    }
}

size_t oracle_rounds(size_t quick) {
    const char *is_long = getenv("SPARKL_LONG");
    return is_long && strcmp(is_long, "1") == 0 ? 100 * quick : quick;
}
