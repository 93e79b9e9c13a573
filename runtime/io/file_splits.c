/* Cuts files into splits of about the same work, for any FileFormat. Small files share a split. */
#include <assert.h>
#include <math.h>

#include "io/file_format.h"
#include "io/pipe_copy.h"

#define SMALLEST_SPLIT MIB
#define LARGEST_SPLIT (128 * MIB)
#define LARGEST_PIECE (32 * MIB)
#define SPLITS_PER_WORKER 2 /* few, since each combines its keys before a shuffle */
#define OPEN_COST (4 * KIB) /* opening a file takes about as long as reading this much */
#define USUAL_COMPRESSION 4
#define SAMPLE_BYTES MIB /* decoded to guess a compressed file's size */

typedef struct Planner {
    const FileFormat *format;
    const SplitRequest *request;
    SourceOptions source_options;
    Splits *splits;
    Arena arena;

    uint64_t total;      /* the work of all the files, in bytes */
    uint64_t split_size; /* what the user asked for, or 0 */
    uint64_t count;      /* of splits to aim at */
    size_t file_count;
    uint64_t placed, next_cut, cuts; /* `placed` and `next_cut` count work, like `total` */

    Buffer segments; /* of the split that is being filled */
    size_t segment_count;
    uint64_t segment_bytes;
    Buffer hosts; /* the list of those that hold its first segment */
} Planner;

static uint64_t divide_up(uint64_t a, uint64_t b) {
    assert(b > 0);
    return a / b + (a % b != 0);
}

bool source_options_read(const FileFormat *format, Value options, SourceOptions *read, Arena *arena,
                         Error *error) {
    Slice encoding = field_string(options, "encoding");
    *read = (SourceOptions){.binary = format->binary};
    if (!encoding.bytes) return true;
    read->encoding = arena_copy_text(arena, encoding);
    return read->encoding || error_no_memory(error);
}

static void segment_append(Buffer *buffer, const Segment *segment) {
    const SourceFile *file = &segment->file;
    const uint64_t numbers[] = {file->size,   file->inode,    file->modified, file->version,
                                file->sample, segment->start, segment->end,   segment->piece_size};
    size_t list = list_begin(buffer);
    value_append(buffer, value_text(file->name));
    value_append(buffer, value_text(file->path == file->name ? "" : file->path));
    value_append(buffer, value_string((const char *)file->parts, file->part_count * sizeof *file->parts));
    for (size_t i = 0; i < COUNT_OF(numbers); i++) value_append(buffer, value_integer((int64_t)numbers[i]));
    list_end(buffer, list, 3 + COUNT_OF(numbers));
}

bool segment_read(Value encoded, Segment *segment, Arena *arena, Error *error) {
    SourceFile *file = &segment->file;
    uint64_t *const numbers[] = {&file->size,   &file->inode,    &file->modified, &file->version,
                                 &file->sample, &segment->start, &segment->end,   &segment->piece_size};
    TableCursor cursor = table_cursor(encoded);
    Value name = {0}, path = {0}, parts = {0}, number = {0};
    assert(cursor.count == 3 + COUNT_OF(numbers));
    table_next_item(&cursor, &name);
    table_next_item(&cursor, &path);
    table_next_item(&cursor, &parts);
    *file = (SourceFile){.part_count = parts.size / sizeof *file->parts};
    if (parts.size) memcpy(file->parts, parts.bytes, parts.size);
    for (size_t i = 0; i < COUNT_OF(numbers) && table_next_item(&cursor, &number); i++)
        *numbers[i] = (uint64_t)number.integer;
    file->name = arena_copy_text(arena, value_slice(name));
    file->path = path.size ? arena_copy_text(arena, value_slice(path)) : file->name;
    return (file->name && file->path) || error_no_memory(error);
}

static void find_hosts(const Segment *segment, uint64_t bytes, Buffer *list) {
    Buffer names = {0};
    vfs_hosts(segment->file.path, segment->piece_size ? 0 : segment->start, bytes, &names);
    size_t begun = list_begin(list), count = 0;
    for (const char *name = NULL; !names.failed && names_next(&names, &name); count++)
        value_append(list, value_text(name));
    list_end(list, begun, count);
    if (count == 0 || list->failed) buffer_clear(list);
    buffer_destroy(&names);
}

static void add_segment(Planner *planner, Segment segment, uint64_t bytes) {
    if (planner->segment_count == 0) find_hosts(&segment, bytes, &planner->hosts);
    if (planner->segment_count++ == 0) list_begin(&planner->segments);
    segment_append(&planner->segments, &segment);
    planner->segment_bytes += bytes;
}

static bool end_split(Planner *planner, Error *error) {
    if (planner->segment_count == 0) list_begin(&planner->segments);
    list_end(&planner->segments, 0, planner->segment_count);
    bool ok = buffer_check(&planner->segments, error) &&
              splits_add(planner->splits, value_in(buffer_slice(&planner->segments)),
                         value_in(buffer_slice(&planner->hosts)), planner->segment_bytes, error);
    buffer_clear(&planner->segments);
    buffer_clear(&planner->hosts);
    planner->segment_count = planner->segment_bytes = 0;
    return ok;
}

static uint64_t cut_place(const Planner *planner, uint64_t nth) {
    if (planner->split_size) return nth * planner->split_size;
    return planner->total / planner->count * nth + size_min(nth, planner->total % planner->count);
}

/* Counts work as placed, and ends the split if that fills it. */
static bool advance(Planner *planner, uint64_t work, Error *error) {
    planner->placed += work;
    if (planner->placed < planner->next_cut || planner->placed >= planner->total) return true;
    while (planner->next_cut <= planner->placed) planner->next_cut = cut_place(planner, ++planner->cuts);
    return planner->segment_count == 0 || end_split(planner, error);
}

static uint64_t guess_size(const SourceFile *file) {
    return compression_of_suffix(file->name) ? file->size * USUAL_COMPRESSION : file->size;
}

static uint64_t open_cost(const Planner *planner) {
    return planner->split_size || planner->file_count <= planner->count ? 0 : OPEN_COST;
}

static uint64_t work_of(const Planner *planner, const SourceFile *file) {
    return guess_size(file) + open_cost(planner);
}

static bool place_ranges(Planner *planner, const SourceFile *file, Error *error) {
    for (uint64_t start = 0; start < file->size;) {
        uint64_t size = size_min(file->size - start, planner->next_cut - planner->placed);
        bool last = start + size == file->size;
        add_segment(planner, (Segment){*file, start, last ? SEGMENT_REST : start + size, 0}, size);
        if (!advance(planner, last ? size + open_cost(planner) : size, error)) return false;
        start += size;
    }
    return true;
}

/* 0 if the file is better left whole: the other workers have files of their own. */
static uint64_t choose_piece_size(const Planner *planner, const SourceFile *file, uint64_t size) {
    const SplitRequest *request = planner->request;
    assert(request->settings->workers > 0);
    uint64_t largest =
        size_min(LARGEST_PIECE, size_max(SMALLEST_SPLIT, settings_task_memory(request->settings) / 4));
    uint64_t workers = request->settings->workers, piece = 0;
    if (planner->split_size) {
        piece = planner->split_size;
    } else if (request->min_partitions > planner->file_count) {
        double share = (double)work_of(planner, file) / (double)planner->total;
        piece = divide_up(size, size_max(1, (uint64_t)ceil(share * (double)planner->count)));
    } else if (work_of(planner, file) > planner->total / workers / 4 * 5) {
        piece = size_max(SMALLEST_SPLIT, size / (4 * workers));
    }
    piece = size_min(piece, largest);
    return piece < size ? piece : 0;
}

static bool place_pieces(Planner *planner, const SourceFile *file, uint64_t size, uint64_t piece,
                         Error *error) {
    for (uint64_t start = 0; start < size; start += piece) {
        if (planner->segment_count && !end_split(planner, error)) return false;
        add_segment(planner,
                    (Segment){*file, start, start + piece < size ? start + piece : SEGMENT_REST, piece},
                    piece);
    }
    return end_split(planner, error);
}

/* Finds whether a file can be read from anywhere, and if not, guesses the size of its content. */
static bool inspect(const Planner *planner, const SourceFile *file, bool *seekable, uint64_t *size,
                    Error *error) {
    Source source;
    Buffer head = {0};
    bool ended = false;
    if (!source_open(&source, file, planner->source_options, error)) return false;
    *seekable = source_can_seek(&source);
    bool ok = true;
    if (!*seekable || planner->format->reads_in_order)
        ok = source_read(&source, &head, *seekable ? HEAD_BYTES : SAMPLE_BYTES, &ended, error);
    if (ok && *seekable && planner->format->reads_in_order)
        *seekable =
            !planner->format->reads_in_order(planner->request->options, file->name, buffer_slice(&head));
    *size = ended ? source.offset : source_guess_size(&source);
    buffer_destroy(&head);
    source_close(&source);
    return ok;
}

/* One of a few compressed files is looked into even if it is small, since it may hold far more than usual. */
static bool may_need_cutting(const Planner *planner, const SourceFile *file) {
    bool may_be_dense = planner->file_count < planner->request->settings->workers &&
                        file->size > SMALLEST_SPLIT / 32 && compression_of_suffix(file->name);
    return planner->format->find_boundary &&
           (planner->placed + guess_size(file) > planner->next_cut || may_be_dense);
}

static bool place_file(Planner *planner, const SourceFile *file, Error *error) {
    uint64_t work = work_of(planner, file), size = guess_size(file), piece = 0;
    if (may_need_cutting(planner, file)) {
        bool seekable;
        if (!inspect(planner, file, &seekable, &size, error)) return false;
        if (seekable) return place_ranges(planner, file, error);
        piece = choose_piece_size(planner, file, size);
    }
    if (piece && !place_pieces(planner, file, size, piece, error)) return false;
    if (!piece) add_segment(planner, (Segment){*file, 0, SEGMENT_REST, 0}, size);
    return advance(planner, work, error);
}

static uint64_t choose_count(const SplitRequest *request, uint64_t total) {
    uint64_t workers = request->settings->workers;
    assert(workers > 0);
    uint64_t count = size_max(SPLITS_PER_WORKER * workers, request->settings->parallelism);
    count = size_min(count, size_max(1, total / SMALLEST_SPLIT));
    count = size_max(count, divide_up(total, LARGEST_SPLIT));
    if (count > workers) count = divide_up(count, workers) * workers;
    return size_max(count, request->min_partitions);
}

static bool place_files(Planner *planner, const SourceFile *files, Error *error) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < planner->file_count; i++) bytes += guess_size(&files[i]);
    planner->count = choose_count(planner->request, bytes + planner->file_count * OPEN_COST);
    planner->total = bytes + planner->file_count * open_cost(planner);
    if (planner->split_size && planner->total / planner->split_size > PARTITION_LIMIT)
        return error_set(error, ERROR_USAGE, "that splitSize would make more than %d splits",
                         PARTITION_LIMIT);
    planner->next_cut = cut_place(planner, ++planner->cuts);
    for (size_t i = 0; i < planner->file_count; i++)
        if (!place_file(planner, &files[i], error)) return false;
    while (planner->segment_count || planner->splits->count < size_max(1, planner->request->min_partitions))
        if (!end_split(planner, error)) return false;
    return true;
}

static bool plan_files(Planner *planner, const FileList *list, Error *error) {
    SourceFile *files = arena_alloc(&planner->arena, list->count * sizeof *files);
    if (!files) return error_no_memory(error);
    for (size_t i = 0; i < list->count; i++)
        if (!source_file_of(&list->files[i], planner->request, &files[i], &planner->arena, error))
            return false;
    for (size_t i = 0; i < list->count; i++) planner->splits->repeatable &= files[i].path == files[i].name;
    planner->file_count = list->count;
    return source_files_sample(files, list->count, error) && place_files(planner, files, error);
}

bool file_format_split(const InputFormat *format, const SplitRequest *request, Splits *splits, Error *error) {
    int64_t split_size = field_integer(request->options, "splitSize", 0);
    Planner planner = {.format = (const FileFormat *)format,
                       .request = request,
                       .splits = splits,
                       .split_size = split_size > 0 ? (uint64_t)split_size : 0};
    FileList list = {0};
    splits->repeatable = true;
    bool ok = source_options_read(planner.format, request->options, &planner.source_options, &planner.arena,
                                  error) &&
              file_list_add(&list, table_field(request->options, "paths"), true, error) &&
              plan_files(&planner, &list, error);
    file_list_destroy(&list);
    buffer_destroy(&planner.segments);
    buffer_destroy(&planner.hosts);
    arena_destroy(&planner.arena);
    return ok;
}
