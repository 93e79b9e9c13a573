#include "storage/journal.h"

#include "record/table.h"

void part_note_append(Buffer *notes, uint32_t partition, PartInfo info, Value rdd, Value path) {
    TABLE_APPEND(notes, {value_text("part"), value_integer(partition)},
                 {value_text("records"), value_integer((int64_t)info.records)},
                 {value_text("size"), value_integer((int64_t)info.size)},
                 {value_text("digest"), value_integer((int64_t)info.digest)}, {value_text("rdd"), rdd},
                 {value_text("path"), path});
}

PartInfo part_note_info(Value note) {
    return (PartInfo){(uint64_t)field_integer(note, "records", 0), (uint64_t)field_integer(note, "size", 0),
                      (uint64_t)field_integer(note, "digest", 0)};
}

bool journal_add(const File *journal, Slice notes, Error *error) {
    if (notes.size == 0) return true;
    Buffer frame = {0};
    frame_append(&frame, (Block){notes, values_count(notes)}, STORED_FORMAT_VERSION);
    bool ok = buffer_check(&frame, error) && file_write(journal, buffer_slice(&frame), error);
    buffer_destroy(&frame);
    return ok;
}

static void append_opening(Buffer *opening, uint64_t key, const Manifest *manifest, Slice notes) {
    TABLE_APPEND(opening, {value_text("key"), value_integer((int64_t)key)},
                 {value_text("identity"), value_integer((int64_t)manifest->identity)});
    for (uint32_t i = 0; i < manifest->part_count; i++)
        if (manifest->parts[i].size)
            part_note_append(opening, i, manifest->parts[i], value_nil(), value_nil());
    buffer_append(opening, notes.bytes, notes.size);
}

bool journal_start(File *journal, const char *folder, uint64_t key, const Manifest *manifest, Slice notes,
                   Error *error) {
    Buffer path = {0}, opening = {0};
    buffer_printf(&path, "%s/" JOURNAL_NAME, folder);
    append_opening(&opening, key, manifest, notes);
    vfs_unlink(buffer_text(&path));
    bool ok = buffer_check(&path, error) && buffer_check(&opening, error) &&
              file_create(journal, path.bytes, error) && journal_add(journal, buffer_slice(&opening), error);
    buffer_destroy(&path);
    buffer_destroy(&opening);
    return ok;
}

static bool next_entry(FrameReader *frames, Slice *entry) {
    Block block;
    Error ignored; /* the journal ends where it cannot be read */
    bool ok = !frame_reader_at_end(frames) &&
              frame_reader_next(frames, STORED_FORMAT_VERSION, &block, &ignored) &&
              values_validate(block.bytes, block.count, &ignored);
    if (ok) *entry = block.bytes;
    return ok;
}

static void take_entry(Slice entry, Manifest *manifest, Buffer *notes) {
    for (Value note; values_next(&entry, &note);) {
        int64_t part = field_integer(note, "part", -1);
        if (part < 0)
            value_append(notes, note);
        else if (part < manifest->part_count && !manifest->parts[part].size)
            manifest->parts[part] = part_note_info(note);
    }
}

static bool read_entries(FrameReader *frames, uint64_t key, Manifest *manifest, Buffer *notes) {
    Slice entry;
    Value opening;
    if (!next_entry(frames, &entry) || !values_next(&entry, &opening) ||
        field_integer(opening, "key", (int64_t)~key) != (int64_t)key)
        return false;
    manifest->identity = (uint64_t)field_integer(opening, "identity", 0);
    do take_entry(entry, manifest, notes);
    while (next_entry(frames, &entry));
    return !notes->failed;
}

bool journal_read(const char *folder, uint64_t key, Manifest *manifest, Buffer *notes) {
    Buffer path = {0};
    buffer_printf(&path, "%s/" JOURNAL_NAME, folder);
    File file = {0};
    uint64_t size = 0;
    Error ignored;
    bool ok = file_open(&file, buffer_text(&path), &ignored) && file_size(&file, &size, &ignored);
    FrameReader frames = frame_reader(&file, 0, size, 64 * KIB);
    ok = ok && read_entries(&frames, key, manifest, notes);
    frame_reader_destroy(&frames);
    file_close(&file);
    buffer_destroy(&path);
    return ok;
}
