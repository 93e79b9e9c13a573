#include "shuffle/packs.h"

#include <assert.h>

#define MANY_PIECES 128
#define SMALL_PIECE 128      /* bytes, on average */
#define PACK_BYTES 384       /* a reader steps over the other bins of its pack */
#define HEADER_LIMIT (3 * 5) /* a header is the bin, its record count and its size */

/* Seven bits to a byte, low ones first; the top bit says that more follow. */
static char *write_number(char *to, size_t number) {
    for (; number >= 0x80; number >>= 7) *to++ = (char)(number | 0x80);
    *to = (char)number;
    return to + 1;
}

static inline size_t read_number(const char **from) {
    size_t number = 0;
    for (int shift = 0;; shift += 7) {
        unsigned char byte = (unsigned char)*(*from)++;
        number |= (size_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return number;
    }
}

bool packs_are_worthwhile(const MapOutput *output) {
    if (output->sealed > 0 || output->piece_count < MANY_PIECES) return false;
    size_t size = 0;
    for (size_t i = 0; i < output->piece_count; i++) size += output->pieces[i].size;
    return size < output->piece_count * SMALL_PIECE;
}

/* The pieces of one bin. */
typedef struct Span {
    const Piece *first, *end;
    size_t count, size;
} Span;

static Span span_at(const Piece *first, const Piece *limit) {
    Span span = {.first = first};
    for (span.end = first; span.end != limit && span.end->bin == first->bin; span.end++) {
        span.count += span.end->count;
        span.size += span.end->size;
    }
    return span;
}

static void append_span(Buffer *pack, Span span) {
    char *header = buffer_reserve(pack, HEADER_LIMIT);
    if (!header) return;
    char *end = write_number(write_number(write_number(header, span.first->bin), span.count), span.size);
    pack->size += (size_t)(end - header);
    for (const Piece *piece = span.first; piece != span.end; piece++)
        buffer_append(pack, piece->bytes, piece->size);
}

static bool add_packs(MapOutput *packed, const MapOutput *output, Buffer *pack, Error *error) {
    const Piece *limit = output->pieces + output->piece_count;
    for (Span span = span_at(output->pieces, limit); span.count;) {
        uint32_t last_bin = 0, count = 0;
        buffer_clear(pack);
        do {
            append_span(pack, span);
            last_bin = span.first->bin;
            count += (uint32_t)span.count;
            span = span_at(span.end, limit);
        } while (span.count && pack->size + span.size <= PACK_BYTES);
        Piece *piece =
            buffer_check(pack, error) ? map_output_add_piece(packed, last_bin, pack->size, error) : NULL;
        if (!piece) return false;
        memcpy(piece->bytes, pack->bytes, pack->size);
        piece->size = (uint32_t)pack->size;
        piece->count = count;
    }
    return true;
}

MapOutput *packs_make(MapOutput *output, Task *task, Error *error) {
    assert(output->sealed == 0);
    MapOutput *packed = map_output_sort_open(output, error) ? map_output_new(task, error) : NULL;
    if (!packed) return NULL;
    packed->packed = true;
    packed->key_types = output->key_types;
    Buffer pack = {0};
    bool ok = add_packs(packed, output, &pack, error);
    buffer_destroy(&pack);
    if (ok) return packed;
    map_output_delete(packed);
    return NULL;
}

Block packs_find(Slice pack, uint32_t bin) {
    for (const char *at = pack.bytes; at < pack.bytes + pack.size;) {
        size_t found = read_number(&at), count = read_number(&at), size = read_number(&at);
        if (found == bin) return (Block){{at, size}, count};
        if (found > bin) break;
        at += size;
    }
    return (Block){0};
}
