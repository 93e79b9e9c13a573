#include "worker/feed.h"

#include "worker/stack.h"

typedef struct FeedHandle {
    Feed *feed; /* NULL once the chain has closed */
    Chain *chain;
    bool lends; /* stand-ins */
} FeedHandle;

static int next_input(lua_State *L) {
    const FeedHandle *handle = lua_touserdata(L, lua_upvalueindex(1));
    Feed *feed = handle->feed;
    if (UNLIKELY(!feed)) return luaL_error(L, "a partition's iterator is used after its operation has ended");
    Worker *worker = handle->chain->worker;
    if (handle->lends) worker->activity->lent = (Lent){0};
    if (UNLIKELY(feed->position == feed->batch.count)) {
        if (!feed->ended && !worker->is_doomed)
            worker->is_doomed = !feed_refill(handle->chain, feed, &worker->doom);
        if (worker->is_doomed) raise_plain(L, "the partition could not be read");
        live_steps_activate_in_call(&handle->chain->live, L);
        if (feed->ended) {
            lua_pushnil(L);
            return 1;
        }
        worker->task->metrics.function_records += feed->batch.count;
    }
    const Batch *batch = &feed->batch;
    size_t at = feed->position++;
    if (!handle->lends) return push_record(L, batch, at);
    bool is_pair = batch->keys != NULL;
    push_for_step(L, handle->chain->live.steps, is_pair, is_pair ? batch->keys[at] : value_nil(),
                  batch_value(batch, at));
    return 1 + is_pair;
}

void feed_push_iterator(lua_State *L, Chain *chain, size_t input, int anchors) {
    FeedHandle *handle = lua_newuserdatauv(L, sizeof *handle, 0);
    const Value *fields = chain->live.steps->run->code.fields;
    bool lends = input == 0 && (fields[0].kind != VALUE_NIL || fields[1].kind != VALUE_NIL);
    *handle = (FeedHandle){&chain->feeds[input], chain, lends};
    lua_pushvalue(L, -1);
    lua_rawseti(L, anchors, -1 - (lua_Integer)input);
    chain->feeds[input].handle = &handle->feed;
    lua_pushcclosure(L, next_input, 1);
}
