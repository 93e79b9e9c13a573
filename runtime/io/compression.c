#include "io/compression.h"

#include <assert.h>
#include <bzlib.h>
#include <libdeflate.h>
#include <limits.h>
#include <lz4frame.h>
#include <lzma.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (15 + 16) /* the largest window, with a gzip header */
#define GZIP_LEVEL 4               /* the files of zlib's default, or nearly, in a fraction of its time */
#define GZIP_MEMBER_BYTES (ENCODER_ROOM / 16 * 15)
#define ZSTD_LARGEST_WINDOW_LOG 31 /* what `zstd --long=31` writes */
#define LZ4_INPUT_STEP (64 * KIB)

typedef struct CoderOps {
    bool (*start)(Coder *coder); /* false when memory runs out */
    bool (*run)(Coder *coder, Flow *flow, Error *error);
    void (*stop)(Coder *coder);
} CoderOps;

struct Coder {
    const CoderOps *ops;
    bool begun;
    union {
        z_stream gzip;
        struct libdeflate_compressor *gzip_encoder;
        bz_stream bzip2;
        lzma_stream xz;
        ZSTD_DCtx *zstd_decoder;
        ZSTD_CCtx *zstd_encoder;
        LZ4F_dctx *lz4_decoder;
        LZ4F_cctx *lz4_encoder;
    };
};

static void flow_advance(Flow *flow, size_t taken, size_t given) {
    flow->in.bytes += taken;
    flow->in.size -= taken;
    flow->out += given;
    flow->room -= given;
}

static void flow_move_to(Flow *flow, const void *in, const void *out) {
    flow_advance(flow, (size_t)((const char *)in - flow->in.bytes), (size_t)((const char *)out - flow->out));
}

static unsigned clamped(size_t size) {
    return (unsigned)size_min(size, INT_MAX);
}

static bool damaged(Error *error, const char *format, const char *why) {
    return error_set(error, ERROR_DATA, "its %s data is damaged (%s)", format, why);
}

/* gzip */

static bool gzip_start_decoding(Coder *coder) {
    return inflateInit2(&coder->gzip, GZIP_WINDOW_BITS) == Z_OK;
}

static bool gzip_decode(Coder *coder, Flow *flow, Error *error) {
    z_stream *stream = &coder->gzip;
    stream->next_in = (const Bytef *)flow->in.bytes;
    stream->avail_in = clamped(flow->in.size);
    stream->next_out = (Bytef *)flow->out;
    stream->avail_out = clamped(flow->room);
    int status = inflate(stream, Z_NO_FLUSH);
    flow_move_to(flow, stream->next_in, stream->next_out);
    flow->ended = status == Z_STREAM_END;
    if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR) return true;
    if (status == Z_MEM_ERROR) return error_no_memory(error);
    return damaged(error, "gzip", stream->msg ? stream->msg : zError(status));
}

static void gzip_stop_decoding(Coder *coder) {
    inflateEnd(&coder->gzip);
}

static bool gzip_start_encoding(Coder *coder) {
    coder->gzip_encoder = libdeflate_alloc_compressor(GZIP_LEVEL);
    return coder->gzip_encoder != NULL;
}

/* libdeflate does not stream, so each call makes a member. */
static bool gzip_encode(Coder *coder, Flow *flow, Error *error) {
    (void)error;
    size_t members = flow->in.size / GZIP_MEMBER_BYTES + 1, taken = flow->in.size / members;
    if (taken || !coder->begun) {
        size_t given =
            libdeflate_gzip_compress(coder->gzip_encoder, flow->in.bytes, taken, flow->out, flow->room);
        assert(given > 0);
        flow_advance(flow, taken, given);
    }
    coder->begun = true;
    flow->ended = flow->finishing && flow->in.size == 0;
    return true;
}

static void gzip_stop_encoding(Coder *coder) {
    libdeflate_free_compressor(coder->gzip_encoder);
}

/* zstd */

static bool zstd_check(size_t status, Error *error) {
    if (!ZSTD_isError(status)) return true;
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) return error_no_memory(error);
    return damaged(error, "zstd", ZSTD_getErrorName(status));
}

static bool zstd_start_decoding(Coder *coder) {
    coder->zstd_decoder = ZSTD_createDCtx();
    if (!coder->zstd_decoder) return false;
    ZSTD_DCtx_setParameter(coder->zstd_decoder, ZSTD_d_windowLogMax, ZSTD_LARGEST_WINDOW_LOG);
    return true;
}

static bool zstd_decode(Coder *coder, Flow *flow, Error *error) {
    ZSTD_inBuffer in = {flow->in.bytes, flow->in.size, 0};
    ZSTD_outBuffer out = {flow->out, flow->room, 0};
    size_t status = ZSTD_decompressStream(coder->zstd_decoder, &out, &in);
    flow_advance(flow, in.pos, out.pos);
    flow->ended = status == 0;
    return zstd_check(status, error);
}

static void zstd_stop_decoding(Coder *coder) {
    ZSTD_freeDCtx(coder->zstd_decoder);
}

static bool zstd_start_encoding(Coder *coder) {
    coder->zstd_encoder = ZSTD_createCCtx();
    if (!coder->zstd_encoder) return false;
    ZSTD_CCtx_setParameter(coder->zstd_encoder, ZSTD_c_checksumFlag, 1);
    return true;
}

static bool zstd_encode(Coder *coder, Flow *flow, Error *error) {
    ZSTD_inBuffer in = {flow->in.bytes, flow->in.size, 0};
    ZSTD_outBuffer out = {flow->out, flow->room, 0};
    size_t status =
        ZSTD_compressStream2(coder->zstd_encoder, &out, &in, flow->finishing ? ZSTD_e_end : ZSTD_e_continue);
    flow_advance(flow, in.pos, out.pos);
    flow->ended = flow->finishing && status == 0;
    return zstd_check(status, error);
}

static void zstd_stop_encoding(Coder *coder) {
    ZSTD_freeCCtx(coder->zstd_encoder);
}

/* lz4 */

static bool lz4_start_decoding(Coder *coder) {
    return !LZ4F_isError(LZ4F_createDecompressionContext(&coder->lz4_decoder, LZ4F_VERSION));
}

static bool lz4_decode(Coder *coder, Flow *flow, Error *error) {
    size_t taken = flow->in.size, given = flow->room;
    size_t status = LZ4F_decompress(coder->lz4_decoder, flow->out, &given, flow->in.bytes, &taken, NULL);
    if (LZ4F_isError(status)) return damaged(error, "lz4", LZ4F_getErrorName(status));
    flow_advance(flow, taken, given);
    flow->ended = status == 0;
    return true;
}

static void lz4_stop_decoding(Coder *coder) {
    LZ4F_freeDecompressionContext(coder->lz4_decoder);
}

static bool lz4_start_encoding(Coder *coder) {
    return !LZ4F_isError(LZ4F_createCompressionContext(&coder->lz4_encoder, LZ4F_VERSION));
}

static bool lz4_encode(Coder *coder, Flow *flow, Error *error) {
    static const LZ4F_preferences_t preferences = {.frameInfo.contentChecksumFlag =
                                                       LZ4F_contentChecksumEnabled};
    size_t taken = coder->begun ? size_min(flow->in.size, LZ4_INPUT_STEP) : 0, given = 0;
    if (!coder->begun) {
        given = LZ4F_compressBegin(coder->lz4_encoder, flow->out, flow->room, &preferences);
        coder->begun = true;
    } else if (taken) {
        given = LZ4F_compressUpdate(coder->lz4_encoder, flow->out, flow->room, flow->in.bytes, taken, NULL);
    } else if (flow->finishing) {
        given = LZ4F_compressEnd(coder->lz4_encoder, flow->out, flow->room, NULL);
        flow->ended = true;
    }
    if (LZ4F_isError(given)) return error_set(error, ERROR_IO, "lz4 failed: %s", LZ4F_getErrorName(given));
    flow_advance(flow, taken, given);
    return true;
}

static void lz4_stop_encoding(Coder *coder) {
    LZ4F_freeCompressionContext(coder->lz4_encoder);
}

/* bzip2 */

static bool bzip2_run(Coder *coder, Flow *flow, bool encoding, Error *error) {
    bz_stream *stream = &coder->bzip2;
    stream->next_in = (char *)flow->in.bytes;
    stream->avail_in = clamped(flow->in.size);
    stream->next_out = flow->out;
    stream->avail_out = clamped(flow->room);
    int status =
        encoding ? BZ2_bzCompress(stream, flow->finishing ? BZ_FINISH : BZ_RUN) : BZ2_bzDecompress(stream);
    flow_move_to(flow, stream->next_in, stream->next_out);
    flow->ended = status == BZ_STREAM_END;
    if (status == BZ_MEM_ERROR) return error_no_memory(error);
    return status >= BZ_OK || damaged(error, "bzip2", "wrong header or checksum");
}

static bool bzip2_start_decoding(Coder *coder) {
    return BZ2_bzDecompressInit(&coder->bzip2, 0, 0) == BZ_OK;
}

static bool bzip2_decode(Coder *coder, Flow *flow, Error *error) {
    return bzip2_run(coder, flow, false, error);
}

static void bzip2_stop_decoding(Coder *coder) {
    BZ2_bzDecompressEnd(&coder->bzip2);
}

static bool bzip2_start_encoding(Coder *coder) {
    return BZ2_bzCompressInit(&coder->bzip2, 9, 0, 0) == BZ_OK;
}

static bool bzip2_encode(Coder *coder, Flow *flow, Error *error) {
    return bzip2_run(coder, flow, true, error);
}

static void bzip2_stop_encoding(Coder *coder) {
    BZ2_bzCompressEnd(&coder->bzip2);
}

/* xz */

static bool xz_start_decoding(Coder *coder) {
    return lzma_stream_decoder(&coder->xz, UINT64_MAX, 0) == LZMA_OK;
}

static bool xz_start_encoding(Coder *coder) {
    const uint32_t preset = 3; /* a third of the default's memory, of which every worker needs its own */
    return lzma_easy_encoder(&coder->xz, preset, LZMA_CHECK_CRC64) == LZMA_OK;
}

static bool xz_run(Coder *coder, Flow *flow, Error *error) {
    lzma_stream *stream = &coder->xz;
    stream->next_in = (const uint8_t *)flow->in.bytes;
    stream->avail_in = flow->in.size;
    stream->next_out = (uint8_t *)flow->out;
    stream->avail_out = flow->room;
    lzma_ret status = lzma_code(stream, flow->finishing ? LZMA_FINISH : LZMA_RUN);
    flow_move_to(flow, stream->next_in, stream->next_out);
    flow->ended = status == LZMA_STREAM_END;
    if (status == LZMA_OK || status == LZMA_STREAM_END || status == LZMA_BUF_ERROR) return true;
    return status == LZMA_MEM_ERROR ? error_no_memory(error)
                                    : damaged(error, "xz", "wrong header or checksum");
}

static void xz_stop(Coder *coder) {
    lzma_end(&coder->xz);
}

enum { GZIP, ZSTD, LZ4, BZIP2, XZ };

static const Compression compressions[] = {
    [GZIP] = {"gzip", ".gz", &(const CoderOps){gzip_start_decoding, gzip_decode, gzip_stop_decoding},
              &(const CoderOps){gzip_start_encoding, gzip_encode, gzip_stop_encoding}},
    [ZSTD] = {"zstd", ".zst", &(const CoderOps){zstd_start_decoding, zstd_decode, zstd_stop_decoding},
              &(const CoderOps){zstd_start_encoding, zstd_encode, zstd_stop_encoding}},
    [LZ4] = {"lz4", ".lz4", &(const CoderOps){lz4_start_decoding, lz4_decode, lz4_stop_decoding},
             &(const CoderOps){lz4_start_encoding, lz4_encode, lz4_stop_encoding}},
    [BZIP2] = {"bzip2", ".bz2", &(const CoderOps){bzip2_start_decoding, bzip2_decode, bzip2_stop_decoding},
               &(const CoderOps){bzip2_start_encoding, bzip2_encode, bzip2_stop_encoding}},
    [XZ] = {"xz", ".xz", &(const CoderOps){xz_start_decoding, xz_run, xz_stop},
            &(const CoderOps){xz_start_encoding, xz_run, xz_stop}},
};

const Compression *compression_named(Slice name, Error *error) {
    for (size_t i = 0; i < COUNT_OF(compressions); i++)
        if (slice_equal(name, slice_of(compressions[i].name))) return &compressions[i];
    error_set(error, ERROR_USAGE, "unknown compression '%.*s'; use gzip, zstd, lz4, bzip2, xz or none",
              (int)name.size, name.bytes);
    return NULL;
}

const Compression *compression_of_suffix(const char *path) {
    const char *suffix = strrchr(path, '.');
    for (size_t i = 0; suffix && i < COUNT_OF(compressions); i++)
        if (strcmp(suffix, compressions[i].suffix) == 0) return &compressions[i];
    return NULL;
}

static bool has_at(Slice bytes, size_t offset, const char *magic) {
    return bytes.size >= offset + strlen(magic) && memcmp(bytes.bytes + offset, magic, strlen(magic)) == 0;
}

const Compression *compression_of_content(Slice start) {
    if (has_at(start, 0, "\x1f\x8b")) return &compressions[GZIP];
    if (has_at(start, 0, "\x28\xb5\x2f\xfd") ||
        has_at(start, 0, "\x50\x2a\x4d\x18")) /* pzstd's first frame */
        return &compressions[ZSTD];
    if (has_at(start, 0, "\x04\x22\x4d\x18") || has_at(start, 0, "\x02\x21\x4c\x18"))
        return &compressions[LZ4];
    if (has_at(start, 0, "BZh") &&
        (has_at(start, 4, "1AY&SY") || has_at(start, 4, "\x17\x72\x45\x38\x50\x90")))
        return &compressions[BZIP2];
    return has_at(start, 0, "\3757zXZ") ? &compressions[XZ] : NULL;
}

Coder *coder_new(const CoderOps *ops, Error *error) {
    Coder *coder = memory_new(1, sizeof *coder, error);
    if (!coder) return NULL;
    coder->ops = ops;
    if (ops->start(coder)) return coder;
    free(coder);
    error_no_memory(error);
    return NULL;
}

bool coder_run(Coder *coder, Flow *flow, Error *error) {
    return coder->ops->run(coder, flow, error);
}

void coder_delete(Coder *coder) {
    if (!coder) return;
    coder->ops->stop(coder);
    free(coder);
}
