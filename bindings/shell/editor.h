/* The REPL's line editor, on libedit: `host.editor(historyPath, complete)` in Lua. */
#pragma once

struct lua_State;

int editor_open(struct lua_State *L);
