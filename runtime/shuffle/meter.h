/* Where an operator may decide to spill. The ends of batches will not do: they depend on whether a function
 * is compiled yet, and so on timing, and a spill changes the order of keys and of adding floats. A meter
 * cuts a stream of pairs at marks that depend on the records alone. */
#pragma once

#include "task/stream.h"

/* Accepts NULL, and a meter, which it returns as it is. A meter may be read again after its end. */
Stream *meter_open(Stream *input, Error *error);

/* Of the meter's latest batch. */
typedef struct Reading {
    bool ends_at_mark;
    size_t value_bytes; /* of its strings and tables, without the keys */
} Reading;

Reading meter_reading(const Stream *meter);
