/* Errors. A function that can fail returns false or NULL and fills the caller's Error; callers add
 * context on the way up. An Error owns no memory, so reporting one cannot fail. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

typedef enum ErrorCode {
    ERROR_NONE,
    ERROR_USAGE,     /* a wrong argument or setting */
    ERROR_DATA,      /* input that cannot be understood, or damaged storage */
    ERROR_IO,        /* the system refused */
    ERROR_MEMORY,    /* an allocation failed, or something cannot fit in the memory limit */
    ERROR_FUNCTION,  /* a user's function raised an error */
    ERROR_CANCELLED, /* the job was cancelled, or another of its tasks failed */
    ERROR_RESTART,   /* not a failure: run this task again with Task.restarted set */
} ErrorCode;

typedef struct Error {
    ErrorCode code;
    int system_code; /* errno, for ERROR_IO */
    char message[2040];
} Error;

/* Each of these returns false, so that a failing path reads `return error_set(...)`. */
bool error_set(Error *error, ErrorCode code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Appends ": " and the text for errno. */
bool error_system(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_no_memory(Error *error);
/* Puts text before, or after, the message that is there. */
bool error_prefix(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_append(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);
