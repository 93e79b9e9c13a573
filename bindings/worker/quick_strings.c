#include "worker/quick_strings.h"

#include "library/matcher.h"
#include "library/number.h"
#include "worker/library.h"
#include "worker/records.h"
#include "worker/stack.h"
#include "worker/worker.h"

typedef Span Match[PATTERN_CAPTURE_LIMIT + 1];

/* A worker's strings have READ_AHEAD: see heap.h. */
static bool string_at(lua_State *L, int index, Slice *text) {
    if (lua_type(L, index) != LUA_TSTRING) return false;
    *text = stack_slice(L, index);
    return text->size <= VALUE_SIZE_LIMIT;
}

/* Reads a call's text and pattern; NULL leaves the call to Lua. */
static const Pattern *read_pattern(lua_State *L, PatternUse use, Slice *text) {
    Slice source;
    if (!string_at(L, 1, text) || !string_at(L, 2, &source)) return NULL;
    return pattern_cache_get(&worker_of(L)->patterns, source, use);
}

static bool read_start(lua_State *L, Slice text, size_t *from) {
    lua_Integer start = lua_isnoneornil(L, 3) ? 1 : lua_isinteger(L, 3) ? lua_tointeger(L, 3) : 0;
    *from = (size_t)start - 1;
    return start >= 1 && *from <= text.size;
}

/* Pushing may run a finalizer that uses the cache, so the pattern is read first. */
static int push_captures(lua_State *L, const Pattern *pattern, Slice text, const Span *match,
                         bool with_ends) {
    Value results[PATTERN_CAPTURE_LIMIT + 2];
    int count = 0;
    if (with_ends) {
        results[count++] = value_integer((int64_t)match->start + 1);
        results[count++] = value_integer((int64_t)match->end);
    } else if (pattern->capture_count == 0) {
        results[count++] = value_string(text.bytes + match->start, match->end - match->start);
    }
    for (size_t i = 1; i <= pattern->capture_count; i++)
        results[count++] = pattern->is_position[i]
                               ? value_integer((int64_t)match[i].start + 1)
                               : value_string(text.bytes + match[i].start, match[i].end - match[i].start);
    if (count >= LUA_MINSTACK) luaL_checkstack(L, count, "too many captures");
    for (int i = 0; i < count; i++) record_push(L, results[i]);
    return count;
}

static int search(lua_State *L, PatternUse use) {
    Slice text;
    size_t from;
    Match match;
    const Pattern *pattern = read_pattern(L, use, &text);
    if (!pattern || !read_start(L, text, &from)) return library_call_original(L);
    if (pattern_search(pattern, text, from, match))
        return push_captures(L, pattern, text, match, use == PATTERN_FIND);
    lua_pushnil(L);
    return 1;
}

static int quick_match(lua_State *L) {
    return search(L, PATTERN_MATCH);
}

static int quick_find(lua_State *L) {
    return lua_toboolean(L, 4) ? library_call_original(L) : search(L, PATTERN_FIND);
}

/* Its upvalues are the text, the pattern, and the end of the latest match or -1. */
static int next_match(lua_State *L) {
    Slice text = stack_slice(L, lua_upvalueindex(1)), source = stack_slice(L, lua_upvalueindex(2));
    lua_Integer end = lua_tointeger(L, lua_upvalueindex(3));
    const Pattern *pattern = pattern_cache_get(&worker_of(L)->patterns, source, PATTERN_GMATCH);
    if (!pattern) raise_no_memory(L);
    PatternScan scan = {.from = end < 0 ? 0 : (size_t)end, .last_end = end};
    Match match;
    if (!pattern_next(pattern, text, &scan, match)) return 0;
    lua_pushinteger(L, scan.last_end);
    lua_copy(L, -1, lua_upvalueindex(3));
    return push_captures(L, pattern, text, match, false);
}

static int quick_gmatch(lua_State *L) {
    Slice text;
    if (lua_gettop(L) != 2 || !read_pattern(L, PATTERN_GMATCH, &text)) return library_call_original(L);
    lua_pushinteger(L, -1);
    lua_pushcclosure(L, next_match, 3);
    return 1;
}

static int quick_tonumber(lua_State *L) {
    Slice text;
    Value number = lua_gettop(L) == 1 && string_at(L, 1, &text) ? number_parse(text) : value_declined();
    if (number.kind == VALUE_DECLINED) return library_call_original(L);
    record_push(L, number);
    return 1;
}

void quick_strings_open(lua_State *L) {
    library_wrap(L, "string", "find", quick_find);
    library_wrap(L, "string", "match", quick_match);
    library_wrap(L, "string", "gmatch", quick_gmatch);
    library_wrap(L, LUA_GNAME, "tonumber", quick_tonumber);
}
