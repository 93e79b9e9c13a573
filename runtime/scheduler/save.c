#include "scheduler/save.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/committer.h"
#include "io/compression.h"
#include "io/output_format.h"
#include "io/paths.h"
#include "record/order.h"

#define COPY_BYTES (256 * KIB)

typedef struct Saving {
    const Save *save;
    Job job;
    const Compression *compression; /* may be NULL */
    Buffer options, params;
    Buffer folder; /* of the parts */
    uint32_t parts;

    bool joined, to_standard_output;
    File output; /* to which parts are joined */
    bool reader_left;
    Buffer path, copied;
    size_t joined_parts;

    ValueSet fields; /* as OutputFormat.write notes them */
    Buffer absent; /* the list of the given columns that no record has had so far; empty if there are none */
} Saving;

static bool keep_first(void *data, size_t index, TaskResult *result, Error *error) {
    (void)index, (void)error;
    Buffer *first = data;
    if (first->size || result->count == 0) return true;
    *first = buffer_take(&result->bytes);
    return true;
}

/* Looks at ever more partitions, as `take` does. */
static bool find_first_record(Saving *saving, Buffer *first, Error *error) {
    uint32_t count = saving->save->rdd->partition_count;
    uint32_t *partitions = memory_new(count, sizeof *partitions, error);
    Buffer params = {0};
    TABLE_APPEND(&params, {value_text("limit"), value_integer(1)});
    bool ok = partitions && buffer_check(&params, error);
    for (uint32_t i = 0; ok && i < count; i++) partitions[i] = i;
    for (size_t done = 0; ok && done < count && !first->size; saving->job.continues = true) {
        Job job = saving->job;
        job.sink = "collect";
        job.params = value_in(buffer_slice(&params));
        job.partitions = partitions + done;
        job.partition_count = size_min(count - done, 3 * done + 1);
        job.deliver = keep_first;
        job.data = first;
        ok = saving->save->run(saving->save->data, &job, error);
        done += job.partition_count;
    }
    free(partitions);
    buffer_destroy(&params);
    return ok;
}

/* Records without field names get a header too, or a reader would take the first of them for one. */
static void append_default_columns(Buffer *columns, Value first, bool pairs, bool has_header) {
    TableCursor cursor = table_cursor(first);
    size_t list = list_begin(columns), count = 0;
    if (cursor.key) {
        for (Value key, item; table_next(&cursor, &key, &item); count++) value_append(columns, key);
    } else if (has_header && value_is_table(first)) {
        for (char name[32]; count < size_max(1, cursor.count);) {
            snprintf(name, sizeof name, "column%zu", ++count);
            value_append(columns, value_text(name));
        }
    } else if (has_header && (pairs || first.kind != VALUE_NIL)) {
        if (pairs) value_append(columns, value_text("key"));
        value_append(columns, value_text("value"));
        count = 1 + (size_t)pairs;
    }
    list_end(columns, list, count);
}

static void append_csv_options(Buffer *buffer, Value options, Value first, bool pairs) {
    Buffer columns = {0};
    append_default_columns(&columns, first, pairs, field_boolean(options, "header", true));
    buffer->failed |= columns.failed;
    Field fields[] = {
        {value_text("columns"), columns.failed ? value_nil() : value_in(buffer_slice(&columns))},
        {value_text("columnsFromFirst"), value_boolean(true)},
        {value_text("format"), table_field(options, "format")},
        {value_text("header"), table_field(options, "header")},
        {value_text("separator"), table_field(options, "separator")},
        {value_text("escapeFormulas"), table_field(options, "escapeFormulas")}};
    table_append(buffer, fields, COUNT_OF(fields));
    buffer_destroy(&columns);
}

/* Every part of a CSV save needs the columns before it can start. */
static bool settle_options(Saving *saving, const OutputFormat *format, Error *error) {
    Value options = saving->save->options;
    if (format != &csv_output || table_field(options, "columns").kind != VALUE_NIL) {
        value_append(&saving->options, options);
        return buffer_check(&saving->options, error);
    }
    Buffer first = {0};
    bool pairs = saving->save->rdd->pairs, ok = pairs || find_first_record(saving, &first, error);
    if (ok) append_csv_options(&saving->options, options, value_in(buffer_slice(&first)), pairs);
    buffer_destroy(&first);
    return ok && buffer_check(&saving->options, error);
}

static const char *path_of_part(Saving *saving, size_t index) {
    buffer_clear(&saving->path);
    part_path(&saving->path, buffer_slice(&saving->folder), (uint32_t)index, saving->parts,
              saving->compression ? saving->compression->suffix : "");
    return buffer_text(&saving->path);
}

static bool append_output(Saving *saving, Slice bytes, Error *error) {
    if (file_write(&saving->output, bytes, error)) return true;
    saving->reader_left = saving->to_standard_output && error->system_code == EPIPE;
    return false;
}

static bool append_file(Saving *saving, const char *path, Error *error) {
    File part = {0};
    char *bytes = buffer_reserve(&saving->copied, COPY_BYTES);
    bool ok = buffer_check(&saving->copied, error) && file_open(&part, path, error);
    for (size_t got = 1; ok && got;)
        ok = file_read_some(&part, bytes, COPY_BYTES, &got, error) &&
             append_output(saving, (Slice){bytes, got}, error);
    file_close(&part);
    vfs_unlink(path);
    return ok;
}

static bool has_field(Slice fields, Value wanted) {
    for (Value field; values_next(&fields, &field);)
        if (value_equal(field, wanted)) return true;
    return false;
}

static bool find_absent_columns(Saving *saving, Error *error) {
    TableCursor columns = table_cursor(table_field(saving->save->options, "columns"));
    Slice fields = value_set_values(&saving->fields);
    bool is_filled_in_order = has_field(fields, value_boolean(true));
    buffer_clear(&saving->absent);
    size_t list = list_begin(&saving->absent), count = 0;
    for (Value column; !is_filled_in_order && table_next_item(&columns, &column);) {
        if (has_field(fields, column)) continue;
        value_append(&saving->absent, column);
        count++;
    }
    list_end(&saving->absent, list, count);
    bool ok = buffer_check(&saving->fields.bytes, error) && buffer_check(&saving->absent, error);
    if (count == 0) buffer_clear(&saving->absent);
    return ok;
}

static bool take_fields(Saving *saving, Slice fields, Error *error) {
    if (!saving->absent.size) return true;
    size_t known = value_set_values(&saving->fields).size;
    value_set_add_all(&saving->fields, fields);
    return (value_set_values(&saving->fields).size == known && !saving->fields.bytes.failed) ||
           find_absent_columns(saving, error);
}

static bool review_columns(Saving *saving, Error *error) {
    if (!saving->absent.size || !saving->fields.bytes.size) return true;
    Buffer fields = {0};
    value_set_append_list(&saving->fields, &fields);
    bool ok = buffer_check(&fields, error) &&
              saving->save->review_columns(saving->save->data, value_in(buffer_slice(&saving->absent)),
                                           value_in(buffer_slice(&fields)), error);
    buffer_destroy(&fields);
    return ok;
}

/* One file is the first part, with the others added to it. `held` is the part, unless that is a file. */
static bool join_next_part(Saving *saving, Slice held, Error *error) {
    const char *path = path_of_part(saving, saving->joined_parts++);
    if (!buffer_check(&saving->path, error)) return false;
    bool is_output = !saving->output.path;
    if (is_output && !file_open_to_append(&saving->output, path, error)) return false;
    if (held.size) return append_output(saving, held, error);
    return is_output || !path_exists(path) || append_file(saving, path, error);
}

static bool join_parts_before(Saving *saving, size_t end, Error *error) {
    while (saving->joined && saving->joined_parts < end)
        if (!join_next_part(saving, (Slice){0}, error)) return false;
    return true;
}

/* What is printed cannot be taken back, so it waits in files for as long as a column may be a mistake. */
static bool take_part(void *data, size_t index, TaskResult *result, Error *error) {
    Saving *saving = data;
    Slice held = {result->bytes.bytes, result->count};
    if (result->bytes.size > held.size &&
        !take_fields(saving, (Slice){held.bytes + held.size, result->bytes.size - held.size}, error))
        return false;
    if (!saving->joined) return true;
    if (!saving->to_standard_output || !saving->absent.size)
        return join_parts_before(saving, index, error) && join_next_part(saving, held, error);
    const char *path = path_of_part(saving, index);
    return buffer_check(&saving->path, error) && (!held.size || file_replace(path, held, false, error));
}

/* An RDD without partitions is saved as one empty part, which a reader takes for no records. */
static Rdd *with_a_partition(Saving *saving, Error *error) {
    Rdd *rdd = saving->save->rdd;
    if (rdd->partition_count) {
        rdd_ref(rdd);
        return rdd;
    }
    Buffer params = {0};
    Value zero = value_integer(0), one = value_integer(1);
    TABLE_APPEND(&params, {value_text("first"), one}, {value_text("last"), zero}, {value_text("step"), one},
                 {value_text("slices"), one});
    RddSpec spec = {
        .kind = "range", .name = rdd->name, .site = rdd->site, .params = value_in(buffer_slice(&params))};
    rdd = buffer_check(&params, error) ? rdd_new(rdd->home, &spec, error) : NULL;
    buffer_destroy(&params);
    return rdd;
}

static bool write_parts(Saving *saving, const OutputFormat *format, Error *error) {
    Job *job = &saving->job;
    if (!buffer_check(&saving->folder, error) || !rdd_lay_out(job->rdd, error) ||
        !settle_options(saving, format, error) || !find_absent_columns(saving, error))
        return false;
    saving->parts = job->rdd->partition_count;
    TABLE_APPEND(&saving->params, {value_text("options"), value_in(buffer_slice(&saving->options))},
                 {value_text("folder"), value_string(saving->folder.bytes, saving->folder.size)},
                 {value_text("parts"), value_integer(saving->parts)},
                 {value_text("joined"), value_boolean(saving->joined)},
                 {value_text("compression"),
                  saving->compression ? value_text(saving->compression->name) : value_nil()});
    if (!buffer_check(&saving->params, error) || !(job->rdd = with_a_partition(saving, error))) return false;
    job->sink = "save";
    job->params = value_in(buffer_slice(&saving->params));
    job->deliver = take_part;
    job->data = saving;
    job->window = saving->joined ? 4 * (size_t)job->rdd->home->settings->workers : 0;
    bool ok = saving->save->run(saving->save->data, job, error) && review_columns(saving, error) &&
              join_parts_before(saving, job->rdd->partition_count, error);
    rdd_unref(job->rdd);
    return ok;
}

static bool save_to_standard_output(Saving *saving, const OutputFormat *format, Error *error) {
    if (!scratch_new_path(saving->save->rdd->home->scratch, "save", &saving->folder, error) ||
        !folder_make(buffer_text(&saving->folder), error))
        return false;
    char name[] = "standard output";
    saving->output = (File){STDOUT_FILENO, name};
    bool ok = write_parts(saving, format, error) || saving->reader_left;
    saving->output = (File){0};
    folder_remove(buffer_text(&saving->folder));
    return ok;
}

static bool save_to_path(Saving *saving, const OutputFormat *format, Error *error) {
    Committer committer;
    if (!committer_begin(&committer, saving->save->path,
                         field_boolean(saving->save->options, "overwrite", false), error))
        return false;
    buffer_append_text(&saving->folder, committer.staging);
    bool ok = write_parts(saving, format, error);
    file_close(&saving->output);
    if (ok && saving->joined)
        ok = committer_commit_file(&committer, path_of_part(saving, 0), error);
    else if (ok)
        ok = committer_commit_folder(&committer, error);
    committer_abort(&committer);
    return ok;
}

static bool choose_compression(Saving *saving, Error *error) {
    Slice name = field_string(saving->save->options, "compression");
    if (!name.bytes && saving->joined) saving->compression = compression_of_suffix(saving->save->path);
    if (!name.bytes || slice_equal(name, slice_of("none"))) return true;
    saving->compression = compression_named(name, error);
    return saving->compression != NULL;
}

bool save_rdd(const Save *save, Error *error) {
    Saving saving = {.save = save,
                     .job = {.rdd = save->rdd, .name = save->name, .site = save->site},
                     .to_standard_output = strcmp(save->path, STANDARD_STREAM) == 0};
    saving.joined = saving.to_standard_output || field_boolean(save->options, "single", false);
    const OutputFormat *format = output_format_find(field_string(save->options, "format"), error);
    bool ok = format && choose_compression(&saving, error) &&
              (saving.to_standard_output ? save_to_standard_output : save_to_path)(&saving, format, error);
    Buffer *buffers[] = {&saving.options, &saving.params, &saving.folder,      &saving.path,
                         &saving.copied,  &saving.absent, &saving.fields.bytes};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_destroy(buffers[i]);
    return ok;
}
