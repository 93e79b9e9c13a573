/* The bytes of a defined step:
 *
 *   CodeHeader, label, site, package.path and package.cpath (each with a NUL), Code.fields, the graphs of its
 *   patches, and last the graph whose roots are its slots
 *
 * A patch is a list of changes to the worker's modules, classes and globals that the step needs in force. */
#pragma once

#include "record/codec.h"
#include "worker/graph.h"
#include "worker/step.h"

typedef struct CodeHeader {
    uint64_t digest;      /* of the graphs */
    uint64_t fingerprint; /* of what it means: the same in every run, wherever its lines are */
    uint64_t functions;   /* of the code in its last graph, whatever data that captures */
    uint32_t patch_count;
    uint8_t op, pairs_in, pairs_out;
    uint8_t writes;             /* it may write into a table that it did not make */
    uint8_t assert_message;     /* it may return assert's message after its result */
    uint8_t add_merges;         /* a combiner's `add` is a merge function too */
    uint8_t has_outside_tables; /* it uses a broadcast, a class, or a module that is no library */
    uint8_t has_function, has_accumulators;
} CodeHeader;

#define READ_FIELDS_LIMIT 32

typedef struct Code {
    CodeHeader header;
    const char *label, *site, *path, *cpath;
    /* For a single value, or a key and a value (a combiner's is a pair's): nil, or a table whose keys are all
     * that the function reads of it. A string key ends with a NUL. See field_reads.h. */
    Value fields[2];
    const char *graphs;
} Code;

static inline Code code_read(Slice bytes) {
    Code code;
    memcpy(&code.header, bytes.bytes, sizeof code.header);
    code.label = bytes.bytes + sizeof code.header;
    code.site = code.label + strlen(code.label) + 1;
    code.path = code.site + strlen(code.site) + 1;
    code.cpath = code.path + strlen(code.path) + 1;
    code.graphs =
        value_read(value_read(code.cpath + strlen(code.cpath) + 1, &code.fields[0]), &code.fields[1]);
    return code;
}
