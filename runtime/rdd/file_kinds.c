#include "rdd/kinds.h"

const RddKind *const file_kinds[] = {NULL};
const Sink *const file_sinks[] = {NULL};
