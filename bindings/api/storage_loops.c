/* What sc:iterate needs to tell whether stored rounds still hold, and to go on from them. */
#include "api/core.h"
#include "api/storage.h"
#include "rdd/history.h"
#include "storage/shelf.h"
#include "task/witness.h"
#include "worker/accumulator.h"
#include "worker/fingerprint.h"

static Engine *check_engine(lua_State *L, int index) {
    return driver_engine(api_check_driver(L, index));
}

static int push_encoded(lua_State *L, const Buffer *encoded) {
    Error error;
    if (!buffer_check(encoded, &error)) return api_raise(L, &error);
    api_push_value(L, value_in(buffer_slice(encoded)));
    return 1;
}

/* The items of an encoded list, one after another. */
static Slice check_items(lua_State *L, int index) {
    Value list = api_check_value(L, index);
    luaL_argcheck(L, list.kind == VALUE_LIST, index, "not a list");
    return (Slice){table_cursor(list).item, list.size - sizeof(uint32_t)};
}

static int core_history(lua_State *L) {
    Rdd *rdd = rdd_check_laid_out(L, 1);
    Buffer *map = api_push_buffer(L);
    History history = {0};
    Error error;
    bool ok = history_of(rdd, &history, &error);
    if (ok) history_append(&history, NULL, 0, map);
    history_destroy(&history);
    return ok ? push_encoded(L, map) : api_raise(L, &error);
}

static int core_fingerprint(lua_State *L) {
    luaL_checktype(L, 2, LUA_TFUNCTION);
    fingerprint_push(L, 1, 2, lua_toboolean(L, 3));
    return 1;
}

static int core_changed_read(lua_State *L) {
    Slice reads = check_items(L, 1);
    Buffer *why = api_push_buffer(L);
    lua_pushstring(L, reads_have_changed(reads, why) ? buffer_text(why) : NULL);
    return 1;
}

/* (sc, f): calls f, and returns the notes of its jobs and of its own reads. A watch around this one sees them
 * too. */
static int core_watch(lua_State *L) {
    Driver *driver = api_check_driver(L, 1);
    Buffer *notes = api_push_buffer(L);
    size_t begun = list_begin(notes), first = notes->size;
    lua_pushvalue(L, 2);
    Witness witness = {.notes = notes};
    Witness *outer_witness = state_watch(L, &witness);
    Buffer *outer = engine_record_notes(driver_engine(driver), notes);
    int status = lua_pcall(L, 0, 0, 0);
    state_watch(L, outer_witness);
    if (driver_engine(driver)) engine_record_notes(driver_engine(driver), outer);
    Slice recorded = notes->failed ? (Slice){0} : (Slice){notes->bytes + first, notes->size - first};
    if (outer) buffer_append(outer, recorded.bytes, recorded.size);
    if (status != LUA_OK) return lua_error(L);
    list_end(notes, begun, values_count(recorded));
    return push_encoded(L, notes);
}

static int core_replay(lua_State *L) {
    Driver *driver = api_check_driver(L, 1);
    Slice notes = check_items(L, 2);
    lua_State *running = driver->running;
    driver->running = L;
    engine_replay_notes(driver_engine(driver), notes);
    driver->running = running;
    return 0;
}

static int core_last_id(lua_State *L) {
    RddHome *home = engine_home(check_engine(L, 1));
    lua_Integer least = luaL_optinteger(L, 2, 0);
    if (least > home->rdd_count && least < INT32_MAX) home->rdd_count = (uint32_t)least;
    lua_pushinteger(L, home->rdd_count);
    return 1;
}

static int core_take_accumulator_ids(lua_State *L) {
    lua_pushinteger(L, accumulators_take_ids(L, luaL_checkinteger(L, 1)));
    return 1;
}

static int core_withdraw(lua_State *L) {
    accumulator_withdraw(L, luaL_checkinteger(L, 1), luaL_checkinteger(L, 2));
    return 1;
}

static bool publish_durably(const char *shelf, const File *generation, Value origin, Error *error) {
    TableCursor keeps = table_cursor(table_field(origin, "keeps"));
    for (Value name; table_next_item(&keeps, &name);)
        if (!shelf_sync_generation(shelf, value_slice(name), error)) return false;
    return shelf_publish(generation, error);
}

/* A generation with no parts, whose manifest holds the record. */
static int core_publish(lua_State *L) {
    const char *shelf = luaL_checkstring(L, 1);
    bool is_draft = lua_toboolean(L, 3) && shelf_has_current(shelf);
    Manifest manifest = {.origin = api_check_value(L, 2)};
    File generation = {0};
    Error error;
    bool ok = shelf_claim(shelf, &(Claim){0}, &generation, &error) &&
              manifest_write(&manifest, generation.path, !is_draft, &error) &&
              (is_draft ? shelf_publish_draft(&generation, &error)
                        : publish_durably(shelf, &generation, manifest.origin, &error));
    shelf_release(&generation);
    return ok ? 0 : api_raise(L, &error);
}

static int core_drop_draft(lua_State *L) {
    lua_pushboolean(L, shelf_drop_draft(luaL_checkstring(L, 1)));
    return 1;
}

static int core_tell(lua_State *L) {
    engine_tell(check_engine(L, 1), "%s", luaL_checkstring(L, 2));
    return 0;
}

const luaL_Reg loop_functions[] = {
    {"history", core_history},
    {"fingerprint", core_fingerprint},
    {"changedRead", core_changed_read},
    {"watch", core_watch},
    {"replay", core_replay},
    {"lastId", core_last_id},
    {"takeAccumulatorIds", core_take_accumulator_ids},
    {"withdraw", core_withdraw},
    {"publish", core_publish},
    {"dropDraft", core_drop_draft},
    {"tell", core_tell},
    {NULL, NULL},
};
