#include "io/relay.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#define READ_STEP (256 * KIB)

/* An open file on its way through the pieces, or else one piece that was passed before its task came. */
typedef struct Leg {
    struct Leg *next;
    Buffer key;     /* the file, and how it is read */
    uint64_t start; /* of the piece that `window` begins, before it was moved to a record */
    Window window;
    Source source;
    bool is_piece, busy;
} Leg;

typedef struct PipeCopy {
    uint64_t inode;
    Buffer path;
} PipeCopy;

struct InputCache {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Leg *legs; /* newest first */
    PipeCopy *copies;
    size_t copy_count, copy_capacity;
};

typedef struct Runner {
    FileReader *reader;
    InputCache *cache;
    Leg *leg;
} Runner;

static void leg_delete(Leg *leg) {
    source_close(&leg->source);
    buffer_destroy(&leg->window.bytes);
    buffer_destroy(&leg->key);
    free(leg);
}

static Leg *leg_new(Slice key, Error *error) {
    Leg *leg = memory_new(1, sizeof *leg, error);
    if (!leg) return NULL;
    buffer_append(&leg->key, key.bytes, key.size);
    if (buffer_check(&leg->key, error)) return leg;
    leg_delete(leg);
    return NULL;
}

InputCache *input_cache_new(Error *error) {
    InputCache *cache = memory_new(1, sizeof *cache, error);
    if (!cache) return NULL;
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->changed, NULL);
    return cache;
}

void input_cache_delete(InputCache *cache) {
    if (!cache) return;
    for (Leg *leg; (leg = cache->legs);) {
        cache->legs = leg->next;
        leg_delete(leg);
    }
    pthread_cond_destroy(&cache->changed);
    pthread_mutex_destroy(&cache->lock);
    for (size_t i = 0; i < cache->copy_count; i++) buffer_destroy(&cache->copies[i].path);
    free(cache->copies);
    free(cache);
}

Buffer *input_cache_pipe_copy(InputCache *cache, uint64_t inode, Error *error) {
    for (size_t i = 0; i < cache->copy_count; i++)
        if (cache->copies[i].inode == inode) return &cache->copies[i].path;
    if (!array_grow(&cache->copies, &cache->copy_capacity, cache->copy_count, sizeof *cache->copies, error))
        return NULL;
    cache->copies[cache->copy_count] = (PipeCopy){.inode = inode};
    return &cache->copies[cache->copy_count++].path;
}

/* The next three need the lock. */

static void unlink_leg(InputCache *cache, const Leg *leg) {
    Leg **link = &cache->legs;
    while (*link != leg) link = &(*link)->next;
    *link = leg->next;
}

/* Keeps the newest `limit` of its sort: older ones are what jobs that stopped early left behind. */
static void link_leg(InputCache *cache, Leg *leg, size_t limit) {
    leg->next = cache->legs;
    cache->legs = leg;
    size_t kept = 0;
    for (Leg **link = &leg->next; *link;) {
        Leg *old = *link;
        if (old->is_piece == leg->is_piece && ++kept >= limit && !old->busy) {
            *link = old->next;
            leg_delete(old);
        } else {
            link = &old->next;
        }
    }
}

/* The piece itself, or else the open file that is nearest before it. */
static Leg *find_leg(const InputCache *cache, Slice key, uint64_t start) {
    Leg *best = NULL;
    for (Leg *leg = cache->legs; leg; leg = leg->next) {
        if (leg->start > start || !slice_equal(buffer_slice(&leg->key), key)) continue;
        if (leg->is_piece && leg->start == start) return leg;
        if (!leg->is_piece && (!best || leg->start > best->start)) best = leg;
    }
    return best;
}

static size_t worker_count(const Runner *runner) {
    return runner->reader->stream.task->settings->workers;
}

static bool claim_leg(Runner *runner, Slice key, Error *error) {
    assert(key.bytes);
    InputCache *cache = runner->cache;
    Leg *leg;
    pthread_mutex_lock(&cache->lock);
    while ((leg = find_leg(cache, key, runner->reader->segment.start)) && leg->busy)
        pthread_cond_wait(&cache->changed, &cache->lock);
    if (!leg && (leg = leg_new(key, error))) link_leg(cache, leg, 2 * worker_count(runner));
    if (leg) leg->busy = true;
    pthread_mutex_unlock(&cache->lock);
    runner->leg = leg;
    return leg != NULL;
}

/* A leg that is not `kept` is the caller's to delete. */
static void release_leg(const Runner *runner, bool kept) {
    pthread_mutex_lock(&runner->cache->lock);
    runner->leg->busy = false;
    if (kept)
        runner->leg->start += runner->reader->segment.piece_size;
    else
        unlink_leg(runner->cache, runner->leg);
    pthread_cond_broadcast(&runner->cache->changed);
    pthread_mutex_unlock(&runner->cache->lock);
}

static bool fetch_from_leg(void *data, uint64_t from, uint64_t to, Slice *bytes, Error *error) {
    const Runner *runner = data;
    Window *window = &runner->leg->window;
    size_t wanted = to - window->offset;
    if (!window->last && wanted > window->bytes.size &&
        !buffer_reserve(&window->bytes, wanted - window->bytes.size + KIB))
        return error_no_memory(error);
    while (!window->last && window->bytes.size < wanted) {
        size_t step = size_min(wanted - window->bytes.size, READ_STEP);
        if (!task_check_cancelled(runner->reader->stream.task, error) ||
            !source_read(&runner->leg->source, &window->bytes, step, &window->last, error))
            return false;
    }
    size_t end = size_min(wanted, window->bytes.size), start = size_min(from - window->offset, end);
    *bytes = (Slice){window->bytes.bytes + start, end - start};
    return true;
}

static bool open_leg(Runner *runner, uint64_t first_record, Error *error) {
    const FileReader *reader = runner->reader;
    Leg *leg = runner->leg;
    Slice header = {0};
    if (!source_open(&leg->source, &reader->segment.file, reader->source_options, error)) return false;
    leg->window = (Window){.offset = leg->source.offset, .ends_file = true};
    if (!fetch_from_leg(runner, leg->window.offset, first_record + 1, &header, error)) return false;
    leg->window.position = size_min(first_record - leg->window.offset, header.size);
    return true;
}

/* Moves the leg's next piece to `piece`, whose memory the leg takes in exchange. */
static bool cut_piece(Runner *runner, Window *piece, Error *error) {
    Window *window = &runner->leg->window;
    Cut cut = {window->offset + window->position, runner->leg->start + runner->reader->segment.piece_size,
               SEGMENT_REST, fetch_from_leg, runner};
    uint64_t end, content_end = window->offset + window->bytes.size;
    if (window->last && cut.wanted >= content_end)
        end = content_end;
    else if (!file_reader_find_start(runner->reader, cut, &end, error))
        return false;
    /* The content's size was a guess, so the search may have started beyond its end. */
    end = size_min(end, window->offset + window->bytes.size);
    size_t size = end - window->offset;
    Window rest = {
        .bytes = buffer_take(&piece->bytes), .offset = end, .last = window->last, .ends_file = true};
    buffer_clear(&rest.bytes);
    if (size < window->bytes.size)
        buffer_append(&rest.bytes, window->bytes.bytes + size, window->bytes.size - size);
    *piece = *window;
    piece->bytes.size = size;
    piece->last = true;
    piece->ends_file = rest.last && rest.bytes.size == 0;
    *window = rest;
    return buffer_check(&window->bytes, error);
}

/* Passes a piece, and keeps it if its task is likely to be starting on another worker. */
static bool pass_piece(Runner *runner, Error *error) {
    const Segment *segment = &runner->reader->segment;
    Leg *leg = runner->leg, *piece = leg_new(buffer_slice(&leg->key), error);
    if (!piece) return false;
    piece->is_piece = true;
    piece->start = leg->start;
    bool ok = cut_piece(runner, &piece->window, error);
    bool kept = ok && (segment->start - piece->start) / segment->piece_size < worker_count(runner);
    pthread_mutex_lock(&runner->cache->lock);
    if (kept) link_leg(runner->cache, piece, worker_count(runner));
    leg->start += segment->piece_size;
    pthread_cond_broadcast(&runner->cache->changed);
    pthread_mutex_unlock(&runner->cache->lock);
    if (!kept) leg_delete(piece);
    return ok;
}

static bool run_leg(Runner *runner, uint64_t first_record, Source *rest, Error *error) {
    FileReader *reader = runner->reader;
    Leg *leg = runner->leg;
    bool ok = leg->is_piece || leg->source.file.path || open_leg(runner, first_record, error);
    while (ok && leg->start < reader->segment.start) ok = pass_piece(runner, error);
    bool goes_on = ok && !leg->is_piece && reader->segment.end != SEGMENT_REST;
    if (goes_on) ok = cut_piece(runner, &reader->window, error);
    release_leg(runner, ok && goes_on);
    if (ok && goes_on) return true;
    if (ok) {
        buffer_destroy(&reader->window.bytes);
        reader->window = leg->window;
        *rest = leg->source;
        leg->window = (Window){0};
        leg->source = (Source){0};
    }
    leg_delete(leg);
    return ok;
}

bool relay_take(FileReader *reader, uint64_t first_record, Source *rest, Error *error) {
    const Segment *segment = &reader->segment;
    Runner runner = {.reader = reader, .cache = reader->stream.task->inputs->input_cache};
    assert(runner.cache && segment->start % segment->piece_size == 0);
    Buffer key = {0};
    buffer_append(
        &key,
        (uint64_t[]){segment->file.size, segment->file.inode, segment->file.version, segment->piece_size},
        4 * sizeof(uint64_t));
    value_append(&key, reader->options);
    buffer_append_text(&key, segment->file.path);
    bool ok = buffer_check(&key, error) && claim_leg(&runner, buffer_slice(&key), error);
    buffer_destroy(&key);
    return ok && run_leg(&runner, first_record, rest, error);
}
