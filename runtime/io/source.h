/* The content of one input file, read in order: decompressed, and turned into UTF-8 if a byte-order mark or
 * the user names another encoding. Every error names the file. */
#pragma once

#include <iconv.h>

#include "io/compression.h"
#include "io/source_file.h"

typedef struct SourceOptions {
    const char *encoding; /* or NULL */
    bool binary;          /* any first bytes are data, unless the name's suffix says compressed */
} SourceOptions;

/* Bytes that one layer has taken from the layer below, and not yet used. */
typedef struct Pending {
    Buffer bytes;
    size_t used;
} Pending;

/* A zeroed Source is closed. */
typedef struct Source {
    File file;
    SourceFile listed;       /* without its texts */
    uint64_t offset;         /* in the content, of the next byte; a UTF-8 mark counts */
    uint64_t position, stop; /* in the file */
    uint64_t checked;        /* what was read before this position has been checked */
    const Compression *compression;
    Coder *decoder; /* NULL between members */
    Pending compressed, encoded;
    char encoding[40]; /* empty if bytes pass through */
    iconv_t converter;
} Source;

bool source_open(Source *source, const SourceFile *file, SourceOptions options, Error *error);
/* Appends about `size` bytes, and sets `*ended` if the content has no more. */
bool source_read(Source *source, Buffer *into, size_t size, bool *ended, Error *error);
void source_close(Source *source);

/* Whether the content is the file's own bytes. */
static inline bool source_can_seek(const Source *source) {
    return !source->compression && !source->encoding[0];
}

/* Makes [from, to) all that is left to read. */
void source_seek(Source *source, uint64_t from, uint64_t to);
/* A guess at the size of the content, from what has been read so far. */
uint64_t source_guess_size(const Source *source);
