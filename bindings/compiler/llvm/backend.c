/* Optimises a module, and links its machine code into the process. */
#include "compiler/backend.h"

#include <assert.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "compiler/llvm/emit.h"

/* A job waits for its code, so these are only the passes that pay for themselves. */
#define SIMPLIFY "always-inline,function(sroa,early-cse,simplifycfg,instcombine,jump-threading,"
#define HOIST "sroa,early-cse<memssa>,loop-mssa(licm),"
#define PLAIN_PASSES SIMPLIFY HOIST "adce,jump-threading,simplifycfg)"
#define UNROLLING_PASSES                                                                                     \
    SIMPLIFY "simplifycfg,loop(loop-rotate,indvars,loop-unroll-full),"                                       \
             "instcombine," HOIST "instcombine,adce,jump-threading,simplifycfg)"
#define VECTOR_PASSES                                                                                        \
    SIMPLIFY HOIST "simplifycfg,instcombine,loop(simple-loop-unswitch<nontrivial>),simplifycfg,instcombine," \
                   "loop(loop-rotate,indvars),loop-vectorize,instcombine,"                                   \
                   "simplifycfg)"

struct Backend {
    LLVMOrcLLJITRef linker;
    LLVMTargetRef target;
    char *triple, *processor, *features;
    atomic_uint modules;
    _Atomic(LLVMTargetMachineRef) idle_machine; /* its tables take a millisecond to fill */
};

static bool check(LLVMErrorRef failure, Error *error) {
    if (!failure) return true;
    char *message = LLVMGetErrorMessage(failure);
    error_set(error, ERROR_USAGE, "LLVM failed: %s", message);
    LLVMDisposeErrorMessage(message);
    return false;
}

static bool fail_with(char *message, Error *error) {
    error_set(error, ERROR_USAGE, "LLVM failed: %s", message);
    LLVMDisposeMessage(message);
    return false;
}

static void register_target(void) {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
}

static void backend_close(Backend *backend) {
    if (backend->linker) LLVMConsumeError(LLVMOrcDisposeLLJIT(backend->linker));
    if (backend->idle_machine) LLVMDisposeTargetMachine(backend->idle_machine);
    LLVMDisposeMessage(backend->triple);
    LLVMDisposeMessage(backend->processor);
    LLVMDisposeMessage(backend->features);
    free(backend);
}

static bool backend_start(Backend *backend, Error *error) {
    backend->triple = LLVMGetDefaultTargetTriple();
    backend->processor = LLVMGetHostCPUName();
    backend->features = LLVMGetHostCPUFeatures();
    char *message = NULL;
    if (LLVMGetTargetFromTriple(backend->triple, &backend->target, &message))
        return fail_with(message, error);
    /* Generated code may call memcpy and its like by name. */
    LLVMOrcDefinitionGeneratorRef process;
    if (!check(LLVMOrcCreateLLJIT(&backend->linker, NULL), error) ||
        !check(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&process, 0, NULL, NULL), error))
        return false;
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(backend->linker), process);
    return true;
}

static Backend *backend_open(Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT; /* LLVM's list of targets belongs to the process */
    pthread_once(&once, register_target);
    Backend *backend = memory_new(1, sizeof *backend, error);
    if (!backend || backend_start(backend, error)) return backend;
    backend_close(backend);
    return NULL;
}

static bool optimise(LLVMModuleRef module, LLVMTargetMachineRef machine, const Ir *ir, Error *error) {
    const char *passes = ir->wants_unrolling ? UNROLLING_PASSES
                         : ir->wants_vectors ? VECTOR_PASSES
                                             : PLAIN_PASSES;
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef failure = LLVMRunPasses(module, passes, machine, options);
    LLVMDisposePassBuilderOptions(options);
    return check(failure, error);
}

static LLVMTargetMachineRef take_machine(Backend *backend) {
    LLVMTargetMachineRef idle = atomic_exchange(&backend->idle_machine, NULL);
    if (idle) return idle;
    /* Code and constants are mapped separately, and may land further apart than 32-bit offsets reach. */
    return LLVMCreateTargetMachine(backend->target, backend->triple, backend->processor, backend->features,
                                   LLVMCodeGenLevelLess, LLVMRelocStatic, LLVMCodeModelLarge);
}

static void give_back_machine(Backend *backend, LLVMTargetMachineRef machine) {
    LLVMTargetMachineRef spare = atomic_exchange(&backend->idle_machine, machine);
    if (spare) LLVMDisposeTargetMachine(spare);
}

static bool generate(Backend *backend, LLVMModuleRef module, const Ir *ir, const char *name,
                     LLVMMemoryBufferRef *object, Error *error) {
    LLVMTargetMachineRef machine = take_machine(backend);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetTarget(module, backend->triple);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
    bool done = emit_functions(module, ir, name) || error_no_memory(error);
    assert(!done || !LLVMVerifyModule(module, LLVMPrintMessageAction, NULL));
    done = done && optimise(module, machine, ir, error);
    char *message = NULL;
    if (done && LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, object))
        done = fail_with(message, error);
    give_back_machine(backend, machine);
    return done;
}

static MachineCode backend_compile(Backend *backend, const Ir *ir, Error *error) {
    char name[32];
    snprintf(name, sizeof name, "stage%u", atomic_fetch_add(&backend->modules, 1));
    LLVMContextRef context = LLVMContextCreate();
    LLVMContextSetDiscardValueNames(context, true);
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext(name, context);
    LLVMMemoryBufferRef object;
    bool done = generate(backend, module, ir, name, &object, error);
    LLVMContextDispose(context);
    LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(backend->linker);
    LLVMOrcExecutorAddress address;
    if (!done || !check(LLVMOrcLLJITAddObjectFile(backend->linker, library, object), error) ||
        !check(LLVMOrcLLJITLookup(backend->linker, &address, name), error))
        return NULL;
    return (MachineCode)(uintptr_t)address;
}

__attribute__((visibility("default")))
const BackendOps sparkl_backend_1 = {backend_open, backend_compile, backend_close};
