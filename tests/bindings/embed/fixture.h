/* Shorthands for tests of sparkl.h. */
#pragma once

#include <criterion/criterion.h>
#include <sparkl.h>
#include <string.h>

#define OK(context, call) cr_assert_eq(call, SPARKL_OK, "%s", sparkl_error(context))
#define RUN(context, code) OK(context, sparkl_run_string(context, code))
#define FAILS(context, call, status, fragment)                                                               \
    do {                                                                                                     \
        cr_assert_eq(call, status, "%s", sparkl_error(context));                                             \
        cr_assert(strstr(sparkl_error(context), fragment), "%s", sparkl_error(context));                     \
    } while (0)
#define RUN_FAILS(context, code, fragment)                                                                   \
    FAILS(context, sparkl_run_string(context, code), SPARKL_FAILED, fragment)

static inline sparkl_context *new_context(void) {
    sparkl_context *context = sparkl_new();
    OK(context, sparkl_configure(context, "master", "local[2]"));
    return context;
}

static inline sparkl_value result_of(sparkl_context *context, const char *code) {
    sparkl_value value;
    RUN(context, code);
    OK(context, sparkl_get(context, NULL, &value));
    return value;
}

static inline int64_t integer_of(sparkl_context *context, const char *code) {
    sparkl_value value = result_of(context, code);
    cr_assert_eq(value.type, SPARKL_INTEGER);
    return value.integer;
}

static inline bool is_text(sparkl_value value, const char *text) {
    return value.type == SPARKL_STRING && value.size == strlen(text) &&
           !memcmp(value.bytes, text, value.size);
}
