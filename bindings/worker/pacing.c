#include "worker/pacing.h"

#include <math.h>

#include "base/clock.h"
#include "worker/stack.h"

/* The collector cannot see the caches and shuffles behind a small userdata. Whatever they hold took time to
 * make, so it is run by the clock: about this long passes for each KiB that it has to visit, which keeps its
 * share of the time to a few percent. */
#define COLLECTION_SECONDS_PER_KIB 40e-6

/* A step of a negative size is credit. Stopping the collector would do too, but a restart forgets the credit
 * that it had, and begins a cycle at once. */
#define ENDLESS_KIB (1 << 30)
#define NOT_HELD (-1)

typedef struct Pace {
    double collected_at;
    int lent_kib; /* since then */
} Pace;

static const char pace_key = 0;

static Pace *pace_of(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &pace_key);
    Pace *pace = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return pace;
}

/* The finalizer of an object that nothing refers to. It revives the object, which thus grows old, so that a
 * minor collection does not count. */
static int note_cycle(lua_State *L) {
    *pace_of(L) = (Pace){.collected_at = clock_seconds()};
    if (lua_getmetatable(L, 1)) lua_setmetatable(L, 1);
    return 0;
}

void pacing_open(lua_State *L) {
    *(Pace *)lua_newuserdatauv(L, sizeof(Pace), 0) = (Pace){.collected_at = clock_seconds()};
    lua_rawsetp(L, LUA_REGISTRYINDEX, &pace_key);
    userdata_push(L, 0, 0, "sparkl.CycleWatch", note_cycle);
    lua_pop(L, 1);
}

static bool is_running(lua_State *L) {
    return lua_gc(L, LUA_GCISRUNNING) == 1;
}

void pacing_collect_if_due(lua_State *L) {
    double due = pace_of(L)->collected_at + lua_gc(L, LUA_GCCOUNT) * COLLECTION_SECONDS_PER_KIB;
    if (clock_seconds() >= due && is_running(L)) lua_gc(L, LUA_GCCOLLECT);
}

int pacing_hold(lua_State *L) {
    if (!is_running(L)) return NOT_HELD;
    lua_gc(L, LUA_GCSTEP, -ENDLESS_KIB);
    return lua_gc(L, LUA_GCCOUNT);
}

void pacing_release(lua_State *L, int held) {
    if (held == NOT_HELD) return;
    int pause = lua_gc(L, LUA_GCSETPAUSE, 0); /* a percentage, which can be read only by setting it */
    lua_gc(L, LUA_GCSETPAUSE, pause);
    Pace *pace = pace_of(L);
    double made = fmax(lua_gc(L, LUA_GCCOUNT) - held, 0);
    int lent = (int)fmin(made * pause / 100, ENDLESS_KIB - 1 - pace->lent_kib);
    pace->lent_kib += lent;
    lua_gc(L, LUA_GCSTEP, ENDLESS_KIB - lent);
}

void pacing_settle(lua_State *L) {
    Pace *pace = pace_of(L);
    int lent = pace->lent_kib;
    if (!lent || !is_running(L)) return;
    pace->lent_kib = 0;
    lua_gc(L, LUA_GCSTEP, lent);
}
