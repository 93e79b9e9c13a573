/* Messages between sparkl and the Java bridge, over a pair of pipes. A message is a u32 size and then fields;
 * a field is a u32 size and then bytes. The first field is the verb, and an integer is a field of 8 bytes.
 * java/sparkl/Wire.java is the other end. */
#pragma once

#include "base/file.h"
#include "sparkl.h"

/* The driver, the bridge and the workers must all be of one release. */
#define WIRE_VERSION "sparkl " SPARKL_VERSION

void wire_put(Buffer *fields, Slice bytes);
void wire_put_text(Buffer *fields, const char *text);
void wire_put_integer(Buffer *fields, int64_t integer);
/* Past the last field, these give an empty one and 0. */
Slice wire_take(Slice *fields);
int64_t wire_take_integer(Slice *fields);

typedef struct Wire {
    RemoteFiles files; /* Hadoop's, served by the other end */
    File in, out;
    Buffer sending, received;
    bool broken; /* a transfer failed, so the two ends are out of step */
} Wire;

/* Takes the descriptors. `peer` names the other end in errors. */
bool wire_open(Wire *wire, int in, int out, const char *peer, Error *error);
void wire_close(Wire *wire);

/* Starts a message; the caller adds fields to what this returns, and then sends. */
Buffer *wire_begin(Wire *wire, const char *verb);
bool wire_send(Wire *wire, Error *error);

typedef struct Message {
    Slice verb, fields; /* valid until the next is received */
} Message;

bool wire_receive(Wire *wire, Message *message, Error *error);

static inline bool wire_ask(Wire *wire, Message *reply, Error *error) {
    return wire_send(wire, error) && wire_receive(wire, reply, error);
}

static inline bool message_is(const Message *message, const char *verb) {
    return slice_equal(message->verb, slice_of(verb));
}
