#include "storage/manifest.h"

#include <stdlib.h>

#include "base/digest.h"
#include "base/random.h"
#include "record/table.h"

/* The file is the magic, a u32 version, and one frame that holds one map. */
static const char MAGIC[8] = {'s', 'p', 'a', 'r', 'k', 'l', '\0', 'M'};
enum { HEADER_SIZE = 12, PART_WORDS = 3 };

bool manifest_create(Manifest *manifest, bool pairs, uint32_t part_count, Error *error) {
    *manifest = (Manifest){.identity = random_identity(), .pairs = pairs, .part_count = part_count};
    manifest->parts = memory_new(part_count, sizeof(PartInfo), error);
    return manifest->parts != NULL;
}

void manifest_destroy(Manifest *manifest) {
    free(manifest->parts);
    buffer_destroy(&manifest->bytes);
    *manifest = (Manifest){0};
}

const char *stored_part_path(Buffer *path, Slice folder, uint32_t partition) {
    buffer_clear(path);
    buffer_printf(path, "%.*s/" PART_NAME_FORMAT, (int)folder.size, folder.bytes, partition);
    return buffer_text(path);
}

static void encode_parts(const Manifest *manifest, Buffer *list) {
    size_t begun = list_begin(list);
    for (uint32_t i = 0; i < manifest->part_count; i++) {
        const PartInfo *part = &manifest->parts[i];
        value_append(list, value_integer((int64_t)part->records));
        value_append(list, value_integer((int64_t)part->size));
        value_append(list, value_integer((int64_t)part->digest));
    }
    list_end(list, begun, (size_t)manifest->part_count * PART_WORDS);
}

static void encode(const Manifest *manifest, Buffer *file) {
    Buffer parts = {0}, map = {0};
    encode_parts(manifest, &parts);
    if (!parts.failed)
        TABLE_APPEND(&map, {value_text("identity"), value_integer((int64_t)manifest->identity)},
                     {value_text("pairs"), value_boolean(manifest->pairs)},
                     {value_text("parts"), value_in(buffer_slice(&parts))},
                     {value_text("partitioner"), manifest->partitioner},
                     {value_text("origin"), manifest->origin});
    char version[4];
    store_u32(version, STORED_FORMAT_VERSION);
    buffer_append(file, MAGIC, sizeof MAGIC);
    buffer_append(file, version, sizeof version);
    frame_append(file, (Block){buffer_slice(&map), 1}, 0);
    if (parts.failed || map.failed) file->failed = true;
    buffer_destroy(&parts);
    buffer_destroy(&map);
}

bool manifest_write(const Manifest *manifest, const char *folder, bool durable, Error *error) {
    Buffer path = {0}, content = {0};
    buffer_printf(&path, "%s/" MANIFEST_NAME, folder);
    encode(manifest, &content);
    bool ok = buffer_check(&path, error) && buffer_check(&content, error) &&
              file_replace(buffer_text(&path), buffer_slice(&content), durable, error);
    buffer_destroy(&path);
    buffer_destroy(&content);
    return ok;
}

static bool malformed(const File *file, Error *error) {
    return error_set(error, ERROR_DATA, "%s is damaged, or is not a manifest of sparkl's", file->path);
}

static bool read_map(const File *file, Buffer *map, Error *error) {
    char header[HEADER_SIZE];
    uint64_t size;
    size_t got;
    if (!file_size(file, &size, error) || !file_read_at(file, header, sizeof header, 0, &got, error))
        return false;
    if (got < HEADER_SIZE || size < HEADER_SIZE || memcmp(header, MAGIC, sizeof MAGIC) != 0)
        return malformed(file, error);
    if (!stored_version_check(load_u32(header + sizeof MAGIC), file->path, error)) return false;
    FrameReader frames = frame_reader(file, HEADER_SIZE, size, 4 * KIB);
    Block block;
    bool ok =
        frame_reader_next(&frames, 0, &block, error) &&
        ((frame_reader_at_end(&frames) && values_validate(block.bytes, 1, error)) || malformed(file, error));
    if (ok) buffer_append(map, block.bytes.bytes, block.bytes.size);
    frame_reader_destroy(&frames);
    return ok && buffer_check(map, error);
}

static bool decode_parts(Manifest *manifest, Value list) {
    TableCursor cursor = table_cursor(list);
    for (uint32_t i = 0; i < manifest->part_count; i++) {
        Value words[PART_WORDS];
        for (size_t j = 0; j < PART_WORDS; j++)
            if (!table_next_item(&cursor, &words[j]) || words[j].kind != VALUE_INTEGER) return false;
        manifest->parts[i] =
            (PartInfo){(uint64_t)words[0].integer, (uint64_t)words[1].integer, (uint64_t)words[2].integer};
    }
    return cursor.index == cursor.count;
}

static bool decode(Manifest *manifest, const File *file, Error *error) {
    Value map = value_in(buffer_slice(&manifest->bytes));
    Value parts = table_field(map, "parts");
    if (parts.kind != VALUE_LIST || table_count(parts) / PART_WORDS > PARTITION_LIMIT)
        return malformed(file, error);
    manifest->identity = (uint64_t)field_integer(map, "identity", 0);
    manifest->pairs = field_boolean(map, "pairs", false);
    manifest->part_count = table_count(parts) / PART_WORDS;
    manifest->partitioner = table_field(map, "partitioner");
    manifest->origin = table_field(map, "origin");
    manifest->parts = memory_new(manifest->part_count, sizeof(PartInfo), error);
    if (!manifest->parts) return false;
    bool counts_agree =
        field_integer(manifest->partitioner, "count", manifest->part_count) == manifest->part_count;
    return (counts_agree && decode_parts(manifest, parts)) || malformed(file, error);
}

bool manifest_read(Manifest *manifest, const char *folder, Error *error) {
    *manifest = (Manifest){0};
    Buffer path = {0};
    File file = {0};
    buffer_printf(&path, "%s/" MANIFEST_NAME, folder);
    bool ok = buffer_check(&path, error) && file_open(&file, buffer_text(&path), error) &&
              read_map(&file, &manifest->bytes, error) && decode(manifest, &file, error);
    file_close(&file);
    buffer_destroy(&path);
    if (!ok) manifest_destroy(manifest);
    return ok;
}

bool manifest_verify(const Manifest *manifest, const char *folder, Error *error) {
    Buffer path = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < manifest->part_count; i++) {
        stored_part_path(&path, slice_of(folder), i);
        ok = buffer_check(&path, error) &&
             part_verify(path.bytes, manifest_label(manifest, i), manifest->parts[i], error);
    }
    buffer_destroy(&path);
    return ok;
}

uint64_t manifest_records(const Manifest *manifest) {
    uint64_t records = 0;
    for (uint32_t i = 0; i < manifest->part_count; i++) records += manifest->parts[i].records;
    return records;
}

uint64_t manifest_digest(const Manifest *manifest) {
    uint64_t digest = manifest->pairs;
    for (uint32_t i = 0; i < manifest->part_count; i++)
        digest = digest_chain_word(digest, manifest->parts[i].digest);
    return digest;
}

bool manifest_has_partitioner(const Manifest *manifest) {
    Value kind = table_field(manifest->partitioner, "kind"),
          bounds = table_field(manifest->partitioner, "bounds");
    if (!manifest->pairs || field_integer(manifest->partitioner, "count", 0) < 1) return false;
    return value_is_text(kind, "hash") || (value_is_text(kind, "range") && bounds.kind == VALUE_LIST &&
                                           table_count(bounds) < manifest->part_count);
}
