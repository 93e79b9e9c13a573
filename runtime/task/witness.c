#include "task/witness.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "record/table.h"

#define ABSENT 0

static const char *const kind_names[] = {"file", "variable", "unknowable", "circumstance"};

/* The change time moves with every write, also one that restores the size and the modification time. */
static uint64_t stamp_of(const struct stat *status) {
    const int64_t facts[] = {status->st_size,         (int64_t)status->st_ino, status->st_mtim.tv_sec,
                             status->st_mtim.tv_nsec, status->st_ctim.tv_sec,  status->st_ctim.tv_nsec};
    return digest_of((Slice){(const char *)facts, sizeof facts});
}

Read read_of_file(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return (Read){READ_FILE, path, ABSENT};
    bool keeps_still = (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) &&
                       strncmp(path, "/proc/", 6) != 0 && strncmp(path, "/sys/", 5) != 0;
    return keeps_still ? (Read){READ_FILE, path, stamp_of(&status)} : (Read){READ_UNKNOWABLE, path, ABSENT};
}

/* A digest, so that no secret is stored. */
Read read_of_variable(const char *name) {
    const char *value = getenv(name);
    return (Read){READ_VARIABLE, name, value ? digest_of(slice_of(value)) : ABSENT};
}

static bool is_news(Witness *witness, Read read) {
    uint64_t digest = digest_chain(digest_chain_word(witness->operation, read.kind), slice_of(read.name));
    uint64_t *slot = &witness->recent[digest % COUNT_OF(witness->recent)];
    bool news = *slot != digest;
    *slot = digest;
    return news;
}

void witness_note(Witness *witness, Read read) {
    if (!is_news(witness, read)) return;
    Buffer map = {0};
    TABLE_APPEND(&map, {value_text("kind"), value_text(kind_names[read.kind])},
                 {value_text("name"), value_text(read.name)},
                 {value_text("stamp"), value_integer((int64_t)read.stamp)});
    if (map.failed)
        witness->notes->failed = true;
    else
        TABLE_APPEND(witness->notes, {value_text("operation"), value_integer(witness->operation)},
                     {value_text("read"), value_in(buffer_slice(&map))});
    buffer_destroy(&map);
}

static bool is_of_kind(Value read, ReadKind kind) {
    return value_is_text(table_field(read, "kind"), kind_names[kind]);
}

Value read_unknowable(Value read) {
    return is_of_kind(read, READ_UNKNOWABLE) ? table_field(read, "name") : value_nil();
}

bool read_has_changed(Value read, Buffer *why) {
    bool is_file = is_of_kind(read, READ_FILE);
    if (!is_file && !is_of_kind(read, READ_VARIABLE)) return false;
    Slice stored = field_string(read, "name");
    Buffer name = {0};
    buffer_append(&name, stored.bytes, stored.size);
    Read now = (is_file ? read_of_file : read_of_variable)(buffer_text(&name));
    bool changed =
        name.failed || now.kind == READ_UNKNOWABLE || now.stamp != (uint64_t)field_integer(read, "stamp", 0);
    if (changed)
        buffer_printf(why, "the %s %s has changed", is_file ? "file" : "environment variable", now.name);
    buffer_destroy(&name);
    return changed;
}

bool reads_have_changed(Slice reads, Buffer *why) {
    for (Value read; values_next(&reads, &read);)
        if (read_has_changed(read, why)) return true;
    return false;
}

bool reads_use_circumstance(Slice reads, const char *name) {
    for (Value read; values_next(&reads, &read);)
        if (is_of_kind(read, READ_CIRCUMSTANCE) && value_is_text(table_field(read, "name"), name))
            return true;
    return false;
}
