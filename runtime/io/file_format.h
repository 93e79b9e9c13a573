/* The input formats that read files share their splits and their reader. A split is a list of segments, and
 * a segment is one of:
 *
 *   a whole file;
 *   a range of a plain file, whose ends the task moves to the next record's start;
 *   a piece of a file that can only be read in order, which the task gets from the relay (relay.h).
 *
 * So a FileFormat only has to find where a record starts, and to parse records from a window of bytes. */
#pragma once

#include "io/input_format.h"
#include "io/source.h"

#define RECORD_LIMIT (256 * MIB) /* of a line, a row or a JSON value */
#define HEAD_BYTES (256 * KIB)   /* how much of a file `begin` sees */

typedef struct Segment {
    SourceFile file;
    uint64_t start, end; /* of the content, before they are moved; `end` is SEGMENT_REST for the last */
    uint64_t piece_size; /* not 0 for a piece */
} Segment;

#define SEGMENT_REST ((uint64_t)INT64_MAX)

/* The part of a segment that is in memory. */
typedef struct Window {
    Buffer bytes;
    size_t position; /* of the first record not yet read */
    uint64_t offset; /* in the content, of the first byte */
    bool last;       /* nothing of the segment follows */
    bool ends_file;  /* nothing of the file follows the segment */
} Window;

static inline Slice window_rest(const Window *window) {
    return (Slice){window->bytes.bytes + window->position, window->bytes.size - window->position};
}

/* A format's own reader starts with this. */
typedef struct FileReader {
    Stream stream;
    const struct FileFormat *format;
    Value options;
    SourceOptions source_options;
    bool skips_errors;

    Segment segment;
    Window window;
    BatchBuilder batch;             /* has room for BATCH_RECORDS */
    uint32_t starts[BATCH_RECORDS]; /* where in the window each of its records starts */
    size_t batch_limit; /* under `wants_few` it starts small, so that a later bad record is not met */

    /* Private to file_reader.c. */
    TableCursor segments;
    Source source;
    Arena names;
    uint64_t first_offset; /* of the segment's first record */
    size_t charged;        /* to the task's budget */
} FileReader;

/* Bytes around a place where a file is to be cut. */
typedef struct Probe {
    Slice bytes;
    size_t cut;       /* not 0 */
    uint64_t offset;  /* in the content, of the first byte */
    bool from_record; /* the first byte starts a record */
} Probe;

typedef enum Boundary { BOUNDARY_FOUND, BOUNDARY_LOOK_AHEAD, BOUNDARY_LOOK_BEHIND } Boundary;

typedef struct FileFormat {
    InputFormat input; /* with file_format_split and file_format_open */
    size_t reader_size;
    bool binary;
    bool pairs;
    size_t record_limit;
    /* Optional: reads the options. */
    bool (*open)(FileReader *reader, Error *error);
    /* Optional: looks at the head of a file, in the window, and moves the position to its first record. */
    bool (*begin)(FileReader *reader, Error *error);
    /* Optional, on the driver: whether boundaries in a file with this head are found only from its start. */
    bool (*reads_in_order)(Value options, const char *name, Slice head);
    /* Finds the start of a record at or after the cut, and before the end of the bytes. A later cut never
     * gives an earlier start, and seeing more bytes never gives another. If NULL, files are not cut. */
    Boundary (*find_boundary)(const FileReader *reader, Probe probe, size_t *start);
    /* Adds records to the empty batch, and moves the position past them. If it does neither, the window
     * needs more; so a last window must be read to its end. Under `only_counts` it may just set the count. */
    bool (*read)(FileReader *reader, Error *error);
    void (*close)(FileReader *reader); /* optional */
} FileFormat;

extern const FileFormat lines_format, whole_text_format, binary_format, csv_format, json_format;

/* FileFormat.find_boundary for records that are lines. */
Boundary text_find_line(Probe probe, size_t *start);

bool file_format_split(const InputFormat *format, const SplitRequest *request, Splits *splits, Error *error);
Stream *file_format_open(const InputFormat *input, Value options, Value split, Task *task, Error *error);

/* These two keep texts in `arena`. */
bool source_options_read(const FileFormat *format, Value options, SourceOptions *read, Arena *arena,
                         Error *error);
bool segment_read(Value encoded, Segment *segment, Arena *arena, Error *error);

static inline void file_reader_add(FileReader *reader, size_t start, Value record) {
    reader->starts[reader->batch.count] = (uint32_t)start;
    reader->batch.values[reader->batch.count++] = record;
}

#define SHORT_TEXT COPY_PADDING

/* value_write for a string of at most SHORT_TEXT bytes. It reads and writes that many, whatever the size. */
static inline char *short_text_write(char *to, Slice text) {
    *to = (char)(TAG_SHORT_STRING + text.size);
    copy_chunk(to + 1, text.bytes);
    return to + 1 + text.size;
}

/* For `begin`, if the head is too short: doubles it. */
bool file_reader_read_more(FileReader *reader, Error *error);
/* Puts "path:line: " for a position in the window before the error's message, and returns false. */
bool file_reader_blame(FileReader *reader, size_t position, Error *error);
/* For a record that `error` finds fault with: counts it if the user chose to skip those, or else blames it.
 */
bool file_reader_reject(FileReader *reader, size_t position, Error *error);

/* Gives the content from `from` to `to`, or less if it ends sooner. */
typedef bool (*Fetch)(void *data, uint64_t from, uint64_t to, Slice *bytes, Error *error);

typedef struct Cut {
    uint64_t known;   /* the start of a record */
    uint64_t wanted;  /* where to cut */
    uint64_t give_up; /* a start from here on is of no use, so the search may end here */
    Fetch fetch;
    void *data;
} Cut;

/* The start of a record at or after the wanted place, or else the end of the content. */
bool file_reader_find_start(FileReader *reader, Cut cut, uint64_t *start, Error *error);
