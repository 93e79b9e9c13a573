#include "spark/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define MESSAGE_LIMIT ((size_t)INT32_MAX - 16) /* a Java array's */

void wire_put(Buffer *fields, Slice bytes) {
    char size[4];
    store_u32(size, (uint32_t)bytes.size);
    buffer_append(fields, size, sizeof size);
    buffer_append(fields, bytes.bytes, bytes.size);
}

void wire_put_text(Buffer *fields, const char *text) {
    wire_put(fields, slice_of(text));
}

void wire_put_integer(Buffer *fields, int64_t integer) {
    wire_put(fields, (Slice){(const char *)&integer, sizeof integer});
}

Slice wire_take(Slice *fields) {
    if (fields->size < 4) return slice_of("");
    Slice field = {fields->bytes + 4, size_min(load_u32(fields->bytes), fields->size - 4)};
    *fields = (Slice){field.bytes + field.size, fields->size - 4 - field.size};
    return field;
}

int64_t wire_take_integer(Slice *fields) {
    Slice field = wire_take(fields);
    return field.size == 8 ? (int64_t)load_u64(field.bytes) : 0;
}

Buffer *wire_begin(Wire *wire, const char *verb) {
    buffer_clear(&wire->sending);
    wire_put(&wire->sending, (Slice){0}); /* room for the size */
    wire_put_text(&wire->sending, verb);
    return &wire->sending;
}

static bool lost(Wire *wire, Error *error) {
    wire->broken = true;
    return error_set(error, ERROR_IO, "%s has gone away", wire->in.path);
}

/* A closed pipe must be an error here, whatever the host does about SIGPIPE. */
static bool write_unsignalled(const File *pipe, Slice bytes, Error *error) {
    sigset_t pipe_signal, before;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
    bool ok = file_write(pipe, bytes, error);
    if (!ok) sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}

bool wire_send(Wire *wire, Error *error) {
    Buffer *message = &wire->sending;
    if (!buffer_check(message, error)) return false;
    if (message->size > MESSAGE_LIMIT)
        return error_set(error, ERROR_MEMORY,
                         "Spark cannot carry a broadcast, list or partition's result of over 2 GiB");
    store_u32(message->bytes, (uint32_t)message->size - 4);
    return (!wire->broken && write_unsignalled(&wire->out, buffer_slice(message), error)) ||
           lost(wire, error);
}

static bool read_exactly(Wire *wire, char *into, size_t size, Error *error) {
    for (size_t got = 0; size > 0; into += got, size -= got)
        if (wire->broken || !file_read_some(&wire->in, into, size, &got, error) || got == 0)
            return lost(wire, error);
    return true;
}

bool wire_receive(Wire *wire, Message *message, Error *error) {
    char size[4];
    if (!read_exactly(wire, size, sizeof size, error)) return false;
    buffer_clear(&wire->received);
    char *bytes = buffer_reserve(&wire->received, load_u32(size));
    if (!bytes) {
        wire->broken = true;
        return error_no_memory(error);
    }
    if (!read_exactly(wire, bytes, load_u32(size), error)) return false;
    message->fields = (Slice){bytes, load_u32(size)};
    message->verb = wire_take(&message->fields);
    return true;
}

static int64_t call_files(RemoteFiles *files, const RemoteCall *call, Slice *reply) {
    Wire *wire = (Wire *)files;
    Buffer *fields = wire_begin(wire, "file");
    wire_put_text(fields, call->verb);
    wire_put(fields, call->subject);
    wire_put(fields, call->target);
    wire_put_integer(fields, call->handle);
    wire_put_integer(fields, call->offset);
    wire_put_integer(fields, call->size);
    Message answer;
    Error error;
    if (!wire_ask(wire, &answer, &error)) {
        *reply = slice_of("Spark cannot be reached");
        return -EREMOTEIO;
    }
    int64_t result = wire_take_integer(&answer.fields);
    *reply = wire_take(&answer.fields);
    if (message_is(&answer, "done")) return result;
    return message_is(&answer, "absent")   ? -ENOENT
           : message_is(&answer, "exists") ? -EEXIST
           : message_is(&answer, "held")   ? -EWOULDBLOCK
                                           : -EREMOTEIO;
}

static File adopt(int fd, const char *peer, Error *error) {
    fcntl(fd, F_SETPIPE_SZ, (int)MIB);
    File file = {fd, memory_copy_text(peer, error)};
    if (!file.path) close(fd);
    return file;
}

bool wire_open(Wire *wire, int in, int out, const char *peer, Error *error) {
    *wire = (Wire){.files = {call_files}, .in = adopt(in, peer, error), .out = adopt(out, peer, error)};
    return wire->in.path && wire->out.path;
}

void wire_close(Wire *wire) {
    file_close(&wire->in);
    file_close(&wire->out);
    buffer_destroy(&wire->sending);
    buffer_destroy(&wire->received);
}
