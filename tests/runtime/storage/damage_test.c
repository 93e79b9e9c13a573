/* Every change of one byte, and every truncation, of a checkpoint's files is caught. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <unistd.h>

#include "record/table.h"
#include "storage/manifest.h"
#include "support/stored_parts.h"

static Scratch *scratch;
static Buffer folder, part, manifest_path;
static Manifest manifest;
static Error error;

/* A compressed block, a block stored as it is, and the end marker. */
static void write_part(void) {
    File file;
    cr_assert(file_create(&file, stored_part_path(&part, buffer_slice(&folder), 0), &error));
    PartWriter *writer = part_writer_new(&file, manifest_label(&manifest, 0), 64, &error);
    Buffer block = {0};
    for (int i = 0; i < 20; i++) value_append(&block, value_text("the same again"));
    cr_assert(part_writer_add_block(writer, (Block){buffer_slice(&block), 20}, &error));
    Value last = value_integer(7);
    cr_assert(part_writer_add_batch(writer, &(Batch){.count = 1, .values = &last}, &error));
    cr_assert(part_writer_finish(writer, &manifest.parts[0], &error));
    buffer_destroy(&block);
    part_writer_delete(writer);
    file_close(&file);
}

static void write_checkpoint(void) {
    scratch = scratch_new(NULL, &error);
    cr_assert(scratch_new_path(scratch, "checkpoint", &folder, &error) && folder_make(folder.bytes, &error));
    cr_assert(manifest_create(&manifest, false, 1, &error));
    write_part();
    cr_assert(manifest_write(&manifest, folder.bytes, true, &error));
    buffer_printf(&manifest_path, "%s/" MANIFEST_NAME, folder.bytes);
}

static void remove_checkpoint(void) {
    manifest_destroy(&manifest);
    buffer_destroy(&folder);
    buffer_destroy(&part);
    buffer_destroy(&manifest_path);
    scratch_delete(scratch);
}

TestSuite(damage, .init = write_checkpoint, .fini = remove_checkpoint);

static bool part_streams(void) {
    uint64_t records = 0, hash = 0;
    bool ok = read_whole_part(part.bytes, manifest_label(&manifest, 0), &records, &hash, &error);
    cr_assert(!ok || records == 21);
    return ok;
}

static bool checkpoint_verifies(void) {
    Manifest read;
    bool ok = manifest_read(&read, folder.bytes, &error) && manifest_verify(&read, folder.bytes, &error);
    manifest_destroy(&read);
    return ok;
}

static bool is_caught(const char *path, bool (*reads)(void)) {
    return !reads() && error.code == ERROR_DATA && strstr(error.message, path);
}

static void damage_in_every_way(const char *path, bool (*reads)(void)) {
    Buffer whole = {0};
    cr_assert(reads() && file_read_whole(path, MIB, &whole, &error));
    FILE *file = fopen(path, "r+b");
    int fd = fileno(file);
    for (size_t at = 0; at < whole.size; at++) {
        for (int change = 1; change <= 256; change++) {
            char byte = (char)(whole.bytes[at] + change); /* the last puts it back */
            bool as_wanted =
                pwrite(fd, &byte, 1, (off_t)at) == 1 && (change < 256 ? is_caught(path, reads) : reads());
            if (!as_wanted) cr_assert_fail("byte %zu plus %d: %s", at, change, error.message);
        }
    }
    cr_assert(pwrite(fd, "", 1, (off_t)whole.size) == 1 && is_caught(path, reads));
    for (size_t size = whole.size; size-- > 0;)
        cr_assert(ftruncate(fd, (off_t)size) == 0 && is_caught(path, reads), "cut to %zu", size);
    cr_assert_eq(fclose(file), 0);
    buffer_destroy(&whole);
}

Test(damage, to_a_part_is_caught_by_reading) {
    damage_in_every_way(part.bytes, part_streams);
}

Test(damage, to_a_part_is_caught_by_verifying) {
    damage_in_every_way(part.bytes, checkpoint_verifies);
}

Test(damage, to_a_manifest_is_caught) {
    damage_in_every_way(manifest_path.bytes, checkpoint_verifies);
}

Test(damage, a_part_of_another_checkpoint_is_refused) {
    manifest.identity++;
    cr_assert(is_caught(part.bytes, part_streams));
}
