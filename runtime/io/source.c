#include "io/source.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PENDING_BYTES (64 * KIB)
#define TAR_MAGIC_AT 257
#define START_BYTES (TAR_MAGIC_AT + sizeof "ustar")
#define CHARACTER_LIMIT 16 /* bytes of UTF-8 that one character of any encoding can become */

static Slice pending_rest(const Pending *pending) {
    return (Slice){pending->bytes.bytes + pending->used, pending->bytes.size - pending->used};
}

static bool pending_is_empty(const Pending *pending) {
    return pending->used == pending->bytes.size;
}

/* A layer fills `into`; `*got` is less than `size` only at the end. */
typedef bool (*Layer)(Source *source, char *into, size_t size, size_t *got, Error *error);

static bool pending_fill(Pending *pending, Source *source, Layer layer, size_t size, size_t *got,
                         Error *error) {
    Buffer *bytes = &pending->bytes;
    bytes->size -= pending->used;
    if (bytes->size) memmove(bytes->bytes, bytes->bytes + pending->used, bytes->size);
    pending->used = 0;
    char *room = buffer_reserve(bytes, size);
    *got = 0;
    if (!room) return error_no_memory(error);
    if (!layer(source, room, size, got, error)) return false;
    bytes->size += *got;
    return true;
}

static bool cannot_read(const Source *source, Error *error) {
    return error_prefix(error, "cannot read '%s': ", source->file.path);
}

static bool refuse(const Source *source, const char *why, Error *error) {
    error_set(error, ERROR_DATA, "%s", why);
    return cannot_read(source, error);
}

static bool read_file(Source *source, char *into, size_t size, size_t *got, Error *error) {
    size = size_min(size, source->stop - source->position);
    *got = 0;
    if (size && !file_read_at(&source->file, into, size, source->position, got, error)) return false;
    source->position += *got;
    return *got == size || refuse(source, "it has shrunk since it was listed", error);
}

/* Starts the next member, if there is one. Tapes and xz put zeros between members. */
static bool start_member(Source *source, Error *error) {
    Pending *pending = &source->compressed;
    for (size_t got = 1; got;) {
        while (!pending_is_empty(pending) && pending->bytes.bytes[pending->used] == 0) pending->used++;
        if (!pending_is_empty(pending))
            return (source->decoder = coder_new(source->compression->decoder, error));
        if (!pending_fill(pending, source, read_file, PENDING_BYTES, &got, error)) return false;
    }
    return true;
}

static bool decode_some(Source *source, Flow *flow, Error *error) {
    Pending *pending = &source->compressed;
    size_t got, room = flow->room;
    if (pending_is_empty(pending) && !pending_fill(pending, source, read_file, PENDING_BYTES, &got, error))
        return false;
    flow->in = pending_rest(pending);
    size_t offered = flow->in.size;
    if (!coder_run(source->decoder, flow, error)) return cannot_read(source, error);
    pending->used += offered - flow->in.size;
    if (!flow->ended)
        return flow->in.size < offered || flow->room < room || refuse(source, "it is cut short", error);
    coder_delete(source->decoder);
    source->decoder = NULL;
    return true;
}

static bool read_decompressed(Source *source, char *into, size_t size, size_t *got, Error *error) {
    if (!source->compression) return read_file(source, into, size, got, error);
    Flow flow = {.out = into, .room = size};
    while (flow.room) {
        if (!source->decoder && !start_member(source, error)) return false;
        if (!source->decoder) break;
        if (!decode_some(source, &flow, error)) return false;
    }
    *got = size - flow.room;
    return true;
}

static bool read_unconverted(Source *source, char *into, size_t size, size_t *got, bool *ended,
                             Error *error) {
    size_t early = size_min(size, source->encoded.bytes.size - source->encoded.used);
    if (early) memcpy(into, pending_rest(&source->encoded).bytes, early);
    source->encoded.used += early;
    if (!read_decompressed(source, into + early, size - early, got, error)) return false;
    *got += early;
    *ended = *got < size;
    return true;
}

static bool refuse_encoding(const Source *source, size_t converted, Error *error) {
    error_set(error, ERROR_DATA, "it is not valid %s after %" PRIu64 " bytes of text", source->encoding,
              source->offset + converted);
    return cannot_read(source, error);
}

/* `into` has room for a character more than `size`. */
static bool read_converted(Source *source, char *into, size_t size, size_t *got, bool *ended, Error *error) {
    Pending *pending = &source->encoded;
    char *out = into;
    size_t room = size + CHARACTER_LIMIT;
    for (size_t more = 1; more;) {
        char *in = pending->bytes.bytes + pending->used;
        size_t left = pending->bytes.size - pending->used;
        int failure = iconv(source->converter, &in, &left, &out, &room) == (size_t)-1 ? errno : 0;
        pending->used = pending->bytes.size - left;
        *got = (size_t)(out - into);
        if (failure == EILSEQ) return refuse_encoding(source, *got, error);
        if (failure == E2BIG || room < CHARACTER_LIMIT) return true;
        if (!pending_fill(pending, source, read_decompressed, PENDING_BYTES, &more, error)) return false;
    }
    iconv(source->converter, NULL, NULL, &out, &room); /* a character held back in case an accent followed */
    *got = (size_t)(out - into);
    *ended = true;
    return pending_is_empty(pending) || refuse_encoding(source, *got, error);
}

bool source_read(Source *source, Buffer *into, size_t size, bool *ended, Error *error) {
    char *room = buffer_reserve(into, size + CHARACTER_LIMIT);
    if (!room) return error_no_memory(error);
    size_t got = 0;
    *ended = false;
    if (!(source->encoding[0] ? read_converted : read_unconverted)(source, room, size, &got, ended, error))
        return false;
    /* After the read, so that nothing written meanwhile is passed on. A remote file cannot be written over.
     */
    if (source->file.fd >= 0 &&
        !source_file_check(&source->listed, &source->file, source->checked, source->position, error))
        return false;
    source->checked = source->position;
    into->size += got;
    source->offset += got;
    return true;
}

static bool start_converting(Source *source, const char *encoding, Error *error) {
    bool plausible = encoding[0] && strlen(encoding) < sizeof source->encoding && !strchr(encoding, '/');
    iconv_t failed = (iconv_t)-1; // NOLINT(performance-no-int-to-ptr): iconv's own convention
    source->converter = plausible ? iconv_open("UTF-8", encoding) : failed;
    if (source->converter == failed)
        return error_set(error, ERROR_USAGE, "unknown encoding '%s'; `iconv -l` lists them", encoding);
    snprintf(source->encoding, sizeof source->encoding, "%s", encoding);
    return true;
}

/* A text may have the word there too, but no zero byte before it. */
static bool is_tar(Slice start) {
    return start.size == START_BYTES &&
           memcmp(start.bytes + TAR_MAGIC_AT - 1, "\0ustar", sizeof "ustar") == 0;
}

/* A mark says more than the option does, since the file's writer put it there. */
static bool choose_encoding(Source *source, const char *encoding, Error *error) {
    static const struct {
        Slice mark;
        const char *encoding;
    } marks[] = {{{UTF8_MARK, 3}, NULL},
                 {{"\xff\xfe\0\0", 4}, "UTF-32LE"},
                 {{"\0\0\xfe\xff", 4}, "UTF-32BE"},
                 {{"\xff\xfe", 2}, "UTF-16LE"},
                 {{"\xfe\xff", 2}, "UTF-16BE"}};
    size_t got;
    if (!pending_fill(&source->encoded, source, read_decompressed, START_BYTES, &got, error)) return false;
    if (is_tar(pending_rest(&source->encoded)))
        return refuse(source, "it is a tar archive; unpack it", error);
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        Slice mark = marks[i].mark;
        if (!slice_equal((Slice){source->encoded.bytes.bytes, size_min(got, mark.size)}, mark)) continue;
        source->offset = source->encoded.used = mark.size;
        encoding = marks[i].encoding;
        break;
    }
    return !encoding || start_converting(source, encoding, error);
}

static bool choose_compression(Source *source, bool binary, Error *error) {
    const Compression *named = compression_of_suffix(source->file.path);
    if (binary && !named) return true;
    char start[MAGIC_LIMIT];
    size_t got;
    if (!read_file(source, start, sizeof start, &got, error)) return false;
    source->position = 0;
    source->compression = compression_of_content((Slice){start, got});
    if (source->compression) return true;
    if (named) {
        error_set(error, ERROR_DATA, "its name ends in %s, but it is not %s data", named->suffix,
                  named->name);
        return cannot_read(source, error);
    }
    if (got >= sizeof "sparkl" && memcmp(start, "sparkl", sizeof "sparkl") == 0)
        return refuse(source, "it holds sparkl's own records; read it with objectFile or checkpointFile",
                      error);
    if (got >= 4 && memcmp(start, "PK\3\4", 4) == 0)
        return refuse(source, "it is a zip archive, as .xlsx and .ods files are; unpack or export it", error);
    return true;
}

static bool open_file(Source *source, const SourceFile *file, Error *error) {
    if (!file_open(&source->file, file->path, error)) return false;
    if (strcmp(file->name, file->path) != 0) {
        char *name = memory_copy_text(file->name, error);
        if (!name) return false;
        free(source->file.path);
        source->file.path = name;
    }
    return source_file_check(&source->listed, &source->file, 0, 0, error);
}

bool source_open(Source *source, const SourceFile *file, SourceOptions options, Error *error) {
    *source = (Source){.listed = *file, .stop = file->size};
    source->listed.name = source->listed.path = NULL;
    bool ok = open_file(source, file, error) && choose_compression(source, options.binary, error) &&
              (options.binary || choose_encoding(source, options.encoding, error));
    if (!ok) source_close(source);
    return ok;
}

void source_close(Source *source) {
    file_close(&source->file);
    coder_delete(source->decoder);
    buffer_destroy(&source->compressed.bytes);
    buffer_destroy(&source->encoded.bytes);
    if (source->encoding[0]) iconv_close(source->converter);
    *source = (Source){0};
}

void source_seek(Source *source, uint64_t from, uint64_t to) {
    assert(source_can_seek(source) && from <= to);
    source->encoded.used = source->encoded.bytes.size;
    source->offset = source->position = source->checked = from;
    source->stop = to;
}

uint64_t source_guess_size(const Source *source) {
    const Pending *unused = source->compression ? &source->compressed : &source->encoded;
    uint64_t used = source->position - (unused->bytes.size - unused->used);
    return used ? (uint64_t)((double)source->offset / (double)used * (double)source->stop) : source->stop;
}
