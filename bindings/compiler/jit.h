/* What a context's workers share: machine code by the IR that it came from, and what each stage has shown. */
#pragma once

#include <pthread.h>

#include "compiler/program.h"
#include "worker/fast.h"

/* What a translation for records of any sort shows. */
typedef struct Verdict {
    bool is_known;
    bool is_whole;    /* nothing in it needs the interpreter */
    bool is_hopeless; /* every way through it does */
    uint32_t read_inputs;
    size_t loop_count;
    bool gives_functions;
} Verdict;

/* A place in the script, over all the tasks and jobs that run it. Nothing here bears on results: two places
 * that are taken for one only share their statistics. Guarded by Jit.lock. */
typedef struct Site {
    Samples samples;
    Verdict verdict;
    double interpreted;          /* seconds, since it was last compiled */
    double timed, timed_records; /* the interpreter's pace */
    double translation_seconds;
    double compile_seconds; /* what compiling it is expected to take; 0 before a translation */
    unsigned compilations;
    size_t covered; /* the samples that its latest code was made for */
    bool has_code;
    atomic_bool is_weighed;           /* its loops have been looked at */
    bool is_partial;                  /* some way through it needs the interpreter */
    bool captures_vary, lengths_vary; /* see Request */
    bool keeps_restarting;
    bool is_varied; /* there are more sorts of record than samples can hold */
} Site;

typedef struct Code {
    Ir ir;
    _Atomic(MachineCode) run; /* NULL while it is being compiled, and if that failed */
    atomic_bool is_finished;
    struct Code *next;
} Code;

struct Jit {
    JitMode mode;
    pthread_mutex_t lock;
    struct SiteEntry *sites;
    Code *codes;
    double born, gambled; /* the seconds spent on compiling that no forecast called for */

    pthread_mutex_t backend_lock;
    pthread_cond_t compiled; /* with `lock` */
    bool tried_loading;
    const BackendOps *ops;
    Backend *backend; /* NULL if loading failed, for the reason in `failure` */
    Error failure;
};

/* NULL when memory runs out. */
Site *jit_site(Jit *jit, uint64_t key);
/* With `may_compile`, compiles it unless another thread has begun to; otherwise NULL if none has. */
Code *jit_code(Jit *jit, const Ir *ir, bool may_compile, bool *has_compiled);
void jit_wait(Jit *jit, const Code *code);
/* Loads the module if need be. */
bool jit_load(Jit *jit);
