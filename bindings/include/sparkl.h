/* sparkl: parallel, checkpointing Lua pipelines inside a C or C++ program. See docs/embedding.md.
 *
 * Call order   sparkl_new; any of the calls under "Before opening"; run scripts and exchange values;
 *              sparkl_close.
 * Errors       A call that can fail returns a status, and sparkl_error gives the message. The context stays
 *              usable. The library never exits, prints or installs a signal handler, and ignores the locale.
 * Ownership    sparkl copies whatever it is given, `data` pointers aside. What it gives back is a view, with
 *              the lifetime stated at each call; the host frees nothing but the context.
 * Threads      Use a context from one thread at a time, called the driver; only sparkl_cancel may overlap
 *              another call. Contexts share nothing. A callback marked "on workers" runs on several threads
 *              at once. No callback may throw, longjmp, or use its context other than to cancel. */
#ifndef SPARKL_H
#define SPARKL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPARKL_VERSION "0.1.0"
#define SPARKL_API __attribute__((visibility("default")))

typedef struct sparkl_context sparkl_context;
struct lua_State;

typedef enum sparkl_status {
    SPARKL_OK,
    SPARKL_USAGE,     /* a wrong option or argument, or a call out of order */
    SPARKL_FAILED,    /* a script could not be read, or it or one of its jobs raised an error */
    SPARKL_NO_MEMORY, /* also what every call returns for a NULL context */
    SPARKL_CANCELLED,
} sparkl_status;

/* ---- Contexts ---- */

/* The library's SPARKL_VERSION. */
SPARKL_API const char *sparkl_version(void);
/* NULL when memory runs out. */
SPARKL_API sparkl_context *sparkl_new(void);
/* Fixes the options and makes the driver's Lua state, with the globals `sc` and `sparkl`. The first call that
 * needs the state does this itself. Threads and files are made only when a job needs them. */
SPARKL_API sparkl_status sparkl_open(sparkl_context *context);
/* Returns all of the context's memory, threads and temporary files. Accepts NULL. */
SPARKL_API void sparkl_close(sparkl_context *context);
/* The message of the latest failed call, valid until the next call. */
SPARKL_API const char *sparkl_error(const sparkl_context *context);
/* Makes the running job fail, and with it the sparkl_run or sparkl_stream call in progress, if any. Returns
 * whether there was either. Safe from any thread and from a signal handler, until sparkl_close. */
SPARKL_API bool sparkl_cancel(sparkl_context *context);

/* ---- Values ---- */

typedef enum sparkl_type {
    SPARKL_NIL,
    SPARKL_NULL, /* JSON's null, `sparkl.null` */
    SPARKL_FALSE,
    SPARKL_TRUE,
    SPARKL_INTEGER,
    SPARKL_FLOAT,
    SPARKL_STRING, /* any bytes, with no NUL after them */
    SPARKL_LIST,   /* these three are tables: see sparkl_length */
    SPARKL_MAP,
    SPARKL_OBJECT, /* a list or map with a metatable from `sparkl.class`, or a JSON object */
} sparkl_type;

/* A number, a boolean, or a view of a string or a table. It owns nothing. */
typedef struct sparkl_value {
    uint32_t type; /* a sparkl_type */
    uint32_t size; /* of `bytes` */
    union {
        int64_t integer;
        double real;
        const char *bytes;
    };
} sparkl_value;

SPARKL_API sparkl_value sparkl_boolean(bool truth);
SPARKL_API sparkl_value sparkl_integer(int64_t integer);
SPARKL_API sparkl_value sparkl_float(double real);
/* A view, not a copy. Whatever is given a string of 2 GiB or more refuses it. */
SPARKL_API sparkl_value sparkl_string(const void *bytes, size_t size);

/* The number of items in a list or fields in a map; 0 for anything else. */
SPARKL_API size_t sparkl_length(sparkl_value table);
/* Fills arrays of sparkl_length(table) entries; either may be NULL. A list's keys count from 1. */
SPARKL_API void sparkl_unpack(sparkl_value table, sparkl_value *keys, sparkl_value *values);
/* A map's field, or nil. */
SPARKL_API sparkl_value sparkl_field(sparkl_value table, const char *name);

/* ---- Running scripts ---- */

/* Sets the `arg` and `...` of later scripts. */
SPARKL_API sparkl_status sparkl_set_arguments(sparkl_context *context, int count, char *const *arguments);
/* Sets a global of the driver: to one value, or to a list. */
SPARKL_API sparkl_status sparkl_set(sparkl_context *context, const char *global, sparkl_value value);
SPARKL_API sparkl_status sparkl_set_list(sparkl_context *context, const char *global,
                                         const sparkl_value *items, size_t count);
SPARKL_API sparkl_status sparkl_set_integers(sparkl_context *context, const char *global,
                                             const int64_t *items, size_t count);
SPARKL_API sparkl_status sparkl_set_floats(sparkl_context *context, const char *global, const double *items,
                                           size_t count);
/* Sets a global to an RDD of these records, without making a Lua list of them. `keys` is NULL unless they are
 * pairs. With 0 `partitions`, there is one for each worker. */
SPARKL_API sparkl_status sparkl_parallelize(sparkl_context *context, const char *global,
                                            const sparkl_value *keys, const sparkl_value *values,
                                            size_t count, size_t partitions);

/* Runs a script, and keeps the first value that it returns as the result. Globals last from one script to the
 * next. A file's folder goes on `package.path`. */
SPARKL_API sparkl_status sparkl_run_file(sparkl_context *context, const char *path);
SPARKL_API sparkl_status sparkl_run_string(sparkl_context *context, const char *code);

/* Reads a global, or with NULL the result. The view is valid until the next sparkl_get or sparkl_close. */
SPARKL_API sparkl_status sparkl_get(sparkl_context *context, const char *global, sparkl_value *value);

/* Takes a batch of records, valid during the call; `keys` is NULL unless they are pairs. Returning false ends
 * the stream early, which is not an error. */
typedef bool (*sparkl_consumer)(void *data, const sparkl_value *keys, const sparkl_value *values,
                                size_t count);
/* Computes the RDD in a global, or with NULL the result, and gives its records to `consumer` in order, on the
 * driver. Only a few partitions are held at a time. */
SPARKL_API sparkl_status sparkl_stream(sparkl_context *context, const char *global, sparkl_consumer consumer,
                                       void *data);

/* ---- Answering from a callback ---- */

/* Where a host's function or input format puts what it produces. The first failure sticks, and is reported
 * when the callback returns, so no call needs checking. */
typedef struct sparkl_output sparkl_output;

/* Adds a function's result, a split or a record. */
SPARKL_API void sparkl_emit(sparkl_output *output, sparkl_value value);
/* Adds a record of a format that gives pairs. */
SPARKL_API void sparkl_emit_pair(sparkl_output *output, sparkl_value key, sparkl_value value);
/* Adds a split that is best read at one of `locations`, a list that ends with NULL. */
SPARKL_API void sparkl_emit_split(sparkl_output *output, sparkl_value split, const char *const *locations);
/* Fails the callback. */
SPARKL_API void sparkl_fail(sparkl_output *output, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Make tables to emit, valid until the callback returns. */
SPARKL_API sparkl_value sparkl_list(sparkl_output *output, const sparkl_value *items, size_t count);
SPARKL_API sparkl_value sparkl_map(sparkl_output *output, const char *const *names,
                                   const sparkl_value *values, size_t count);

/* ---- Before opening ---- */

/* Sets an option, written as on the interpreter's command line but without the dashes: "master" to
 * "local[2]", "memory" to "512m", "fresh" or "restricted" to "true", or a `--conf` key. */
SPARKL_API sparkl_status sparkl_configure(sparkl_context *context, const char *name, const char *value);
/* The options' names, from 0; NULL past the last. */
SPARKL_API const char *sparkl_option_name(size_t index);

/* On the driver and on workers. It emits its results. The arguments are valid during the call. */
typedef void (*sparkl_function)(void *data, const sparkl_value *arguments, size_t count,
                                sparkl_output *output);
/* Lets scripts and their tasks call `module.name(...)`. The module is a global, and `require` finds it. */
SPARKL_API sparkl_status sparkl_add_function(sparkl_context *context, const char *module, const char *name,
                                             sparkl_function function, void *data);

/* A source of records, which scripts read with `sc:input(name [, argument [, minPartitions]])`. */
typedef struct sparkl_format {
    const char *name;
    bool pairs;
    /* On the driver: emits one split, which is any value, for each partition. */
    void (*split)(void *data, sparkl_value argument, size_t min_partitions, sparkl_output *splits);
    /* On workers: returns a reader for the split, which stays valid until `close`. It emits nothing. */
    void *(*open)(void *data, sparkl_value split, sparkl_output *output);
    /* On workers: emits the next records, ideally about a thousand; emitting none ends the split. */
    void (*read)(void *reader, sparkl_output *records);
    /* On workers: called once if `open` did not fail, also after an early stop or an error. May be NULL. */
    void (*close)(void *reader);
    void *data;
} sparkl_format;

SPARKL_API sparkl_status sparkl_add_format(sparkl_context *context, const sparkl_format *format);

typedef struct sparkl_progress {
    uint32_t job;     /* its number in the context */
    const char *name; /* the action, such as "count" */
    const char *site; /* where the script called it, such as "job.lua:12" */
    size_t stages, finished_stages;
    uint64_t tasks, finished_tasks;
    uint64_t records;          /* read by its stages */
    uint64_t function_records; /* given to Lua functions */
    uint64_t compiled_records; /* of those, the ones that compiled code handled */
    double seconds;
    bool ended;
    const char *failure; /* NULL unless the job has failed */
    const void *report;  /* for sparkl_push_job */
} sparkl_progress;

/* On the driver: about ten times a second while a job runs, and once when it has ended. */
SPARKL_API sparkl_status sparkl_on_progress(sparkl_context *context,
                                            void (*callback)(void *data, const sparkl_progress *progress),
                                            void *data);
/* On the driver: something that a user should be told, such as that a checkpoint was reused. */
SPARKL_API sparkl_status sparkl_on_message(sparkl_context *context,
                                           void (*callback)(void *data, const char *text), void *data);

/* ---- For hosts that use the Lua 5.4 API ---- */

/* Before opening: makes a Lua C module available to `require`, on the driver and on workers. */
SPARKL_API sparkl_status sparkl_add_module(sparkl_context *context, const char *name,
                                           int (*open)(struct lua_State *L));
/* Before opening: `hook` runs on workers, in each new Lua state before any task. It may raise a Lua error. */
SPARKL_API sparkl_status sparkl_on_worker_start(sparkl_context *context,
                                                void (*hook)(void *data, struct lua_State *L), void *data);
/* Before opening: the same for the driver's state, before any script. The functions and tables that it
 * sets up travel to tasks by name, so a hook on workers must set up the same names. */
SPARKL_API sparkl_status sparkl_on_driver_start(sparkl_context *context,
                                                void (*hook)(void *data, struct lua_State *L), void *data);
/* The driver's state, which the context owns; NULL if opening fails. */
SPARKL_API struct lua_State *sparkl_lua(sparkl_context *context);
/* During a progress callback: pushes all that is known of the job, as `sc:lastJob()` gives it. It may raise a
 * memory error, so call it in protected mode. */
SPARKL_API void sparkl_push_job(struct lua_State *L, const sparkl_progress *progress);
/* Pushes the module that `require("sparkl")` gives, in a state of the host's own. */
SPARKL_API int luaopen_sparkl(struct lua_State *L);

#ifdef __cplusplus
}
#endif

#endif
