#include "compiler/jit.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "base/clock.h"

#define SITE_LIMIT 4096 /* past which places share sites */

typedef struct SiteEntry {
    uint64_t key;
    Site site;
    struct SiteEntry *next;
} SiteEntry;

Jit *jit_new(JitMode mode, Error *error) {
    Jit *jit = memory_new(1, sizeof *jit, error);
    if (!jit) return NULL;
    jit->mode = mode;
    jit->born = clock_seconds();
    pthread_mutex_init(&jit->lock, NULL);
    pthread_mutex_init(&jit->backend_lock, NULL);
    pthread_cond_init(&jit->compiled, NULL);
    return jit;
}

void jit_delete(Jit *jit) {
    if (!jit) return;
    for (SiteEntry *entry = jit->sites, *next; entry; entry = next) {
        next = entry->next;
        buffer_destroy(&entry->site.samples.bytes);
        free(entry);
    }
    for (Code *code = jit->codes, *next; code; code = next) {
        next = code->next;
        ir_destroy(&code->ir);
        free(code);
    }
    /* The module stays loaded: LLVM cannot be unloaded safely. */
    if (jit->backend) jit->ops->close(jit->backend);
    pthread_mutex_destroy(&jit->lock);
    pthread_mutex_destroy(&jit->backend_lock);
    pthread_cond_destroy(&jit->compiled);
    free(jit);
}

Site *jit_site(Jit *jit, uint64_t key) {
    pthread_mutex_lock(&jit->lock);
    SiteEntry *entry = jit->sites;
    for (size_t count = 1; entry && entry->key != key && count < SITE_LIMIT; count++) entry = entry->next;
    if (!entry && (entry = calloc(1, sizeof *entry))) {
        entry->key = key;
        entry->next = jit->sites;
        jit->sites = entry;
    }
    pthread_mutex_unlock(&jit->lock);
    return entry ? &entry->site : NULL;
}

bool jit_load(Jit *jit) {
    pthread_mutex_lock(&jit->backend_lock);
    if (!jit->tried_loading) {
        jit->tried_loading = true;
        void *module = dlopen(BACKEND_FILE, RTLD_LAZY | RTLD_LOCAL);
        jit->ops = module ? dlsym(module, BACKEND_SYMBOL) : NULL;
        if (jit->ops)
            jit->backend = jit->ops->open(&jit->failure);
        else
            error_set(&jit->failure, ERROR_IO, "the compiler could not be loaded: %s", dlerror());
    }
    pthread_mutex_unlock(&jit->backend_lock);
    return jit->backend != NULL;
}

static Code *add_code(Jit *jit, const Ir *ir) {
    Code *code = calloc(1, sizeof *code);
    if (!code) return NULL;
    if (!ir_copy(&code->ir, ir)) {
        ir_destroy(&code->ir);
        free(code);
        return NULL;
    }
    code->next = jit->codes;
    return jit->codes = code;
}

Code *jit_code(Jit *jit, const Ir *ir, bool may_compile, bool *has_compiled) {
    pthread_mutex_lock(&jit->lock);
    Code *code = jit->codes;
    while (code && !ir_equal(&code->ir, ir)) code = code->next;
    *has_compiled = !code && may_compile && (code = add_code(jit, ir));
    pthread_mutex_unlock(&jit->lock);
    if (!*has_compiled) return code;
    Error error;
    if (jit_load(jit)) code->run = jit->ops->compile(jit->backend, ir, &error);
    pthread_mutex_lock(&jit->lock);
    code->is_finished = true;
    pthread_cond_broadcast(&jit->compiled);
    pthread_mutex_unlock(&jit->lock);
    return code;
}

void jit_wait(Jit *jit, const Code *code) {
    pthread_mutex_lock(&jit->lock);
    while (!code->is_finished) pthread_cond_wait(&jit->compiled, &jit->lock);
    pthread_mutex_unlock(&jit->lock);
}
