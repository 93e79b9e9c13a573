#include "spark/outcome.h"

#include "base/clock.h"
#include "spark/wire.h"

void outcome_write(const TaskOutcome *outcome, unsigned key_types, const Error *failure, Buffer *bytes) {
    const TaskReport *report = &outcome->report;
    wire_put_integer(bytes, failure ? failure->code : ERROR_NONE);
    wire_put_text(bytes, failure ? failure->message : "");
    wire_put_integer(bytes, report->attempt);
    wire_put_integer(bytes, (int64_t)((report->ended - report->started) * 1e9));
    wire_put(bytes, (Slice){(const char *)&report->metrics, sizeof report->metrics});
    wire_put_integer(bytes, key_types);
    wire_put_integer(bytes, (int64_t)outcome->result.count);
    wire_put_integer(bytes, (int64_t)outcome->result.output_digest);
    wire_put(bytes, buffer_slice(&outcome->result.bytes));
    wire_put(bytes, buffer_slice(&outcome->notes));
    wire_put(bytes, buffer_slice(&outcome->checkpoint_notes));
}

static bool take_copy(Slice *fields, Buffer *copy) {
    Slice field = wire_take(fields);
    if (field.size) buffer_append(copy, field.bytes, field.size);
    return !copy->failed;
}

bool outcome_read(Slice bytes, TaskOutcome *outcome, unsigned *key_types, Error *failure) {
    TaskReport *report = &outcome->report;
    ErrorCode code = (ErrorCode)wire_take_integer(&bytes);
    Slice message = wire_take(&bytes);
    report->failed = code != ERROR_NONE;
    if (report->failed) error_set(failure, code, "%.*s", (int)message.size, message.bytes);
    report->attempt = (uint32_t)wire_take_integer(&bytes);
    report->ended = clock_seconds();
    report->started = report->ended - (double)wire_take_integer(&bytes) * 1e-9;
    Slice metrics = wire_take(&bytes);
    memcpy(&report->metrics, metrics.bytes, size_min(metrics.size, sizeof report->metrics));
    *key_types = (unsigned)wire_take_integer(&bytes);
    outcome->result.count = (uint64_t)wire_take_integer(&bytes);
    outcome->result.output_digest = (uint64_t)wire_take_integer(&bytes);
    return (take_copy(&bytes, &outcome->result.bytes) && take_copy(&bytes, &outcome->notes) &&
            take_copy(&bytes, &outcome->checkpoint_notes)) ||
           error_no_memory(failure);
}
