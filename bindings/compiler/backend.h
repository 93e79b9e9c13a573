/* The seam to the module that holds LLVM. It exports one symbol, a BackendOps. */
#pragma once

#include "compiler/ir.h"

#define BACKEND_FILE "sparkl-jit.so"
#define BACKEND_SYMBOL "sparkl_backend_1"

typedef struct Backend Backend;
typedef int64_t (*MachineCode)(void *frame, const void *parameters, void *data);

typedef struct BackendOps {
    Backend *(*open)(Error *error);
    /* Any number of threads may compile at once. The code lasts until `close`. */
    MachineCode (*compile)(Backend *backend, const Ir *ir, Error *error);
    void (*close)(Backend *backend);
} BackendOps;
