#include "rdd/kinds.h"

const RddKind *rdd_kind_find(Slice name, Error *error) {
    const RddKind *const *const families[] = {core_kinds, narrow_kinds, keyed_kinds, file_kinds};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const RddKind *const *kind = families[i]; *kind; kind++)
            if (slice_equal(name, slice_of((*kind)->name))) return *kind;
    error_set(error, ERROR_USAGE, "there is no kind of RDD called '%.*s'", (int)name.size, name.bytes);
    return NULL;
}

const Sink *sink_find(Slice name, Error *error) {
    const Sink *const *const families[] = {core_sinks, narrow_sinks, keyed_sinks, file_sinks};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const Sink *const *sink = families[i]; *sink; sink++)
            if (slice_equal(name, slice_of((*sink)->name))) return *sink;
    error_set(error, ERROR_USAGE, "there is no sink called '%.*s'", (int)name.size, name.bytes);
    return NULL;
}
