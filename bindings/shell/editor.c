#include "shell/editor.h"

#include "shell/interrupt.h"
#include <errno.h>
#include <histedit.h>
#include <lauxlib.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define EDITOR_TYPE "sparkl.editor"
#define HISTORY_SIZE 2000

enum { HISTORY_PATH = 1, COMPLETER, USER_VALUE_COUNT = COMPLETER };

typedef struct Editor {
    EditLine *line;
    History *history;
    /* libedit needs a UTF-8 locale. It is set for this thread alone, and only around libedit's calls,
     * so that the user's locale never changes what a script computes. */
    locale_t locale;
    lua_State *L; /* while reading; the editor is at index 1 */
    const char *prompt;
} Editor;

static Editor *editor_of(EditLine *line) {
    void *editor;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *get_prompt(EditLine *line) {
    return editor_of(line)->prompt;
}

static int call_completer(lua_State *L) {
    Editor *editor = lua_touserdata(L, 1);
    const LineInfo *info = el_line(editor->line);
    lua_getiuservalue(L, 1, COMPLETER);
    lua_pushlstring(L, info->buffer, (size_t)(info->cursor - info->buffer));
    lua_call(L, 1, 2);
    return 2;
}

static bool is_pasting(void) {
    int waiting = 0;
    return ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

static unsigned char on_tab(EditLine *line, int key) {
    (void)key;
    if (is_pasting()) return el_insertstr(line, "\t") ? CC_ERROR : CC_REFRESH;
    lua_State *L = editor_of(line)->L;
    int top = lua_gettop(L);
    unsigned char outcome = CC_REFRESH_BEEP;
    lua_pushcfunction(L, call_completer);
    lua_pushvalue(L, 1);
    if (lua_pcall(L, 1, 2, 0) == LUA_OK) {
        if (lua_isstring(L, -2) && el_insertstr(line, lua_tostring(L, -2)) == 0) outcome = CC_REFRESH;
        if (lua_isstring(L, -1)) {
            printf("\n%s\n", lua_tostring(L, -1));
            outcome = CC_REDISPLAY;
        }
    }
    lua_settop(L, top);
    return outcome;
}

/* editor:read(prompt) gives a line with its newline; nil at the end of input, or after a signal. */
static int editor_read(lua_State *L) {
    Editor *editor = luaL_checkudata(L, 1, EDITOR_TYPE);
    editor->prompt = luaL_checkstring(L, 2);
    editor->L = L;
    locale_t outer = uselocale(editor->locale);
    const char *text;
    int count;
    interrupt_set_waiting(true);
    do text = el_gets(editor->line, &count);
    while (!text && count < 0 && errno == EINTR && !interrupt_pending());
    interrupt_set_waiting(false);
    uselocale(outer);
    lua_pushstring(L, text);
    return 1;
}

static const char *history_path(lua_State *L, int editor_index) {
    lua_getiuservalue(L, editor_index, HISTORY_PATH);
    const char *path = lua_tostring(L, -1);
    lua_pop(L, 1);
    return path;
}

static void reload_history(Editor *editor, const char *path) {
    HistEvent event;
    if (!path || access(path, R_OK | W_OK) != 0) return;
    history(editor->history, &event, H_CLEAR);
    history(editor->history, &event, H_LOAD, path);
}

/* editor:remember(text). The file is read again first, to keep what other sessions have added. */
static int editor_remember(lua_State *L) {
    Editor *editor = luaL_checkudata(L, 1, EDITOR_TYPE);
    const char *text = luaL_checkstring(L, 2), *path = history_path(L, 1);
    locale_t outer = uselocale(editor->locale);
    HistEvent event;
    reload_history(editor, path);
    history(editor->history, &event, H_ENTER, text);
    if (path) history(editor->history, &event, H_SAVE, path);
    uselocale(outer);
    return 0;
}

static int editor_close(lua_State *L) {
    Editor *editor = luaL_checkudata(L, 1, EDITOR_TYPE);
    if (editor->line) el_end(editor->line);
    if (editor->history) history_end(editor->history);
    if (editor->locale) freelocale(editor->locale);
    *editor = (Editor){0};
    return 0;
}

static void configure(Editor *editor) {
    static const char *const bindings[][2] = {
        {"^I", "sparkl-complete"},     {"^R", "em-inc-search-prev"},  {"^W", "ed-delete-prev-word"},
        {"\033[1;5C", "em-next-word"}, {"\033[1;5D", "ed-prev-word"}, {"\033[3~", "ed-delete-next-char"},
    };
    HistEvent event;
    history(editor->history, &event, H_SETSIZE, HISTORY_SIZE);
    history(editor->history, &event, H_SETUNIQUE, 1);
    el_set(editor->line, EL_CLIENTDATA, editor);
    el_set(editor->line, EL_EDITOR, "emacs");
    el_set(editor->line, EL_SIGNAL, 1);
    el_set(editor->line, EL_PROMPT, get_prompt);
    el_set(editor->line, EL_HIST, history, editor->history);
    /* The narrow form of this call leaks its strings. */
    el_wset(editor->line, EL_ADDFN, L"sparkl-complete", L"Complete a name or a path", on_tab);
    for (size_t i = 0; i < sizeof bindings / sizeof *bindings; i++)
        el_set(editor->line, EL_BIND, bindings[i][0], bindings[i][1], NULL);
    el_source(editor->line, NULL);
}

static Editor *push_editor(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"read", editor_read}, {"remember", editor_remember}, {"__gc", editor_close}, {NULL, NULL}};
    Editor *editor = lua_newuserdatauv(L, sizeof *editor, USER_VALUE_COUNT);
    *editor = (Editor){0};
    luaL_newmetatable(L, EDITOR_TYPE);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
    return editor;
}

int editor_open(lua_State *L) {
    lua_settop(L, USER_VALUE_COUNT);
    Editor *editor = push_editor(L);
    for (int slot = 1; slot <= USER_VALUE_COUNT; slot++) {
        lua_pushvalue(L, slot);
        lua_setiuservalue(L, -2, slot);
    }
    editor->locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t outer = uselocale(editor->locale);
    editor->line = el_init("sparkl", stdin, stdout, stderr);
    editor->history = history_init();
    if (editor->line && editor->history) {
        configure(editor);
        reload_history(editor, history_path(L, -1));
    }
    uselocale(outer);
    return editor->line && editor->history ? 1 : luaL_error(L, "cannot start the line editor");
}
