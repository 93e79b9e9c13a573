#include "api/files.h"

#include <stdio.h>

#include "api/api.h"
#include "io/csv.h"
#include "io/paths.h"
#include "scheduler/save.h"

static bool encode_listing(Value paths, Buffer *encoded, Error *error) {
    FileList list = {0};
    bool ok = file_list_add(&list, paths, false, error);
    size_t begun = list_begin(encoded);
    for (size_t i = 0; i < list.count; i++) {
        const ListedFile *file = &list.files[i];
        TABLE_APPEND(encoded, {value_text("path"), value_text(file->path)},
                     {value_text("size"), value_integer((int64_t)file->size)},
                     {value_text("modified"), value_integer(file->modified / 1000000000)});
    }
    list_end(encoded, begun, list.count);
    file_list_destroy(&list);
    return ok && buffer_check(encoded, error);
}

static int core_list_files(lua_State *L) {
    Value paths = api_check_value(L, 1);
    Buffer *encoded = api_push_buffer(L);
    Error error;
    if (!encode_listing(paths, encoded, &error)) return api_raise(L, &error);
    api_push_value(L, value_in(buffer_slice(encoded)));
    return 1;
}

/* It only orders what is shown, so a file that can no longer be read is no error. */
static int core_column_places(lua_State *L) {
    const Rdd *rdd = api_check_rdd(L, 1);
    if (!rdd->split_index || !value_is_text(table_field(rdd_params(rdd), "format"), "csv")) return 0;
    Buffer *places = api_push_buffer(L);
    Error error;
    if (!csv_column_places(rdd_params(rdd), table_field(rdd->split_index[0], "split"), places, &error) ||
        !places->size)
        return 0;
    api_push_value(L, value_in(buffer_slice(places)));
    return 1;
}

static bool run_job(void *L, const Job *job, Error *error) {
    return api_run(L, 1, job, error);
}

enum { REVIEWER = 4 }; /* an argument of core.save */

/* Its arguments are the reviewer, and a pointer to the two lists. */
static int call_reviewer(lua_State *L) {
    const Value *lists = lua_touserdata(L, 2);
    lua_settop(L, 1);
    api_push_value(L, lists[0]);
    api_push_value(L, lists[1]);
    lua_call(L, 2, 1);
    return 1;
}

static bool review_columns(void *L, Value absent, Value fields, Error *error) {
    Value lists[] = {absent, fields};
    lua_pushcfunction(L, call_reviewer);
    lua_pushvalue(L, REVIEWER);
    lua_pushlightuserdata(L, lists);
    int status = lua_pcall(L, 2, 1, 0);
    bool ok = status == LUA_OK && lua_isnil(L, -1);
    if (!ok)
        error_set(error, status == LUA_ERRMEM ? ERROR_MEMORY : ERROR_USAGE, "%s",
                  lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error");
    lua_pop(L, 1);
    return ok;
}

static int core_save(lua_State *L) {
    Call call;
    api_current_call(L, &call);
    Save save = {.name = call.operation,
                 .site = call.site,
                 .run = run_job,
                 .data = L,
                 .review_columns = review_columns};
    luaL_checktype(L, REVIEWER, LUA_TFUNCTION);
    save.rdd = api_check_rdd(L, 1);
    save.path = luaL_checkstring(L, 2);
    save.options = api_check_value(L, 3);
    if (strcmp(save.path, STANDARD_STREAM) == 0)
        (void)fflush(stdout); /* what the script printed comes first */
    Error error;
    return save_rdd(&save, &error) ? 0 : api_raise(L, &error);
}

const luaL_Reg file_functions[] = {
    {"listFiles", core_list_files}, {"columnPlaces", core_column_places}, {"save", core_save}, {NULL, NULL}};
