#include "task/witness.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "record/table.h"

#define ABSENT 0

/* The change time moves with every write, also one that restores the size and the modification time. */
static uint64_t stamp_of(const struct stat *status) {
    const int64_t facts[] = {status->st_size,         (int64_t)status->st_ino, status->st_mtim.tv_sec,
                             status->st_mtim.tv_nsec, status->st_ctim.tv_sec,  status->st_ctim.tv_nsec};
    return digest_of((Slice){(const char *)facts, sizeof facts});
}

static uint64_t file_stamp(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? stamp_of(&status) : ABSENT;
}

/* A digest, so that no secret is stored. */
static uint64_t variable_stamp(const char *name) {
    const char *value = getenv(name);
    return value ? digest_of(slice_of(value)) : ABSENT;
}

static bool is_news(Witness *witness, const char *kind, const char *name) {
    uint64_t digest = digest_chain(digest_chain(witness->operation, slice_of(kind)), slice_of(name));
    uint64_t *slot = &witness->recent[digest % COUNT_OF(witness->recent)];
    bool news = *slot != digest;
    *slot = digest;
    return news;
}

static void post(const Witness *witness, const char *kind, const char *name, uint64_t stamp) {
    Buffer read = {0};
    TABLE_APPEND(&read, {value_text("kind"), value_text(kind)}, {value_text("name"), value_text(name)},
                 {value_text("stamp"), value_integer((int64_t)stamp)});
    if (read.failed)
        witness->notes->failed = true;
    else
        TABLE_APPEND(witness->notes, {value_text("operation"), value_integer(witness->operation)},
                     {value_text("read"), value_in(buffer_slice(&read))});
    buffer_destroy(&read);
}

void witness_unknowable(Witness *witness, const char *what) {
    if (is_news(witness, "unknowable", what)) post(witness, "unknowable", what, ABSENT);
}

void witness_file(Witness *witness, const char *path) {
    if (!is_news(witness, "file", path)) return;
    struct stat status;
    if (stat(path, &status) != 0)
        post(witness, "file", path, ABSENT);
    else if ((S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) && strncmp(path, "/proc/", 6) != 0 &&
             strncmp(path, "/sys/", 5) != 0)
        post(witness, "file", path, stamp_of(&status));
    else
        witness_unknowable(witness, path);
}

void witness_variable(Witness *witness, const char *name) {
    if (is_news(witness, "variable", name)) post(witness, "variable", name, variable_stamp(name));
}

Value read_unknowable(Value read) {
    return value_is_text(table_field(read, "kind"), "unknowable") ? table_field(read, "name") : value_nil();
}

bool read_has_changed(Value read, Buffer *why) {
    if (read_unknowable(read).kind != VALUE_NIL) return false;
    bool is_file = value_is_text(table_field(read, "kind"), "file");
    Slice stored = field_string(read, "name");
    Buffer name = {0};
    buffer_append(&name, stored.bytes, stored.size);
    uint64_t stamp = (is_file ? file_stamp : variable_stamp)(buffer_text(&name));
    bool changed = name.failed || stamp != (uint64_t)field_integer(read, "stamp", 0);
    if (changed)
        buffer_printf(why, "the %s %s has changed", is_file ? "file" : "environment variable",
                      buffer_text(&name));
    buffer_destroy(&name);
    return changed;
}

bool reads_have_changed(Slice reads, Buffer *why) {
    for (Value read; values_next(&reads, &read);)
        if (read_has_changed(read, why)) return true;
    return false;
}
