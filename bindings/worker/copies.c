#include "worker/copies.h"

#include <stdlib.h>

#include "worker/stack.h"
#include "worker/stand_in.h"
#include "worker/tally.h"
#include "worker/unpack.h"
#include "worker/write_targets.h"
#include "worker/writes.h"

/* A userdata. Any number of steps may share one that cannot change. */
typedef struct Copy {
    uint64_t id;
    size_t users;
    int slots[STEP_SLOTS];
    bool can_change;     /* it has a table that is not guarded */
    bool shares_tables;  /* and the functions may get hold of one */
    const char *guarded; /* a byte for each object */
    bool is_suspect;     /* a task that may write has used it since its tables were last compared */
    uint64_t *summaries; /* of each of its objects as it was unpacked; NULL until a task may write */
    int anchor;          /* a registry reference to it, while it has users */
    struct Copy *next, *previous;
} Copy;

enum { COPY_PATCHES = 1, COPY_GRAPH, COPY_SUMMARIES }; /* its user values */

static const char copies_key = 0; /* digest -> list of copies */

void copies_forget(lua_State *L) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &copies_key) != LUA_TNIL) {
        lua_pushnil(L);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &copies_key);
    }
    lua_pop(L, 1);
}

static void release_copy(Copy *copy, Worker *worker) {
    if (!copy || --copy->users) return;
    if (copy->next) copy->next->previous = copy->previous;
    if (copy->previous)
        copy->previous->next = copy->next;
    else
        worker->copies_in_use = copy->next;
    copy->is_suspect |= worker->task_writes;
    for (int slot = 0; slot < STEP_SLOTS; slot++) luaL_unref(worker->L, LUA_REGISTRYINDEX, copy->slots[slot]);
    luaL_unref(worker->L, LUA_REGISTRYINDEX, copy->anchor);
}

static uint64_t summarize_object(lua_State *L, const Copy *copy, int objects, lua_Integer number) {
    return copy->guarded[number - 1] ? 0 : object_summary(L, objects, number);
}

/* Pushes the copy's graph and then its objects, and returns how many they are. */
static size_t push_objects(lua_State *L, int copy) {
    lua_getiuservalue(L, copy, COPY_GRAPH);
    lua_rawgeti(L, -1, UNPACKED_OBJECTS);
    return lua_rawlen(L, -1);
}

static void summarize(lua_State *L, Copy *copy) {
    if (!copy->can_change || copy->summaries) return;
    int top = lua_gettop(L);
    lua_rawgeti(L, LUA_REGISTRYINDEX, copy->anchor);
    size_t count = push_objects(L, top + 1);
    uint64_t *summaries = lua_newuserdatauv(L, count * sizeof *summaries, 0);
    for (size_t i = 0; i < count; i++) summaries[i] = summarize_object(L, copy, top + 3, (lua_Integer)i + 1);
    lua_setiuservalue(L, top + 1, COPY_SUMMARIES);
    copy->summaries = summaries;
    lua_settop(L, top);
}

/* The number of the first object that has changed, or 0. */
static lua_Integer find_change(lua_State *L, int index) {
    const Copy *copy = lua_touserdata(L, index);
    int top = lua_gettop(L);
    size_t count = push_objects(L, index), at = 0;
    while (at < count && copy->summaries[at] == summarize_object(L, copy, top + 2, (lua_Integer)at + 1)) at++;
    lua_settop(L, top);
    return at < count ? (lua_Integer)at + 1 : 0;
}

static bool must_not_write(const LiveStep *step) {
    return step->run->copy && step_is_foreach(step->op) && step->run->code.header.writes;
}

/* Visits the graph of the copy's functions, and those of its patches. */
static void visit_graphs(lua_State *L, const Copy *copy, void (*visit)(lua_State *L, int graph)) {
    int index = lua_gettop(L) + 1, patches = index + 1, graph = index + 2;
    lua_rawgeti(L, LUA_REGISTRYINDEX, copy->anchor);
    lua_getiuservalue(L, index, COPY_PATCHES);
    lua_getiuservalue(L, index, COPY_GRAPH);
    for (lua_Integer next = 1; !lua_isnil(L, graph); lua_rawgeti(L, patches, next++)) {
        visit(L, graph);
        lua_pop(L, 1);
    }
    lua_settop(L, index - 1);
}

void live_step_refuse_writes(lua_State *L, const LiveStep *step) {
    if (!must_not_write(step)) return;
    const Copy *copy = step->run->copy;
    int index = lua_gettop(L) + 1, graph = index + 1;
    lua_rawgeti(L, LUA_REGISTRYINDEX, copy->anchor);
    lua_getiuservalue(L, index, COPY_GRAPH);
    lua_Integer changed = copy->can_change ? find_change(L, index) : 0;
    if (changed) refuse_write(L, graph, changed, "the captured table", "_G");
    visit_graphs(L, copy, broadcasts_refuse_writes);
    lua_rawgeti(L, LUA_REGISTRYINDEX, step->run->write_targets);
    write_targets_refuse(L, lua_gettop(L));
    lua_settop(L, index - 1);
}

/* Watches what else than its captures a foreach may write into. */
static void watch_shared_tables(lua_State *L, StepRun *run) {
    visit_graphs(L, run->copy, broadcasts_watch);
    lua_rawgeti(L, LUA_REGISTRYINDEX, run->copy->anchor);
    lua_getiuservalue(L, -1, COPY_GRAPH);
    write_targets_watch(L, lua_gettop(L), &run->code);
    run->write_targets = luaL_ref(L, LUA_REGISTRYINDEX);
    lua_pop(L, 2);
}

/* Pushes a copy from the list that this task can use, and drops those that it passes over. */
static Copy *push_usable(lua_State *L, int list) {
    for (lua_Integer at = (lua_Integer)lua_rawlen(L, list); at > 0; at--) {
        lua_rawgeti(L, list, at);
        Copy *copy = lua_touserdata(L, -1);
        if (!copy->can_change) return copy;
        bool is_taken = copy->users > 0;
        bool is_changed =
            !is_taken && copy->is_suspect && (!copy->summaries || find_change(L, lua_gettop(L)));
        copy->is_suspect = false;
        if (!is_taken && !is_changed) return copy;
        lua_pop(L, 1);
        lua_pushnil(L);
        lua_rawseti(L, list, at);
    }
    return NULL;
}

/* A zero value is not shared, since the functions get only copies of it. */
static void find_exposed_tables(lua_State *L, Copy *copy, int index) {
    int graph = lua_gettop(L) + 1, objects = graph + 1, zero = graph + 3;
    size_t count = push_objects(L, index);
    lua_rawgeti(L, graph, UNPACKED_ROOTS);
    lua_rawgeti(L, -1, SLOT_ZERO + 1);
    for (size_t i = 1; i <= count && !copy->shares_tables; i++, lua_pop(L, 1)) {
        if (lua_rawgeti(L, objects, (lua_Integer)i) != LUA_TTABLE || copy->guarded[i - 1]) continue;
        copy->can_change = true;
        copy->shares_tables = !lua_rawequal(L, -1, zero);
    }
    lua_settop(L, graph - 1);
}

bool live_step_shares_tables(const LiveStep *step) {
    return step->run->code.header.has_outside_tables || (step->run->copy && step->run->copy->shares_tables);
}

static Copy *push_unpacked(lua_State *L, StepRun *run) {
    Copy *copy = lua_newuserdatauv(L, sizeof *copy, COPY_SUMMARIES);
    *copy = (Copy){.id = ++worker_of(L)->copy_count};
    int index = lua_gettop(L);
    run->displaces = unpack_code(L, &run->code);
    lua_rawgeti(L, -1, UNPACKED_GUARDED);
    copy->guarded = lua_tostring(L, -1);
    lua_pop(L, 1);
    lua_setiuservalue(L, index, COPY_GRAPH);
    lua_setiuservalue(L, index, COPY_PATCHES);
    find_exposed_tables(L, copy, index);
    return copy;
}

static bool apply_patches(lua_State *L, int copy) {
    lua_getiuservalue(L, copy, COPY_PATCHES);
    bool displaced = unpack_apply(L, lua_gettop(L));
    lua_pop(L, 1);
    return displaced;
}

static Copy *push_copy(lua_State *L, StepRun *run) {
    int top = lua_gettop(L), copies = top + 1, digest = top + 2, list = top + 3;
    registry_push_table(L, &copies_key, NULL);
    lua_pushinteger(L, (lua_Integer)run->code.header.digest);
    if (table_get(L, copies, digest) == LUA_TNIL) {
        lua_createtable(L, 1, 0);
        lua_replace(L, list);
        table_set(L, copies, digest, list);
    }
    Copy *copy = push_usable(L, list);
    if (copy) {
        run->displaces = apply_patches(L, list + 1);
    } else {
        copy = push_unpacked(L, run);
        lua_pushvalue(L, -1);
        list_add(L, list);
    }
    keep_top(L, top);
    return copy;
}

/* Makes the step a user of the copy on top of the stack, and pops that. */
static void take_copy(lua_State *L, StepRun *run, Copy *copy) {
    Worker *worker = worker_of(L);
    int index = lua_gettop(L);
    if (copy->users == 0) {
        lua_pushvalue(L, index);
        copy->anchor = luaL_ref(L, LUA_REGISTRYINDEX);
        for (int slot = 0; slot < STEP_SLOTS; slot++) copy->slots[slot] = LUA_NOREF;
        copy->previous = NULL;
        copy->next = worker->copies_in_use;
        if (copy->next) copy->next->previous = copy;
        worker->copies_in_use = copy;
    }
    run->copy = copy;
    if (copy->users++ == 0) {
        lua_getiuservalue(L, index, COPY_GRAPH);
        lua_rawgeti(L, -1, UNPACKED_ROOTS);
        for (int slot = 0; slot < STEP_SLOTS; slot++)
            if (lua_rawgeti(L, index + 2, slot + 1) != LUA_TNIL)
                copy->slots[slot] = luaL_ref(L, LUA_REGISTRYINDEX);
    }
    lua_settop(L, index - 1);
}

/* Tables are summarized before the first step that may write can run. */
static void watch_for_writes(lua_State *L, Copy *copy, bool writes) {
    Worker *worker = worker_of(L);
    if (writes && !worker->task_writes) {
        worker->task_writes = true;
        for (Copy *used = worker->copies_in_use; used; used = used->next) summarize(L, used);
    }
    if (worker->task_writes) summarize(L, copy);
}

static void set_search_paths(lua_State *L, const Code *code) {
    int top = lua_gettop(L);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, "package") == LUA_TTABLE) {
        lua_pushstring(L, code->path);
        lua_setfield(L, -2, "path");
        lua_pushstring(L, code->cpath);
        lua_setfield(L, -2, "cpath");
    }
    lua_settop(L, top);
}

static void load_functions(lua_State *L, LiveStep *step) {
    StepRun *run = step->run;
    if (*run->code.path || *run->code.cpath) set_search_paths(L, &run->code);
    Copy *copy = push_copy(L, run);
    take_copy(L, run, copy);
    watch_for_writes(L, copy, run->code.header.writes);
    if (must_not_write(step)) watch_shared_tables(L, run);
    unpack_watch_modules(L, &run->code);
    memcpy(step->slots, copy->slots, sizeof step->slots);
    step->copy = copy->id;
}

typedef struct Loading {
    Activity activity;
    LiveSteps *loaded;
    const Step *steps;
    size_t count;
} Loading;

static void describe_step(LiveStep *step, const Step *from, uint64_t seed) {
    const Code *code = &step->run->code;
    step->run->code = code_read(from->code);
    step->run->write_targets = LUA_NOREF;
    step->op = code->header.op;
    step->pairs_in = code->header.pairs_in;
    step->pairs_out = code->header.pairs_out;
    step->label = code->label;
    step->site = code->site;
    step->functions = code->header.functions;
    for (int slot = 0; slot < STEP_SLOTS; slot++) step->slots[slot] = LUA_NOREF;
    step->operation = from->operation;
    step->partition = from->partition;
    step->random = random_seeded(seed, from->operation, from->partition);
}

/* Compiled code draws without a call, so this looks at what the step has left of its sequence. */
static void witness_draws(const LiveStep *step, Task *task) {
    Random first = random_seeded(task->settings->seed, step->operation, step->partition);
    if (memcmp(&first, &step->random, sizeof first) == 0) return;
    Witness witness = {.notes = &task->notes, .operation = step->operation};
    witness_note(&witness, (Read){READ_CIRCUMSTANCE, CIRCUMSTANCE_IDS, 0});
}

static void release_step(LiveStep *step, Worker *worker) {
    if (worker->task) witness_draws(step, worker->task);
    tallies_free(step, worker);
    luaL_unref(worker->L, LUA_REGISTRYINDEX, step->run->write_targets);
    stand_ins_free(step, worker);
    release_copy(step->run->copy, worker);
}

static int load_steps(lua_State *L) {
    Loading *loading = lua_touserdata(L, 1);
    LiveSteps *loaded = loading->loaded;
    Worker *worker = worker_of(L);
    StepRun *runs = (StepRun *)(loaded->steps + loading->count);
    luaL_checkstack(L, 32, NULL);
    while (loaded->count < loading->count) {
        LiveStep *step = worker->step = &loaded->steps[loaded->count];
        step->run = &runs[loaded->count];
        describe_step(step, &loading->steps[loaded->count++],
                      worker->task ? worker->task->settings->seed : 0);
        Random first = step->random;
        if (step->run->code.header.has_function) load_functions(L, step);
        step->random = first; /* a module may have drawn from it while loading */
        if (!step->run->displaces || loaded->count == 1) continue;
        release_step(step, worker);
        loaded->count--;
        return 0;
    }
    loaded->patch_epoch = worker->patch_epoch;
    return 0;
}

bool live_steps_open(LiveSteps *loaded, Worker *worker, const Step *steps, size_t count, Error *error) {
    *loaded = (LiveSteps){.steps = memory_new(count, sizeof(LiveStep) + sizeof(StepRun), error)};
    Loading loading = {{0}, loaded, steps, count};
    if (loaded->steps && worker_call(worker, load_steps, &loading.activity, error)) return true;
    live_steps_close(loaded, worker);
    return false;
}

void live_steps_activate_in_call(LiveSteps *loaded, lua_State *L) {
    if (LIKELY(loaded->patch_epoch == worker_of(L)->patch_epoch)) return;
    for (size_t i = 0; i < loaded->count; i++) {
        const Copy *copy = loaded->steps[i].run->copy;
        if (!copy) continue;
        lua_rawgeti(L, LUA_REGISTRYINDEX, copy->anchor);
        apply_patches(L, lua_gettop(L));
        lua_pop(L, 1);
    }
    loaded->patch_epoch = worker_of(L)->patch_epoch;
}

static int activate(lua_State *L) {
    live_steps_activate_in_call(((Loading *)lua_touserdata(L, 1))->loaded, L);
    return 0;
}

bool live_steps_activate(LiveSteps *loaded, Worker *worker, Error *error) {
    if (LIKELY(loaded->patch_epoch == worker->patch_epoch)) return true;
    return worker_call(worker, activate, &(&(Loading){.loaded = loaded})->activity, error);
}

void live_steps_shorten(LiveSteps *loaded, Worker *worker, size_t count) {
    while (loaded->count > count) release_step(&loaded->steps[--loaded->count], worker);
}

void live_steps_close(LiveSteps *loaded, Worker *worker) {
    for (size_t i = 0; i < loaded->count; i++) release_step(&loaded->steps[i], worker);
    free(loaded->steps);
    *loaded = (LiveSteps){0};
}
