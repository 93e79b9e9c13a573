#include "rdd/file_kinds.h"

#include "rdd/kinds.h"

const RddKind *const file_kinds[] = {&input_kind, &pipe_kind, NULL};
const Sink *const file_sinks[] = {&save_sink, NULL};
