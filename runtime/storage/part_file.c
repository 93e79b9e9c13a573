#include "storage/part_file.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/digest.h"

static const char MAGIC[8] = {'s', 'p', 'a', 'r', 'k', 'l', '\0', 'P'};
enum { VERSION_AT = 8, PAIRS_AT = 12, PARTITION_AT = 16, IDENTITY_AT = 20, HEADER_SIZE = 28 };

typedef struct Header {
    char bytes[HEADER_SIZE];
} Header;

static Header header_for(PartLabel label) {
    Header header;
    memcpy(header.bytes, MAGIC, sizeof MAGIC);
    store_u32(header.bytes + VERSION_AT, STORED_FORMAT_VERSION);
    store_u32(header.bytes + PAIRS_AT, label.pairs);
    store_u32(header.bytes + PARTITION_AT, label.partition);
    store_u64(header.bytes + IDENTITY_AT, label.identity);
    return header;
}

/* A frame's checksum is seeded with this plus the frame's offset. */
static uint64_t base_seed(PartLabel label) {
    Header header = header_for(label);
    return digest_of((Slice){header.bytes, HEADER_SIZE});
}

struct PartWriter {
    const File *file;
    size_t buffer_size;
    uint64_t seed;
    PartInfo info; /* `size` counts what has left `unwritten` */
    Digest digest;
    Buffer gathered; /* records, until they make a block */
    size_t gathered_count;
    Buffer unwritten;
};

PartWriter *part_writer_new(const File *file, PartLabel label, size_t buffer_size, Error *error) {
    PartWriter *writer = memory_new(1, sizeof *writer, error);
    if (!writer) return NULL;
    *writer = (PartWriter){.file = file, .buffer_size = buffer_size, .seed = base_seed(label)};
    Header header = header_for(label);
    buffer_append(&writer->unwritten, header.bytes, HEADER_SIZE);
    if (digest_init(&writer->digest, error)) return writer;
    part_writer_delete(writer);
    return NULL;
}

void part_writer_delete(PartWriter *writer) {
    if (!writer) return;
    digest_destroy(&writer->digest);
    buffer_destroy(&writer->gathered);
    buffer_destroy(&writer->unwritten);
    free(writer);
}

static bool flush(PartWriter *writer, Error *error) {
    if (!buffer_check(&writer->unwritten, error) ||
        !file_write(writer->file, buffer_slice(&writer->unwritten), error))
        return false;
    writer->info.size += writer->unwritten.size;
    buffer_clear(&writer->unwritten);
    return true;
}

static void append_frame(PartWriter *writer, Block block) {
    frame_append(&writer->unwritten, block, writer->seed + writer->info.size + writer->unwritten.size);
}

static bool write_block(PartWriter *writer, Block block, Error *error) {
    if (block.count == 0) return true;
    writer->info.records += block.count;
    digest_add(&writer->digest, block.bytes);
    append_frame(writer, block);
    return (writer->unwritten.size < writer->buffer_size && !writer->unwritten.failed) ||
           flush(writer, error);
}

static bool write_gathered(PartWriter *writer, Error *error) {
    Block block = {buffer_slice(&writer->gathered), writer->gathered_count};
    bool ok = buffer_check(&writer->gathered, error) && write_block(writer, block, error);
    buffer_clear(&writer->gathered);
    writer->gathered_count = 0;
    return ok;
}

bool part_writer_add_block(PartWriter *writer, Block block, Error *error) {
    return write_gathered(writer, error) && write_block(writer, block, error);
}

bool part_writer_add_batch(PartWriter *writer, const Batch *batch, Error *error) {
    batch_encode(batch, 0, batch->count, &writer->gathered);
    writer->gathered_count += batch->count;
    return (writer->gathered.size < BLOCK_BYTES && !writer->gathered.failed) || write_gathered(writer, error);
}

/* The end marker is a frame with no records, whose bytes are the number of records before it. */
bool part_writer_finish(PartWriter *writer, PartInfo *info, Error *error) {
    if (!write_gathered(writer, error)) return false;
    char total[8];
    store_u64(total, writer->info.records);
    append_frame(writer, (Block){{total, sizeof total}, 0});
    if (!flush(writer, error)) return false;
    writer->info.digest = digest_value(&writer->digest);
    *info = writer->info;
    return true;
}

static bool read_label(const File *file, PartLabel *label, Error *error) {
    Header header;
    size_t got;
    if (!file_read_at(file, header.bytes, HEADER_SIZE, 0, &got, error)) return false;
    if (got < HEADER_SIZE || memcmp(header.bytes, MAGIC, sizeof MAGIC) != 0 ||
        load_u32(header.bytes + PAIRS_AT) > 1)
        return error_set(error, ERROR_DATA, "%s is damaged, or is not a file of sparkl's records",
                         file->path);
    if (!stored_version_check(load_u32(header.bytes + VERSION_AT), file->path, error)) return false;
    *label = (PartLabel){load_u64(header.bytes + IDENTITY_AT), load_u32(header.bytes + PARTITION_AT),
                         load_u32(header.bytes + PAIRS_AT)};
    return true;
}

bool stored_version_check(uint32_t version, const char *path, Error *error) {
    return version == STORED_FORMAT_VERSION ||
           error_set(error, ERROR_DATA,
                     "%s is damaged, or was written by a newer sparkl: its format version is %" PRIu32
                     " and this sparkl reads version %d",
                     path, version, STORED_FORMAT_VERSION);
}

bool part_read_label(const char *path, PartLabel *label, Error *error) {
    File file;
    bool ok = file_open(&file, path, error) && read_label(&file, label, error);
    file_close(&file);
    return ok;
}

typedef struct PartReader {
    File file;
    FrameReader frames;
    uint64_t seed, records;
} PartReader;

static bool reader_open(PartReader *reader, const char *path, PartLabel label, size_t buffer_size,
                        Error *error) {
    PartLabel found = {0};
    uint64_t size;
    if (!file_open(&reader->file, path, error) || !read_label(&reader->file, &found, error) ||
        !file_size(&reader->file, &size, error))
        return false;
    if (found.identity != label.identity || found.partition != label.partition || found.pairs != label.pairs)
        return error_set(error, ERROR_DATA, "%s is damaged, or belongs to another checkpoint", path);
    reader->frames = frame_reader(&reader->file, HEADER_SIZE, size_max(size, HEADER_SIZE), buffer_size);
    reader->seed = base_seed(label);
    return true;
}

static void reader_close(PartReader *reader) {
    frame_reader_destroy(&reader->frames);
    file_close(&reader->file);
}

static uint64_t next_seed(const PartReader *reader) {
    return reader->seed + frame_reader_place(&reader->frames);
}

static bool check_end(const PartReader *reader, uint64_t records, Error *error) {
    return (frame_reader_at_end(&reader->frames) && records == reader->records) ||
           error_set(error, ERROR_DATA, "%s is damaged: it does not end where it should", reader->file.path);
}

bool part_verify(const char *path, PartLabel label, PartInfo info, Error *error) {
    PartReader reader = {0};
    bool ok = reader_open(&reader, path, label, 256 * KIB, error);
    for (size_t count = 1; ok && count > 0; reader.records += count)
        ok = frame_reader_skip(&reader.frames, next_seed(&reader), &count, error);
    ok = ok && check_end(&reader, info.records, error);
    reader_close(&reader);
    return ok;
}

typedef struct PartStream {
    BlockStream base;
    PartReader reader;
    bool trusted;
} PartStream;

static bool part_next_block(Stream *stream, Block *block, Error *error) {
    PartStream *self = (PartStream *)stream;
    PartReader *reader = &self->reader;
    if (!frame_reader_next(&reader->frames, next_seed(reader), block, error)) return false;
    if (block->count == 0) {
        uint64_t total = block->bytes.size == 8 ? load_u64(block->bytes.bytes) : UINT64_MAX;
        *block = (Block){0};
        stream->task->metrics.input_bytes += reader->frames.end;
        return check_end(reader, total, error);
    }
    reader->records += block->count;
    stream->task->metrics.records += block->count;
    task_set_progress(stream->task, (float)reader->frames.offset / (float)reader->frames.end);
    if (self->trusted || stream->hints.only_counts) return true;
    return values_validate(block->bytes, block->count * (stream->pairs ? 2 : 1), error) ||
           error_prefix(error, "%s is damaged: ", reader->file.path);
}

static void part_close(Stream *stream) {
    PartStream *self = (PartStream *)stream;
    reader_close(&self->reader);
    block_stream_destroy(&self->base);
    free(self);
}

Stream *part_read(const char *path, PartLabel label, bool trusted, Task *task, Error *error) {
    static const StreamOps ops = {
        .next = block_stream_next, .close = part_close, .next_block = part_next_block};
    PartStream *self = stream_new(sizeof *self, &ops, task, label.pairs, error);
    if (!self) return NULL;
    self->trusted = trusted;
    task->metrics.checkpoint_reads++;
    if (reader_open(&self->reader, path, label, task->settings->buffer_size, error)) return (Stream *)self;
    part_close((Stream *)self);
    return NULL;
}
