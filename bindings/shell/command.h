/* The interpreter's command line. */
#pragma once

#include "sparkl.h"

enum { EXIT_USAGE = 2, EXIT_SIGNAL_BASE = 128 };

/* Its strings are views of `argv`. */
typedef struct Command {
    int argc;
    char **argv;
    int script;          /* the index in `argv` of the first word that is not an option, or argc */
    const char **chunks; /* the code after each -e */
    int chunk_count;
    const char *report;
    bool interactive, quiet, help, version;
    const char *unknown_option; /* or --conf key; parsing stopped at it */
} Command;

/* Gives the engine's options to `context`. On failure it has printed why. Destroy the command either way. */
bool command_parse(Command *command, int argc, char **argv, sparkl_context *context);
void command_destroy(Command *command);
/* Pushes it as the table that sparkl.shell.main describes. */
void command_push(struct lua_State *L, const Command *command);
