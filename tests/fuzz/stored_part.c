/* The decoders of frames and blocks, behind a sound header. */
#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/digest.h"
#include "support/fuzzed_frames.h"
#include "support/stored_parts.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char header[28] = "sparkl\0P\1", path[32];
    PartLabel label = {.pairs = size % 2};
    header[12] = (char)label.pairs;
    Buffer file = {0};
    buffer_append(&file, header, sizeof header);
    buffer_append(&file, data, size);
    mend_checksums(&file, sizeof header, digest_of((Slice){header, sizeof header}), true);
    int fd = memfd_create("part", 0);
    ssize_t written = write(fd, file.bytes, file.size);
    assert(written == (ssize_t)file.size);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    uint64_t records = 0, hash = 0;
    Error error;
    bool whole = read_whole_part(path, label, &records, &hash, &error);
    assert(whole ? part_verify(path, label, (PartInfo){.records = records}, &error)
                 : error.code == ERROR_DATA);
    close(fd);
    buffer_destroy(&file);
    return 0;
}
