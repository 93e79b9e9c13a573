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

/* Whether the word is the name, or the name and "=value". */
static bool is_named(const char *word, const char *name) {
    size_t length = strlen(name);
    return strcspn(word, "=") == length && !memcmp(word, name, length);
}

static const Option *find_option(const char *word) {
    for (size_t i = 0; i < option_count; i++)
        if (is_named(word, options[i].name)) return &options[i];
    return NULL;
}

static bool configure(sparkl_context *context, const char *name, const char *value) {
    return sparkl_configure(context, name, value) == SPARKL_OK || refuse("%s", sparkl_error(context));
}

/* The engine's other options have no dot, and are not set through --conf. */
static bool is_key(const char *name) {
    return strchr(name, '.');
}

static bool configure_key(Command *command, const char *setting, sparkl_context *context) {
    const char *equals = strchr(setting, '='), *key;
    if (!equals) return refuse("--conf takes key=value, not '%s'", setting);
    for (size_t i = 0; (key = sparkl_option_name(i)); i++)
        if (is_key(key) && is_named(setting, key)) return configure(context, key, equals + 1);
    if (strncmp(setting, "spark.", strlen("spark.")) == 0) {
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)(equals - setting), setting);
        return configure(context, name, equals + 1);
    }
    command->unknown_option = setting;
    return true;
}

static bool apply(Command *command, const Option *option, const char *value, sparkl_context *context) {
    switch (option->effect) {
    case CONFIGURE: return configure(context, option->name + strlen("--"), value);
    case CONFIGURE_KEY: return configure_key(command, value, context);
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
    while (command->script < argc && !command->unknown_option) {
        const char *word = argv[command->script];
        if (word[0] != '-' || !word[1]) break;
        command->script++;
        if (!strcmp(word, "--")) break;
        const Option *option = find_option(word);
        if (!option)
            command->unknown_option = word;
        else if (!parse_option(command, option, word, context))
            return false;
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

static void set_option_names(lua_State *L) {
    const char *key;
    lua_newtable(L);
    for (size_t i = 0; i < option_count; i++) set_flag(L, options[i].name, true);
    for (size_t i = 0; (key = sparkl_option_name(i)); i++)
        if (is_key(key)) set_flag(L, key, true);
    lua_setfield(L, -2, "optionNames");
}

void command_push(lua_State *L, const Command *command) {
    lua_newtable(L);
    /* As in lua: the script is arg[0]; without one, the interpreter's last word is. After -e there is no
     * script, so that a one-liner can take arguments. */
    bool has_script = command->script < command->argc && command->chunk_count == 0;
    int zero = has_script ? command->script : command->script - 1;
    set_list(L, "arg", (const char *const *)command->argv, command->argc, -zero);
    set_text(L, "script", has_script ? command->argv[command->script] : NULL);
    set_list(L, "chunks", command->chunks, command->chunk_count, 1);
    set_option_names(L);
    set_text(L, "unknownOption", command->unknown_option);
    set_text(L, "report", command->report);
    set_flag(L, "interactive", command->interactive);
    set_flag(L, "quiet", command->quiet);
    set_flag(L, "help", command->help);
    set_flag(L, "version", command->version);
}
