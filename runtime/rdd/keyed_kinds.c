#include "rdd/keyed_kinds.h"

#include "rdd/kinds.h"

const RddKind *const keyed_kinds[] = {&partition_kind, &spread_kind, &combine_kind,     &group_kind,
                                      &join_kind,      &sort_kind,   &sort_within_kind, &bounds_kind,
                                      &as_keys_kind,   &half_kind,   &lookup_kind,      NULL};
const Sink *const keyed_sinks[] = {&shuffle_sink, &combine_sink, &runs_sink, &samples_sink,
                                   &best_sink,    &pick_sink,    NULL};
