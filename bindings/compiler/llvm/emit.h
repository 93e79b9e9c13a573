/* From the translator's IR to LLVM's. */
#pragma once

#include <llvm-c/Core.h>

#include "compiler/ir.h"

/* Adds the functions to the module, the entry point under `name`. False when memory runs out. */
bool emit_functions(LLVMModuleRef module, const Ir *ir, const char *name);
