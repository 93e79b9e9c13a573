#include "shell/command.h"

#include <lauxlib.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

typedef enum Effect { CONFIGURE, CONFIGURE_KEY, EXECUTE, INTERACTIVE, REPORT, QUIET, HELP, VERSION } Effect;

typedef struct Option {
    const char *name;
    Effect effect;
    const char *example; /* of its value; NULL if it takes none */
} Option;

static const Option options[] = {
    {"--master", CONFIGURE, "local[4]"},
    {"--memory", CONFIGURE, "512m"},
    {"--scratch", CONFIGURE, "/var/tmp"},
    {"--checkpoint-dir", CONFIGURE, "checkpoints"},
    {"--fresh", CONFIGURE, NULL},
    {"--seed", CONFIGURE, "42"},
    {"--max-failures", CONFIGURE, "3"},
    {"--jit", CONFIGURE, "off"},
    {"--conf", CONFIGURE_KEY, "sparkl.default.parallelism=8"},
    {"--report", REPORT, "out.html"},
    {"--quiet", QUIET, NULL},
    {"--help", HELP, NULL},
    {"--version", VERSION, NULL},
    {"-e", EXECUTE, "'print(sc:range(1, 100):sum())'"},
    {"-i", INTERACTIVE, NULL},
    {"-q", QUIET, NULL},
    {"-h", HELP, NULL},
    {"-v", VERSION, NULL},
};
static const size_t option_count = sizeof options / sizeof *options;

__attribute__((format(printf, 1, 2))) static bool refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("sparkl: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return false;
}

static const Option *find_option(const char *word) {
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < option_count; i++)
        if (strlen(options[i].name) == length && !memcmp(options[i].name, word, length)) return &options[i];
    return NULL;
}

static bool configure(sparkl_context *context, const char *name, const char *value) {
    return sparkl_configure(context, name, value) == SPARKL_OK || refuse("%s", sparkl_error(context));
}

static bool configure_key(sparkl_context *context, const char *setting) {
    const char *equals = strchr(setting, '=');
    if (!equals) return refuse("--conf takes key=value, not '%s'", setting);
    char *key = strndup(setting, (size_t)(equals - setting));
    bool accepted = key ? configure(context, key, equals + 1) : refuse("out of memory");
    free(key);
    return accepted;
}

static bool apply(Command *command, const Option *option, const char *value, sparkl_context *context) {
    switch (option->effect) {
    case CONFIGURE: return configure(context, option->name + strlen("--"), value);
    case CONFIGURE_KEY: return configure_key(context, value);
    case EXECUTE: command->chunks[command->chunk_count++] = value; break;
    case INTERACTIVE: command->interactive = true; break;
    case REPORT: command->report = value; break;
    case QUIET: command->quiet = true; break;
    case HELP: command->help = true; break;
    case VERSION: command->version = true; break;
    }
    return true;
}

/* Takes the option's value from after its '=', or else from the next word. */
static bool parse_option(Command *command, const Option *option, const char *word, sparkl_context *context) {
    const char *equals = strchr(word, '=');
    if (!option->example)
        return equals ? refuse("%s takes no value", option->name) : apply(command, option, "true", context);
    if (equals) return apply(command, option, equals + 1, context);
    if (command->script == command->argc || find_option(command->argv[command->script]))
        return refuse("%s needs a value, as in %s %s", option->name, option->name, option->example);
    return apply(command, option, command->argv[command->script++], context);
}

bool command_parse(Command *command, int argc, char **argv, sparkl_context *context) {
    *command = (Command){.argc = argc, .argv = argv, .script = 1};
    command->chunks = calloc((size_t)argc, sizeof *command->chunks);
    if (!command->chunks) return refuse("out of memory");
    while (command->script < argc) {
        const char *word = argv[command->script];
        if (word[0] != '-' || !word[1]) break;
        command->script++;
        if (!strcmp(word, "--")) break;
        const Option *option = find_option(word);
        if (!option) {
            command->unknown_option = word;
            break;
        }
        if (!parse_option(command, option, word, context)) return false;
    }
    return true;
}

void command_destroy(Command *command) {
    free((void *)command->chunks);
}

static void set_text(lua_State *L, const char *field, const char *text) {
    lua_pushstring(L, text);
    lua_setfield(L, -2, field);
}

static void set_flag(lua_State *L, const char *field, bool flag) {
    lua_pushboolean(L, flag);
    lua_setfield(L, -2, field);
}

static void set_list(lua_State *L, const char *field, const char *const *texts, int count, int first_index) {
    lua_newtable(L);
    for (int i = 0; i < count; i++) {
        lua_pushstring(L, texts[i]);
        lua_rawseti(L, -2, first_index + i);
    }
    lua_setfield(L, -2, field);
}

void command_push(lua_State *L, const Command *command) {
    const char *names[sizeof options / sizeof *options];
    for (size_t i = 0; i < option_count; i++) names[i] = options[i].name;

    lua_newtable(L);
    /* As in lua: the script is arg[0]; without one, the interpreter's last word is. After -e there is no
     * script, so that a one-liner can take arguments. */
    bool has_script = command->script < command->argc && command->chunk_count == 0;
    int zero = has_script ? command->script : command->script - 1;
    set_list(L, "arg", (const char *const *)command->argv, command->argc, -zero);
    set_text(L, "script", has_script ? command->argv[command->script] : NULL);
    set_list(L, "chunks", command->chunks, command->chunk_count, 1);
    set_list(L, "optionNames", names, (int)option_count, 1);
    set_text(L, "unknownOption", command->unknown_option);
    set_text(L, "report", command->report);
    set_flag(L, "interactive", command->interactive);
    set_flag(L, "quiet", command->quiet);
    set_flag(L, "help", command->help);
    set_flag(L, "version", command->version);
}
