/* A build tool: `embed_lua OUTPUT.c ROOT FILE.lua...` writes the table that worker/builtin_modules.h
 * declares. It links the Lua that the library will use, so the bytecode is sure to load. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

static const char program[] =
    "local output, root = ...\n"
    "local function literal(bytes)\n"
    "  local function escape(byte) return ('\\\\%03o'):format(byte:byte()) end\n"
    "  return '\"' .. bytes:gsub('[^%w _.,()=-]', escape) .. '\", ' .. #bytes\n"
    "end\n"
    "local lines = { '#include \"worker/builtin_modules.h\"', 'const BuiltinModule builtin_modules[] = {' }\n"
    "for _, path in ipairs({ select(3, ...) }) do\n"
    "  local file <close> = assert(io.open(path, 'rb'))\n"
    "  local source, relative = file:read('a'), path:sub(#root + 2)\n"
    "  local name = relative:gsub('%.lua$', ''):gsub('/init$', ''):gsub('/', '.')\n"
    "  local bytecode = string.dump(assert(load(source, '@' .. relative, 't')))\n"
    "  lines[#lines + 1] = ('{\"%s\",\\n%s,\\n%s},'):format(name, literal(bytecode), literal(source))\n"
    "end\n"
    "local file = assert(io.open(output, 'w'))\n"
    "assert(file:write(table.concat(lines, '\\n'), '\\n{0}};\\n'))\n"
    "assert(file:close())\n";

int main(int argc, char **argv) {
    lua_State *L = luaL_newstate();
    if (!L || !lua_checkstack(L, argc)) return 1;
    luaL_openlibs(L);
    int status = luaL_loadstring(L, program);
    for (int i = 1; status == LUA_OK && i < argc; i++) lua_pushstring(L, argv[i]);
    if (status == LUA_OK) status = lua_pcall(L, argc - 1, 0, 0);
    if (status != LUA_OK) fprintf(stderr, "%s\n", lua_tostring(L, -1));
    lua_close(L);
    return status != LUA_OK;
}
