/* Opening and closing an engine, and talking to its listeners. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/machine.h"
#include "io/relay.h"
#include "rdd/checkpoint.h"
#include "scheduler/engine_state.h"

#define PROGRESS_SECONDS 0.1

static bool copy_optional(const char **copy, const char *text, Error *error) {
    *copy = text ? memory_copy_text(text, error) : NULL;
    return *copy || !text;
}

static bool adopt_settings(Settings *settings, const Settings *given, Error *error) {
    if (given->workers > WORKER_LIMIT)
        return error_set(error, ERROR_USAGE, "there can be at most %d workers", WORKER_LIMIT);
    *settings = *given;
    settings->checkpoint_dir = NULL;
    if (!settings->workers) settings->workers = (uint32_t)size_min(machine_cores(), WORKER_LIMIT);
    if (!settings->parallelism) settings->parallelism = settings->workers;
    if (!settings->max_failures) settings->max_failures = 1;
    if (!settings->memory) settings->memory = machine_memory() / 5 * 3;
    if (!settings->buffer_size) settings->buffer_size = 64 * KIB;
    if (!settings->partition_bytes) settings->partition_bytes = 16 * MIB;
    return copy_optional(&settings->scratch_dir, given->scratch_dir, error) &&
           copy_optional(&settings->checkpoint_dir, given->checkpoint_dir, error);
}

static bool open_parts(Engine *engine, Error *error) {
    engine->storage.limit = settings_storage_memory(&engine->settings);
    engine->home.settings = &engine->settings;
    engine->home.host = &engine->host;
    engine->home.scratch = scratch_new(engine->settings.scratch_dir, error);
    engine->home.store = block_store_new(&engine->storage, error);
    engine->home.input_cache = input_cache_new(error);
    engine->home.busy = &engine->running;
    engine->home.cancelled = &engine->cancelled;
    if (!engine->home.scratch || !engine->home.store || !engine->home.input_cache) return false;
    TaskWorld world = {&engine->settings, &engine->host,      engine->home.scratch,
                       &engine->storage,  &engine->cancelled, NULL};
    engine->executor = local_executor_new(world, error);
    return engine->executor != NULL;
}

Engine *engine_new(const Settings *settings, OperatorHost host, Error *error) {
    Engine *engine = memory_new(1, sizeof *engine, error);
    if (!engine) return NULL;
    engine->host = host;
    if (adopt_settings(&engine->settings, settings, error) && open_parts(engine, error)) return engine;
    engine_delete(engine);
    return NULL;
}

void engine_delete(Engine *engine) {
    if (!engine) return;
    if (engine->executor) engine->executor->ops->close(engine->executor);
    report_destroy(&engine->report);
    input_cache_delete(engine->home.input_cache);
    checkpoint_places_delete(&engine->home);
    block_store_delete(engine->home.store);
    scratch_delete(engine->home.scratch);
    free((char *)engine->settings.scratch_dir);
    free((char *)engine->settings.checkpoint_dir);
    free(engine->listeners);
    free(engine);
}

void engine_use_executor(Engine *engine, Executor *executor) {
    engine->executor->ops->close(engine->executor);
    engine->executor = executor;
}

const Settings *engine_settings(const Engine *engine) {
    return &engine->settings;
}

RddHome *engine_home(Engine *engine) {
    return &engine->home;
}

bool engine_listen(Engine *engine, EngineListener listener, Error *error) {
    if (!array_grow(&engine->listeners, &engine->listener_capacity, engine->listener_count, sizeof listener,
                    error))
        return false;
    engine->listeners[engine->listener_count++] = listener;
    return true;
}

void engine_tell(Engine *engine, const char *format, ...) {
    char text[4 * KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < engine->listener_count; i++)
        if (engine->listeners[i].message) engine->listeners[i].message(engine->listeners[i].data, text);
}

Buffer *engine_record_notes(Engine *engine, Buffer *notes) {
    Buffer *before = engine->recording;
    engine->recording = notes;
    return before;
}

void engine_deliver_notes(Engine *engine, const StageReport *stage, Slice notes) {
    if (engine->recording) buffer_append(engine->recording, notes.bytes, notes.size);
    for (Value note; values_next(&notes, &note);)
        for (size_t i = 0; i < engine->listener_count; i++)
            if (engine->listeners[i].note) engine->listeners[i].note(engine->listeners[i].data, stage, note);
}

void engine_replay_notes(Engine *engine, Slice notes) {
    engine_deliver_notes(engine, NULL, notes);
}

void engine_show_progress(Engine *engine, bool now) {
    double time = clock_seconds();
    if (!now && time - engine->last_progress < PROGRESS_SECONDS) return;
    engine->last_progress = time;
    for (size_t i = 0; i < engine->listener_count; i++)
        if (engine->listeners[i].progress)
            engine->listeners[i].progress(engine->listeners[i].data, &engine->report);
}

bool engine_cancel(Engine *engine) {
    if (!atomic_load(&engine->running)) return false;
    atomic_store(&engine->cancelled, true);
    return true;
}

const JobReport *engine_last_job(const Engine *engine) {
    return engine->report.id ? &engine->report : NULL;
}
