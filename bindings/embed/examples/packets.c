/* packets SCRIPT CAPTURE [ARGUMENT...]: runs a Lua script over a capture file of tcpdump's.
 *
 * The script finds the RDD `packets`, whose records are {time = seconds, length = on the wire, data = the
 * captured bytes}, and may call net.address(bytes) on an IPv4 or IPv6 address. It runs restricted, and Ctrl-C
 * cancels it. talkers.lua is such a script. */
#include <arpa/inet.h>
#include <signal.h>
#include <sparkl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC 0xa1b2c3d4 /* pcap, with microseconds, in this machine's byte order */
#define FILE_HEADER_SIZE 24
#define LARGEST_PACKET 262144
#define LARGEST_SPLIT (32 << 20)
#define BATCH 256

typedef struct Header {
    uint32_t seconds, microseconds, captured, length;
} Header;

typedef struct Reader {
    FILE *file;
    int64_t left; /* bytes of the split */
    char data[LARGEST_PACKET];
} Reader;

static bool read_header(FILE *file, Header *header) {
    return fread(header, sizeof *header, 1, file) == 1 && header->captured <= LARGEST_PACKET;
}

/* Packets have no mark to search for, so the driver walks from header to header. A split is {offset, size}.
 */
static void cut_splits(FILE *file, int64_t size, size_t min_partitions, sparkl_output *splits) {
    int64_t goal = size / (int64_t)min_partitions, start = FILE_HEADER_SIZE;
    for (int64_t end = start; end < size;) {
        Header header;
        if (fseeko(file, end, SEEK_SET) != 0 || !read_header(file, &header) ||
            size - end < (int64_t)sizeof header + header.captured) {
            sparkl_fail(splits, "the capture is damaged at byte %lld", (long long)end);
            return;
        }
        end += (int64_t)sizeof header + header.captured;
        if (end < size && end - start < goal && end - start < LARGEST_SPLIT) continue;
        sparkl_value range[] = {sparkl_integer(start), sparkl_integer(end - start)};
        sparkl_emit(splits, sparkl_list(splits, range, 2));
        start = end;
    }
}

static void split_capture(void *path, sparkl_value argument, size_t min_partitions, sparkl_output *splits) {
    (void)argument;
    FILE *file = fopen(path, "rb");
    struct stat status;
    uint32_t header[FILE_HEADER_SIZE / 4];
    if (!file || fstat(fileno(file), &status) != 0)
        sparkl_fail(splits, "cannot open %s", (char *)path);
    else if (fread(header, sizeof header, 1, file) != 1 || header[0] != MAGIC)
        sparkl_fail(splits, "%s is not a pcap file", (char *)path);
    else
        cut_splits(file, status.st_size, min_partitions, splits);
    if (file) fclose(file);
}

static void close_split(void *data) {
    Reader *reader = data;
    if (reader && reader->file) fclose(reader->file);
    free(reader);
}

static void *open_split(void *path, sparkl_value split, sparkl_output *output) {
    sparkl_value range[2];
    sparkl_unpack(split, NULL, range);
    Reader *reader = malloc(sizeof *reader);
    if (reader && (reader->file = fopen(path, "rb")) &&
        fseeko(reader->file, range[0].integer, SEEK_SET) == 0) {
        reader->left = range[1].integer;
        return reader;
    }
    close_split(reader);
    sparkl_fail(output, "cannot read %s", (char *)path);
    return NULL;
}

static void read_packets(void *data, sparkl_output *records) {
    static const char *const names[] = {"time", "length", "data"};
    Reader *reader = data;
    for (int i = 0; i < BATCH && reader->left > 0; i++) {
        Header header;
        if (!read_header(reader->file, &header) ||
            fread(reader->data, 1, header.captured, reader->file) != header.captured) {
            sparkl_fail(records, "the capture changed while it was read");
            return;
        }
        reader->left -= (int64_t)sizeof header + header.captured;
        sparkl_value fields[] = {sparkl_float(header.seconds + header.microseconds / 1e6),
                                 sparkl_integer(header.length), sparkl_string(reader->data, header.captured)};
        sparkl_emit(records, sparkl_map(records, names, fields, 3));
    }
}

static void format_address(void *data, const sparkl_value *arguments, size_t count, sparkl_output *output) {
    (void)data;
    size_t size = count == 1 && arguments[0].type == SPARKL_STRING ? arguments[0].size : 0;
    char text[INET6_ADDRSTRLEN];
    if ((size == 4 || size == 16) &&
        inet_ntop(size == 4 ? AF_INET : AF_INET6, arguments[0].bytes, text, sizeof text))
        sparkl_emit(output, sparkl_string(text, strlen(text)));
    else
        sparkl_fail(output, "an address is a string of 4 or 16 bytes");
}

static sparkl_context *context;

static void interrupt(int number) {
    (void)number;
    sparkl_cancel(context); // NOLINT(bugprone-signal-handler): sparkl.h says that it is safe here
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("usage: packets SCRIPT CAPTURE [ARGUMENT...]\n", stderr);
        return 2;
    }
    sparkl_format pcap = {.name = "pcap",
                          .split = split_capture,
                          .open = open_split,
                          .read = read_packets,
                          .close = close_split,
                          .data = argv[2]};
    context = sparkl_new();
    signal(SIGINT, interrupt);
    bool failed = sparkl_configure(context, "restricted", "true") || sparkl_add_format(context, &pcap) ||
                  sparkl_add_function(context, "net", "address", format_address, NULL) ||
                  sparkl_run_string(context, "packets = sc:input('pcap')") ||
                  sparkl_set_arguments(context, argc - 3, argv + 3) || sparkl_run_file(context, argv[1]);
    signal(SIGINT, SIG_DFL);
    if (failed) fprintf(stderr, "packets: %s\n", sparkl_error(context));
    sparkl_close(context);
    return failed;
}
