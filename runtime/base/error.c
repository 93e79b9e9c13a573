#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/vfs.h"

bool error_set(Error *error, ErrorCode code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->code = code;
    error->system_code = 0;
    return false;
}

bool error_system(Error *error, const char *format, ...) {
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->code = ERROR_IO;
    error->system_code = cause;
    char text[128];
    return error_append(error, ": %s",
                        cause == EREMOTEIO && *vfs_failure() ? vfs_failure()
                                                             : strerror_r(cause, text, sizeof text));
}

bool error_no_memory(Error *error) {
    return error_set(error, ERROR_MEMORY, "out of memory");
}

bool error_prefix(Error *error, const char *format, ...) {
    char rest[sizeof error->message];
    memcpy(rest, error->message, strlen(error->message) + 1);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return error_append(error, "%s", rest);
}

bool error_append(Error *error, const char *format, ...) {
    size_t used = strlen(error->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
    va_end(arguments);
    return false;
}
