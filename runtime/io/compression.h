/* gzip, zstd, lz4, bzip2 and xz, each through its own library, behind one streaming interface. In all five,
 * members written one after another make a valid file. */
#pragma once

#include "base/buffer.h"

#define MAGIC_LIMIT 10           /* this many bytes tell a file's compression */
#define ENCODER_ROOM (256 * KIB) /* an encoder needs this much room at each call */

typedef struct Compression {
    const char *name, *suffix;
    const struct CoderOps *decoder, *encoder;
} Compression;

const Compression *compression_named(Slice name, Error *error);
/* These two give NULL for a file that is not compressed. */
const Compression *compression_of_suffix(const char *path);
const Compression *compression_of_content(Slice start);

/* What one call takes from and adds to. It moves `in` and `out` past what it used. */
typedef struct Flow {
    Slice in;
    char *out;
    size_t room;
    bool finishing; /* for an encoder: no more input follows */
    bool ended;     /* set once the member, or the last one, is complete */
} Flow;

/* Decodes one member, or encodes one or more. */
typedef struct Coder Coder;

Coder *coder_new(const struct CoderOps *ops, Error *error);
bool coder_run(Coder *coder, Flow *flow, Error *error);
/* Accepts NULL. */
void coder_delete(Coder *coder);
