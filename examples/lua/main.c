/* Runs a Lua script that can start goroutines. See README.md. */
#include "interpreter.h"

#include <goro.h>
#include <lauxlib.h>
#include <stdio.h>

static int run_file(lua_State *lua)
{
    char **words = lua_touserdata(lua, 1);
    if (luaL_loadfilex(lua, words[0], "t") != LUA_OK)
        return lua_error(lua);
    int count = 0;
    for (; words[count + 1]; count++) {
        luaL_checkstack(lua, 1, "too many arguments");
        lua_pushstring(lua, words[count + 1]);
    }
    lua_call(lua, count, 0);
    return 0;
}

static int run(void *words)
{
    char *error = interpreter_run(run_file, words);
    if (!error)
        return 0;
    fprintf(stderr, "goro_lua: %s\n", error);
    free_error(error);
    return 1;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: goro_lua SCRIPT [ARGUMENT...]\n", stderr);
        return 2;
    }
    return goro_main(run, argv + 1);
}
