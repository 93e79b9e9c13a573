#include "worker/modules.h"

#include <inttypes.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/random.h"
#include "record/order.h"
#include "worker/entries.h"
#include "worker/inspect.h"
#include "worker/records.h"
#include "worker/slots.h"
#include "worker/stack.h"

#define SETTLED_LIMIT 256 /* a module with more fields holds data, not settings */
#define MODULE_FILE_LIMIT (1024 * MIB)

static const char modules_key = 0, places_key = 0, sealed_key = 0, order_key = 0;

/* Memory that a raised error must not lose. */
typedef struct Workspace {
    TableEntries entries;
    Arena arena;
    Buffer bytes;
} Workspace;

static int workspace_destroy(lua_State *L) {
    Workspace *workspace = lua_touserdata(L, 1);
    table_entries_destroy(&workspace->entries);
    arena_destroy(&workspace->arena);
    buffer_destroy(&workspace->bytes);
    return 0;
}

static Workspace *workspace_push(lua_State *L) {
    luaL_checkstack(L, 32, NULL);
    return userdata_push(L, sizeof(Workspace), 0, "sparkl.Workspace", workspace_destroy);
}

/* Frees the memory at once, and pops the workspace with all above it. */
static void workspace_pop(lua_State *L, int index) {
    lua_settop(L, index);
    lua_pushcfunction(L, workspace_destroy);
    lua_insert(L, index);
    lua_call(L, 1, 0);
}

void modules_push(lua_State *L) {
    registry_push_table(L, &modules_key, NULL);
}

void modules_push_sealed_globals(lua_State *L) {
    registry_push_table(L, &sealed_key, NULL);
}

bool modules_find_place(lua_State *L, int index) {
    int top = lua_gettop(L);
    index = lua_absindex(L, index);
    registry_push_table(L, &places_key, "k");
    bool found = table_get(L, -1, index) == LUA_TTABLE;
    if (found) {
        modules_push(L);
        lua_rawgeti(L, top + 2, PLACE_MODULE);
        lua_rawgeti(L, -1, MODULE_NAME);
        lua_rawget(L, -3);
        found = lua_rawequal(L, -1, -2);
        lua_copy(L, top + 2, top + 1);
    }
    lua_settop(L, top + found);
    return found;
}

void modules_describe_place(lua_State *L, int place) {
    int top = lua_gettop(L);
    lua_pushvalue(L, place);
    do luaL_checkstack(L, 16, NULL);
    while (lua_rawgeti(L, -1, PLACE_PARENT) != LUA_TNIL);
    int root = lua_gettop(L) - 1;
    lua_rawgeti(L, root, PLACE_MODULE);
    lua_rawgeti(L, -1, MODULE_NAME);
    for (int inner = root - 1; inner > top; inner--) {
        lua_rawgeti(L, inner, PLACE_OWNER);
        lua_rawgeti(L, inner, PLACE_KEY);
        lua_rotate(L, -3, -1);
        slot_extend_path(L, lua_gettop(L) - 2, lua_gettop(L) - 1);
        keep_top(L, lua_gettop(L) - 3);
    }
    keep_top(L, top);
}

static void push_copy(lua_State *L, int table) {
    table = lua_absindex(L, table);
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) table_set(L, -3, -2, -1);
}

static void push_copy_of_globals(lua_State *L) {
    lua_pushglobaltable(L);
    push_copy(L, -1);
    lua_remove(L, -2);
}

typedef enum SurveyKind {
    SURVEY_LOADED,  /* it has just loaded */
    SURVEY_EARLIER, /* it loaded before sparkl did, so the script may already have changed it */
    SURVEY_LIBRARY, /* written in C: a Lua function in it is the script's */
    SURVEY_GLOBALS, /* only their C functions get places */
} SurveyKind;

/* A walk over a module, breadth first. The integers are stack indices. */
typedef struct Survey {
    lua_State *L;
    SurveyKind kind;
    Workspace *workspace;
    int module, places, objects, shadows, uses;
    int visited; /* object -> place */
    int foreign; /* the set of the script's own objects; for SURVEY_EARLIER, of the modules' chunk names */
    uint64_t data;
} Survey;

static bool is_the_scripts(const Survey *survey, int value) {
    lua_State *L = survey->L;
    if (survey->kind == SURVEY_LOADED) return table_has(L, survey->foreign, value);
    if (survey->kind == SURVEY_GLOBALS) return !lua_istable(L, value) && !lua_iscfunction(L, value);
    if (!is_lua_function(L, value)) return false;
    if (survey->kind == SURVEY_LIBRARY) return true;
    lua_Debug function;
    lua_pushvalue(L, value);
    lua_getinfo(L, ">S", &function);
    bool of_a_module = lua_getfield(L, survey->foreign, function.source) != LUA_TNIL;
    lua_pop(L, 1);
    return !of_a_module;
}

/* Notes the module that the place is in; false if that is an earlier loading of this one. */
static bool survey_use(const Survey *survey, int place) {
    lua_State *L = survey->L;
    lua_rawgeti(L, place, PLACE_MODULE);
    lua_rawgeti(L, -1, MODULE_NAME);
    lua_rawgeti(L, survey->module, MODULE_NAME);
    if (lua_rawequal(L, -1, -2)) return false;
    lua_pop(L, 2);
    if (!table_has(L, survey->visited, -1)) {
        table_set(L, survey->visited, -1, -1);
        lua_pushvalue(L, -1);
        list_add(L, survey->uses);
    }
    return true;
}

/* Meets the object on top of the stack, in the slot `key` of `owner`; both are 0 for the module's own value.
 * Returns false if it is the script's. */
static bool survey_meet(const Survey *survey, int owner, int key) {
    lua_State *L = survey->L;
    int value = lua_gettop(L);
    if (table_has(L, survey->visited, value)) return true;
    bool is_others = modules_find_place(L, value) && survey_use(survey, value + 1);
    lua_settop(L, value);
    if (is_others) return true;
    if (owner && is_the_scripts(survey, value)) return false;

    lua_createtable(L, PLACE_OWNER, 0);
    lua_pushvalue(L, survey->module);
    lua_rawseti(L, -2, PLACE_MODULE);
    if (owner) {
        table_get(L, survey->visited, owner);
        lua_rawseti(L, -2, PLACE_PARENT);
        lua_pushvalue(L, key);
        lua_rawseti(L, -2, PLACE_KEY);
        lua_pushvalue(L, owner);
        lua_rawseti(L, -2, PLACE_OWNER);
    }
    table_set(L, survey->visited, value, -1);
    if (survey->kind != SURVEY_GLOBALS || !lua_istable(L, value)) table_set(L, survey->places, value, -1);
    lua_pop(L, 1);
    if (lua_istable(L, value)) {
        lua_pushvalue(L, value);
        list_add(L, survey->objects);
    } else if (is_lua_function(L, value)) {
        lua_pushvalue(L, value);
        list_add(L, survey->visited); /* its upvalues are private, and wait for their turn */
    }
    return true;
}

/* Looks at the slot whose key is on top of the stack, and pops that. What the shadow lacks counts as changed.
 */
static void survey_slot(Survey *survey, int object, int shadow) {
    lua_State *L = survey->L;
    int key = lua_gettop(L);
    Value name = value_nil(), scalar;
    slot_get(L, object, key);
    bool is_scalar = record_scalar(L, -1, &scalar);
    if (is_scalar && scalar.kind != VALUE_NIL) {
        record_scalar(L, key, &name);
        survey->data = bits_mix(survey->data + value_hash(name)) + value_hash(scalar) + scalar.kind;
    }
    if (is_scalar ? survey->kind == SURVEY_EARLIER : !survey_meet(survey, object, key)) {
        lua_pushnil(L);
        table_set(L, shadow, key, -1);
    }
    lua_settop(L, key - 1);
}

static void survey_object(Survey *survey, lua_Integer number) {
    lua_State *L = survey->L;
    int object = lua_gettop(L) + 1, shadow = object + 1;
    bool is_table = lua_rawgeti(L, survey->objects, number) == LUA_TTABLE;
    if (is_table)
        push_copy(L, object);
    else
        lua_newtable(L);
    for (int i = 1; !is_table && lua_getupvalue(L, object, i); i++) lua_rawseti(L, shadow, i);

    TableEntries *entries = &survey->workspace->entries;
    table_entries_gather(entries, L, shadow, 0);
    for (size_t i = 0; i < entries->count; i++) {
        record_push(L, entries->entries[i].key);
        survey_slot(survey, object, shadow);
    }
    if (is_table && lua_getmetatable(L, object)) {
        slot_push_metatable_key(L);
        table_set(L, shadow, -1, -2);
        survey_slot(survey, object, shadow);
    }
    lua_settop(L, shadow);
    lua_rawseti(L, survey->shadows, number);
    lua_pop(L, 1);
}

/* Every worker has its own of these, and they belong to no module. */
static void survey_pass_over_the_environment(const Survey *survey) {
    lua_State *L = survey->L;
    int top = lua_gettop(L);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushvalue(L, LUA_REGISTRYINDEX);
    if (survey->kind != SURVEY_GLOBALS) lua_pushglobaltable(L);
    for (int i = lua_gettop(L); i > top; i--)
        if (!lua_isnil(L, i)) table_set(L, survey->visited, i, i);
    lua_settop(L, top);
}

static void set_integer_item(lua_State *L, int module, int item, lua_Integer integer) {
    lua_pushinteger(L, integer);
    lua_rawseti(L, module, item);
}

static int push_module(lua_State *L, int name, int file) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &order_key);
    lua_Integer order = lua_tointeger(L, -1) + 1;
    lua_pushinteger(L, order);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &order_key);

    lua_createtable(L, MODULE_ITEMS, 0);
    int module = lua_gettop(L);
    set_integer_item(L, module, MODULE_ORDER, order);
    lua_pushvalue(L, name);
    lua_rawseti(L, module, MODULE_NAME);
    if (!file) return module;
    lua_pushvalue(L, file);
    lua_rawseti(L, module, MODULE_FILE);
    push_copy_of_globals(L);
    lua_rawseti(L, module, MODULE_AFTER);
    return module;
}

/* Remembers the module whose value is on top of the stack. `file` may be 0. */
static void survey_module(lua_State *L, SurveyKind kind, int name, int file, int foreign) {
    int top = lua_gettop(L);
    Survey survey = {L, kind, workspace_push(L), .foreign = foreign};
    survey.module = push_module(L, name, file);
    survey.objects = push_item_table(L, survey.module, MODULE_OBJECTS);
    survey.shadows = push_item_table(L, survey.module, MODULE_SHADOWS);
    survey.uses = push_item_table(L, survey.module, MODULE_USES);
    registry_push_table(L, &places_key, "k");
    lua_newtable(L);
    survey.visited = lua_gettop(L);
    survey.places = survey.visited - 1;
    survey_pass_over_the_environment(&survey);

    Value scalar;
    lua_pushvalue(L, top);
    if (!record_scalar(L, top, &scalar)) survey_meet(&survey, 0, 0);
    lua_Integer done = 0, functions = 0;
    while (done < (lua_Integer)lua_rawlen(L, survey.objects)) survey_object(&survey, ++done);
    bool is_watched = kind != SURVEY_GLOBALS && strcmp(lua_tostring(L, name), "package") != 0;
    set_integer_item(L, survey.module, MODULE_PUBLIC, is_watched ? done : 0);
    while (lua_rawgeti(L, survey.visited, ++functions) != LUA_TNIL) {
        list_add(L, survey.objects);
        while (done < (lua_Integer)lua_rawlen(L, survey.objects)) survey_object(&survey, ++done);
    }
    set_integer_item(L, survey.module, MODULE_DATA, (lua_Integer)survey.data);
    modules_push(L);
    table_set(L, -1, name, survey.module);
    workspace_pop(L, top + 1);
}

static bool is_sparkls_own(const char *name) {
    return strncmp(name, "sparkl.", strlen("sparkl.")) == 0;
}

static bool is_sealed(lua_State *L) {
    bool sealed = lua_rawgetp(L, LUA_REGISTRYINDEX, &sealed_key) != LUA_TNIL;
    lua_pop(L, 1);
    return sealed;
}

/* Whether a worker can load the module too: it came from a file, or is a C function in package.preload. */
static bool is_loadable(lua_State *L, const char *name, const char *origin) {
    if (!origin || is_sparkls_own(name) || strcmp(name, "sparkl") == 0) return false;
    if (strcmp(origin, ":preload:") != 0) return path_exists(origin);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_getfield(L, -1, name);
    bool is_native = lua_iscfunction(L, -1);
    lua_pop(L, 2);
    return is_native;
}

static void push_set_of_globals(lua_State *L) {
    lua_newtable(L);
    lua_pushglobaltable(L);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        if (lua_type(L, -1) >= LUA_TTABLE) table_set(L, -4, -1, -1);
    lua_pop(L, 1);
}

/* Its upvalue is Lua's own `require`. */
static int require_and_remember(lua_State *L) {
    enum { NAME = 1, BEFORE, VALUE, ORIGIN };
    const char *name = luaL_checkstring(L, NAME);
    lua_settop(L, NAME);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(L, -1, name);
    if (lua_toboolean(L, -1)) return 1;
    lua_settop(L, NAME);

    push_set_of_globals(L);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, NAME);
    lua_call(L, 1, 2);
    const char *origin = lua_type(L, ORIGIN) == LUA_TSTRING ? lua_tostring(L, ORIGIN) : NULL;
    if (is_sealed(L) && is_loadable(L, name, origin)) {
        lua_pushvalue(L, VALUE);
        survey_module(L, SURVEY_LOADED, NAME, strcmp(origin, ":preload:") ? ORIGIN : 0, BEFORE);
    }
    lua_settop(L, ORIGIN);
    return 2;
}

void modules_open(lua_State *L) {
    lua_pushglobaltable(L);
    lua_pushliteral(L, "require");
    if (table_get(L, -2, -1) == LUA_TFUNCTION) {
        lua_pushcclosure(L, require_and_remember, 1);
        table_set(L, -3, -2, -1);
    }
    lua_pop(L, 3);
}

static bool is_standard(const char *name) {
    static const char *const names[] = {"string", "table",     "math",  "utf8",    "os",
                                        "io",     "coroutine", "debug", "package", "sparkl"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0) return true;
    return false;
}

/* Pushes the Lua file that `require` would load for the name, or nil. */
static void push_file_of(lua_State *L, int loaded, const char *name) {
    int top = lua_gettop(L);
    if (lua_getfield(L, loaded, "package") == LUA_TTABLE &&
        lua_getfield(L, -1, "searchpath") == LUA_TFUNCTION) {
        lua_pushstring(L, name);
        lua_getfield(L, top + 1, "path");
        lua_call(L, 2, 1);
    } else {
        lua_pushnil(L);
    }
    keep_top(L, top);
}

/* Surveys the libraries, and notes the other modules: name -> file in `files`, chunk names in `chunks`. */
static void seal_libraries(lua_State *L, int loaded, const TableEntries *names, int files, int chunks) {
    int top = lua_gettop(L);
    for (size_t i = 0; i < names->count; i++, lua_settop(L, top)) {
        if (names->entries[i].key.kind != VALUE_STRING) continue;
        record_push(L, names->entries[i].key);
        const char *name = lua_tostring(L, -1);
        if (is_sparkls_own(name) || strcmp(name, LUA_GNAME) == 0) continue;
        if (is_standard(name))
            lua_pushnil(L);
        else
            push_file_of(L, loaded, name);
        if (lua_isstring(L, -1)) {
            table_set(L, files, top + 1, -1);
            lua_pushfstring(L, "@%s", lua_tostring(L, -1));
            table_set(L, chunks, -1, -1);
        } else {
            table_get(L, loaded, top + 1);
            survey_module(L, SURVEY_LIBRARY, top + 1, 0, 0);
        }
    }
}

void modules_seal(lua_State *L) {
    int top = lua_gettop(L), loaded = top + 2, files = top + 3, chunks = top + 4;
    TableEntries *names = &workspace_push(L)->entries;
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_newtable(L);
    lua_newtable(L);
    table_entries_gather(names, L, loaded, 0);
    seal_libraries(L, loaded, names, files, chunks);

    /* Before the modules, which may hold the same functions. */
    lua_pushliteral(L, LUA_GNAME);
    lua_pushglobaltable(L);
    survey_module(L, SURVEY_GLOBALS, chunks + 1, 0, 0);
    table_entries_gather(names, L, files, 0);
    for (size_t i = 0; i < names->count; i++) {
        lua_settop(L, chunks);
        record_push(L, names->entries[i].key);
        table_get(L, files, chunks + 1);
        table_get(L, loaded, chunks + 1);
        survey_module(L, SURVEY_EARLIER, chunks + 1, chunks + 2, chunks);
    }

    modules_push_sealed_globals(L);
    lua_pushglobaltable(L);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        if (!modules_find_place(L, -1)) continue;
        lua_pop(L, 1);
        table_set(L, -4, -2, -1);
    }
    workspace_pop(L, top + 1);
}

lua_Integer changes_count(lua_State *L, int changes) {
    lua_rawgeti(L, changes, 0);
    lua_Integer count = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return count;
}

void changes_add(lua_State *L, int changes, int object, int key) {
    lua_Integer count = changes_count(L, changes);
    lua_rawseti(L, changes, 3 * count + 3);
    lua_pushvalue(L, object);
    lua_rawseti(L, changes, 3 * count + 1);
    lua_pushvalue(L, key);
    lua_rawseti(L, changes, 3 * count + 2);
    set_integer_item(L, changes, 0, count + 1);
}

void changes_add_slots(lua_State *L, int changes, int object, int keys) {
    int top = lua_gettop(L), key = top + 2;
    TableEntries *entries = &workspace_push(L)->entries;
    table_entries_gather(entries, L, keys, 0);
    for (size_t i = 0; i < entries->count; i++, lua_pop(L, 1)) {
        record_push(L, entries->entries[i].key);
        slot_get(L, object, key);
        changes_add(L, changes, object, key);
    }
    for (lua_pushnil(L); entries->has_others && lua_next(L, keys); lua_pop(L, 1)) {
        Value scalar;
        if (record_scalar(L, key, &scalar)) continue;
        slot_get(L, object, key);
        changes_add(L, changes, object, key);
    }
    workspace_pop(L, top + 1);
}

/* Unlike ==, this tells 1 from 1.0, and finds NaN unchanged. */
static bool is_same(lua_State *L, int a, int b) {
    Value first, second;
    if (lua_type(L, a) != LUA_TNUMBER || !record_scalar(L, a, &first) || !record_scalar(L, b, &second))
        return lua_rawequal(L, a, b);
    return first.kind == second.kind && first.integer == second.integer;
}

typedef struct Comparison {
    int object, shadow, changed; /* stack indices; `changed`, a set of keys, is nil until there is one */
    bool replaced;
} Comparison;

/* Compares the slot whose key and present value are on top of the stack, and pops the value. */
static void compare_slot(lua_State *L, Comparison *comparison) {
    int key = lua_gettop(L) - 1, before = table_get(L, comparison->shadow, key);
    if (!is_same(L, key + 1, key + 2)) {
        comparison->replaced |= before >= LUA_TTABLE;
        if (lua_isnil(L, comparison->changed)) {
            lua_newtable(L);
            lua_replace(L, comparison->changed);
        }
        lua_pushboolean(L, true);
        table_set(L, comparison->changed, key, -1);
    }
    lua_settop(L, key);
}

static void compare_object(lua_State *L, Comparison *comparison) {
    int key = lua_gettop(L) + 1;
    if (lua_isfunction(L, comparison->object)) {
        for (int i = 1; lua_pushinteger(L, i), lua_getupvalue(L, comparison->object, i); i++, lua_pop(L, 1))
            compare_slot(L, comparison);
        return;
    }
    for (lua_pushnil(L); lua_next(L, comparison->object);) compare_slot(L, comparison);
    for (lua_pushnil(L); lua_next(L, comparison->shadow);) {
        slot_get(L, comparison->object, key);
        lua_remove(L, -2);
        if (lua_isnil(L, -1))
            compare_slot(L, comparison);
        else
            lua_pop(L, 1);
    }
    slot_push_metatable_key(L);
    slot_get(L, comparison->object, key);
    compare_slot(L, comparison);
}

bool module_find_changes(lua_State *L, int module, bool private, int changes) {
    int top = lua_gettop(L), objects = top + 1, shadows = top + 2;
    luaL_checkstack(L, 16, NULL);
    lua_rawgeti(L, module, MODULE_OBJECTS);
    lua_rawgeti(L, module, MODULE_SHADOWS);
    lua_rawgeti(L, module, MODULE_PUBLIC);
    lua_Integer public = lua_tointeger(L, -1), last = private ? (lua_Integer)lua_rawlen(L, objects) : public;
    Comparison comparison = {top + 3, top + 4, top + 5, false};
    for (lua_Integer i = private ? public + 1 : 1; i <= last; i++) {
        lua_settop(L, shadows);
        lua_rawgeti(L, objects, i);
        lua_rawgeti(L, shadows, i);
        lua_pushnil(L);
        compare_object(L, &comparison);
        if (!lua_isnil(L, comparison.changed))
            changes_add_slots(L, changes, comparison.object, comparison.changed);
    }
    lua_settop(L, top);
    return comparison.replaced;
}

typedef struct Study {
    lua_State *L;
    int globals, defines, uses;
} Study;

static void study_mention(void *data, Mention mention) {
    const Study *study = data;
    lua_State *L = study->L;
    int top = lua_gettop(L);
    lua_pushlstring(L, mention.name.bytes, mention.name.size);
    if (mention.kind == MENTION_GLOBAL_ASSIGNED) table_set(L, study->defines, -1, -1);
    if (mention.kind == MENTION_MODULE) list_add(L, study->uses);
    if (mention.kind == MENTION_GLOBAL && !table_has(L, study->globals, -1)) {
        table_set(L, study->globals, -1, -1);
        list_add(L, study->globals);
    }
    lua_settop(L, top);
}

/* Leaves a Lua file's code, or any other file's bytes, in the workspace. */
static void study_file(Study *study, const char *file, Workspace *workspace) {
    lua_State *L = study->L;
    Error error;
    int status = luaL_loadfile(L, file);
    if (status == LUA_ERRMEM) lua_error(L);
    if (status != LUA_OK) {
        if (!file_read_whole(file, MODULE_FILE_LIMIT, &workspace->bytes, &error))
            raise_plain(L, "workers cannot load a module: %s", error.message);
        return;
    }
    const Prototype *chunk = prototype_read(L, -1, &workspace->arena);
    if (!chunk) raise_no_memory(L);
    inspect_mentions(L, -1, chunk, study_mention, study);
    inspect_append_code(chunk, &workspace->bytes);
}

/* A module may compute its settings from a global or another module that has changed since. */
static void find_settled(lua_State *L, int module, TableEntries *entries) {
    int settled = push_item_table(L, module, MODULE_SETTLED), seen = settled + 1, object = settled + 4;
    lua_newtable(L);
    lua_rawgeti(L, module, MODULE_OBJECTS);
    lua_rawgeti(L, module, MODULE_SHADOWS);
    for (lua_Integer number = 1; lua_rawgeti(L, seen + 1, number) != LUA_TNIL; number++, lua_pop(L, 1)) {
        bool is_function = lua_isfunction(L, object);
        if (!is_function && number > 1) continue;
        lua_rawgeti(L, seen + 2, number);
        table_entries_gather(entries, L, -1, 0);
        for (size_t i = 0; entries->count <= SETTLED_LIMIT && i < entries->count; i++) {
            TableEntry entry = entries->entries[i];
            lua_settop(L, object + 1);
            const void *variable = is_function ? lua_upvalueid(L, object, (int)entry.key.integer) : NULL;
            if (entry.value.kind == VALUE_NIL || (variable && lua_rawgetp(L, seen, variable))) continue;
            record_push(L, entry.key);
            record_push(L, entry.value);
            changes_add(L, settled, object, lua_gettop(L) - 1);
            lua_rawsetp(L, seen, variable);
        }
        lua_settop(L, object);
    }
}

void module_study(lua_State *L, int module) {
    int top = lua_gettop(L);
    module = lua_absindex(L, module);
    bool is_due = lua_rawgeti(L, module, MODULE_FILE) != LUA_TNIL && !lua_rawgeti(L, module, MODULE_VERSION);
    lua_settop(L, top);
    if (!is_due) return;

    Workspace *workspace = workspace_push(L);
    Study study = {.L = L};
    study.globals = push_item_table(L, module, MODULE_GLOBALS);
    study.defines = push_item_table(L, module, MODULE_DEFINES);
    lua_rawgeti(L, module, MODULE_USES);
    study.uses = lua_gettop(L);
    lua_rawgeti(L, module, MODULE_FILE);
    study_file(&study, lua_tostring(L, -1), workspace);
    if (workspace->bytes.failed) raise_no_memory(L);
    lua_rawgeti(L, module, MODULE_DATA);
    uint64_t version = digest_chain((uint64_t)lua_tointeger(L, -1), buffer_slice(&workspace->bytes));
    find_settled(L, module, &workspace->entries);
    char text[MODULE_VERSION_SIZE + 1];
    snprintf(text, sizeof text, "%016" PRIx64, version);
    lua_pushstring(L, text);
    lua_rawseti(L, module, MODULE_VERSION);
    workspace_pop(L, top + 1);
}
