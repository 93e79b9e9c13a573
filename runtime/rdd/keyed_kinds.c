#include "rdd/kinds.h"

const RddKind *const keyed_kinds[] = {NULL};
const Sink *const keyed_sinks[] = {NULL};
