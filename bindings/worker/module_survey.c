#include "worker/module_survey.h"

#include "base/random.h"
#include "record/order.h"
#include "worker/modules.h"
#include "worker/records.h"
#include "worker/slots.h"
#include "worker/stack.h"
#include "worker/workspace.h"

static const char order_key = 0;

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

void survey_module(lua_State *L, SurveyKind kind, int name, int file, int foreign) {
    int top = lua_gettop(L);
    Survey survey = {L, kind, workspace_push(L), .foreign = foreign};
    survey.module = push_module(L, name, file);
    survey.objects = push_item_table(L, survey.module, MODULE_OBJECTS);
    survey.shadows = push_item_table(L, survey.module, MODULE_SHADOWS);
    survey.uses = push_item_table(L, survey.module, MODULE_USES);
    modules_push_places(L);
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
