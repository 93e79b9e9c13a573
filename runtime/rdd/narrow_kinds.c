#include "rdd/kinds.h"

const RddKind *const narrow_kinds[] = {NULL};
const Sink *const narrow_sinks[] = {NULL};
