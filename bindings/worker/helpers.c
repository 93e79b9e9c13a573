#include "worker/helpers.h"

#include <lauxlib.h>
#include <limits.h>

#include "library/calendar.h"
#include "library/fields.h"
#include "record/order.h"
#include "worker/inspect.h"
#include "worker/records.h"
#include "worker/sort.h"
#include "worker/stack.h"

static Slice check_text(lua_State *L, int argument) {
    Slice text;
    text.bytes = luaL_checklstring(L, argument, &text.size);
    return text;
}

static int split(lua_State *L) {
    Slice text = check_text(L, 1), separator = check_text(L, 2);
    luaL_argcheck(L, separator.size > 0, 2, "the separator is empty");
    size_t count = 0;
    for (size_t from = 0; from <= text.size; count++)
        from = field_end(text, separator, from) + separator.size;
    lua_createtable(L, (int)size_min(count, INT_MAX), 0);
    for (size_t from = 0, i = 1; i <= count; i++) {
        size_t end = field_end(text, separator, from);
        lua_pushlstring(L, text.bytes + from, end - from);
        lua_rawseti(L, -2, (lua_Integer)i);
        from = end + separator.size;
    }
    return 1;
}

static int trim(lua_State *L) {
    Slice text = check_text(L, 1), trimmed = text_trim(text);
    lua_settop(L, 1);
    if (trimmed.size < text.size) lua_pushlstring(L, trimmed.bytes, trimmed.size);
    return 1;
}

static Slice optional_time_format(lua_State *L, int argument, bool for_parsing) {
    if (lua_isnoneornil(L, argument)) return (Slice){0};
    Slice format = check_text(L, argument);
    static const char *const problems[] = {
        [TIME_UNKNOWN_DIRECTIVE] = "unknown directive '%s'",
        [TIME_FOREIGN_FORMAT] =
            "write it as for strftime: '%%Y-%%m-%%d %%H:%%M:%%S', not 'yyyy-MM-dd HH:mm:ss'",
        [TIME_FIELD_TWICE] = "'%s' reads a field a second time; %%m is the month and %%M the minute",
        [TIME_NO_MONTH] = "it has a year and a day but no month; %%m is the month and %%M the minute"};
    char directive[] = {'%', '\0', '\0'};
    TimeFault fault = time_format_fault(format, for_parsing, &directive[1]);
    if (fault) luaL_argerror(L, argument, lua_pushfstring(L, problems[fault], directive));
    return format;
}

static int parse_time(lua_State *L) {
    Slice text = check_text(L, 1);
    Value seconds = time_parse(text, optional_time_format(L, 2, true));
    luaL_argcheck(L, seconds.kind != VALUE_DECLINED, 1,
                  "29 February needs a year: put one before the text, and %Y before the format");
    record_push(L, seconds);
    return 1;
}

static int format_time(lua_State *L) {
    Value seconds = value_float(luaL_checknumber(L, 1));
    Slice format = optional_time_format(L, 2, false);
    luaL_Buffer text;
    size_t size = time_write(luaL_buffinitsize(L, &text, time_text_limit(format)), seconds, format);
    luaL_argcheck(L, size != SIZE_MAX, 1, "not within the years 0 to 9999; is it in milliseconds?");
    luaL_pushresultsize(&text, size);
    return 1;
}

enum { SORT_LIST = 1, SORT_KEY_FUNCTION, SORT_ITEMS };

static int close_arena(lua_State *L) {
    arena_destroy(lua_touserdata(L, 1));
    return 0;
}

/* The arena lasts until the calling function returns or raises. */
static Arena *push_arena(lua_State *L) {
    Arena *arena = userdata_push(L, sizeof *arena, 0, "sparkl.arena", close_arena);
    lua_toclose(L, -1);
    return arena;
}

typedef struct Keying {
    Arena *arena;
    bool is_inspected;
    Returns returns; /* of the key function */
} Keying;

/* As in operations, only gsub's count and assert's message may be thrown away. */
static void check_second_result(lua_State *L, Keying *keying) {
    if (!keying->is_inspected) keying->returns = inspect_returns(L, SORT_KEY_FUNCTION, keying->arena);
    keying->is_inspected = true;
    bool may_be_gsub = lua_type(L, -2) == LUA_TSTRING && lua_isinteger(L, -1);
    if (keying->returns.pair || !(may_be_gsub || keying->returns.assert_message))
        luaL_error(L, "sparkl.sort: the key function returned a second result, which would be lost: return a "
                      "list to sort by both, or put a call in parentheses to keep only its first");
}

static void check_key_function(lua_State *L) {
    luaL_checktype(L, SORT_KEY_FUNCTION, LUA_TFUNCTION);
    lua_Debug function;
    lua_pushvalue(L, SORT_KEY_FUNCTION);
    lua_getinfo(L, ">u", &function);
    if (function.nparams > 1)
        luaL_error(L, "sparkl.sort: the function gives the key of one item, and is not a comparison of two: "
                      "table.sort takes those");
}

/* Copies an item to SORT_ITEMS, and gives its key. */
static Value take_key(lua_State *L, lua_Integer position, Keying *keying) {
    bool has_function = !lua_isnil(L, SORT_KEY_FUNCTION);
    if (has_function) lua_pushvalue(L, SORT_KEY_FUNCTION);
    lua_geti(L, SORT_LIST, position);
    lua_pushvalue(L, -1);
    lua_rawseti(L, SORT_ITEMS, position);
    if (has_function) {
        lua_call(L, 1, 2);
        if (!lua_isnil(L, -1)) check_second_result(L, keying);
        lua_pop(L, 1);
        if (lua_isnil(L, -1))
            luaL_error(L, "sparkl.sort: the key function returned nil for item %I", position);
    }
    Value key = record_keep(L, -1, has_function ? "key" : "item", keying->arena);
    lua_pop(L, 1);
    return key;
}

static bool has_smaller_key(void *keys, uint64_t a, uint64_t b) {
    return value_compare(((const Value *)keys)[a], ((const Value *)keys)[b]) < 0;
}

static int sort(lua_State *L) {
    luaL_checktype(L, SORT_LIST, LUA_TTABLE);
    lua_settop(L, SORT_KEY_FUNCTION);
    if (!lua_isnil(L, SORT_KEY_FUNCTION)) check_key_function(L);
    size_t count = (size_t)luaL_len(L, SORT_LIST);
    luaL_argcheck(L, count < INT_MAX, SORT_LIST, "the list is too long");
    lua_createtable(L, (int)count, 0);
    Keying keying = {.arena = push_arena(L)};
    Value *keys = arena_alloc(keying.arena, count * (sizeof *keys + 2 * sizeof(uint64_t)));
    if (!keys) return luaL_error(L, "not enough memory");
    uint64_t *order = (uint64_t *)(keys + count);
    for (size_t i = 0; i < count; i++) {
        keys[i] = take_key(L, (lua_Integer)i + 1, &keying);
        order[i] = i;
    }
    sort_words(order, order + count, count, has_smaller_key, keys);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, SORT_ITEMS, (lua_Integer)order[i] + 1);
        lua_seti(L, SORT_LIST, (lua_Integer)i + 1);
    }
    lua_pushvalue(L, SORT_LIST);
    return 1;
}

void helpers_register(lua_State *L) {
    static const luaL_Reg helpers[] = {
        {"split", split},
        {"trim", trim},
        {"sort", sort},
        {"parseTime", parse_time},
        {"formatTime", format_time},
        {NULL, NULL},
    };
    luaL_setfuncs(L, helpers, 0);
}
