/* The decoders of a manifest, of the history in it, and of a journal. */
#include <assert.h>

#include "rdd/history.h"
#include "storage/journal.h"
#include "support/fuzzed_frames.h"
#include "task/witness.h"

static void write_file(const char *folder, const char *name, Slice header, Slice body, uint64_t seed) {
    Buffer path = {0}, file = {0};
    Error error;
    buffer_printf(&path, "%s/%s", folder, name);
    buffer_append(&file, header.bytes, header.size);
    /* Half the inputs are a frame, and half the values in one. */
    if (body.size % 2)
        frame_append(&file, (Block){body, 1}, seed);
    else
        buffer_append(&file, body.bytes, body.size);
    mend_checksums(&file, header.size, seed, false);
    bool written = file_replace(path.bytes, buffer_slice(&file), false, &error);
    assert(written);
    buffer_destroy(&path);
    buffer_destroy(&file);
}

static void read_back(const char *folder) {
    Manifest manifest;
    Error error;
    Buffer notes = {0};
    if (manifest_read(&manifest, folder, &error)) {
        History history = {0};
        history_read(&history, manifest.origin);
        reads_have_changed(value_set_values(&history.reads), &notes);
        assert(!manifest_has_partitioner(&manifest) || manifest.part_count > 0);
        history_destroy(&history);
        manifest_destroy(&manifest);
    } else {
        assert(error.code == ERROR_DATA);
    }
    if (manifest_create(&manifest, false, 3, &error)) journal_read(folder, 0, &manifest, &notes);
    manifest_destroy(&manifest);
    buffer_destroy(&notes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char folder[] = "fuzzed-checkpoint", header[12] = "sparkl\0M\1";
    Error error;
    if (!folder_make(folder, &error)) return 0;
    Slice body = {(const char *)data, size};
    write_file(folder, MANIFEST_NAME, (Slice){header, sizeof header}, body, 0);
    write_file(folder, JOURNAL_NAME, (Slice){0}, body, STORED_FORMAT_VERSION);
    read_back(folder);
    return 0;
}
