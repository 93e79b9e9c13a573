/* The bytes of a defined step:
 *
 *   CodeHeader, label, site, package.path and package.cpath (each with a NUL), the graphs of its patches, and
 * last the graph whose roots are its slots
 *
 * A patch is a list of changes to the worker's modules, classes and globals that the step needs in force. */
#pragma once

#include "worker/graph.h"
#include "worker/step.h"

typedef struct CodeHeader {
    uint64_t digest;      /* of the graphs */
    uint64_t fingerprint; /* of what it means: the same in every run, wherever its lines are */
    uint64_t functions;   /* of the code in its last graph, whatever data that captures */
    uint32_t patch_count;
    uint8_t op, pairs_in, pairs_out;
    uint8_t writes;         /* it may write into a table that it did not make */
    uint8_t assert_message; /* it may return assert's message after its result */
    uint8_t add_merges;     /* a combiner's `add` is a merge function too */
    uint8_t has_function, has_accumulators;
} CodeHeader;

typedef struct Code {
    CodeHeader header;
    const char *label, *site, *path, *cpath;
    const char *graphs;
} Code;

static inline Code code_read(Slice bytes) {
    Code code;
    memcpy(&code.header, bytes.bytes, sizeof code.header);
    code.label = bytes.bytes + sizeof code.header;
    code.site = code.label + strlen(code.label) + 1;
    code.path = code.site + strlen(code.site) + 1;
    code.cpath = code.path + strlen(code.path) + 1;
    code.graphs = code.cpath + strlen(code.cpath) + 1;
    return code;
}
