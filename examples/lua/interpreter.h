/* One Lua state for each goroutine, so that scripts run in parallel and share nothing. */
#pragma once

#include <lua.h>
#include <stdint.h>

/* Lua raises an error at 200 nested C calls, whatever their size. 200 of string.gsub's take about
 * 400 KiB, more than a goroutine has by default. Only the pages that are touched cost memory. */
enum {
    LUA_C_STACK = 512 << 10
};

/* In a goroutine: makes a state, calls body(arg as light userdata) in it, and waits for all that it
 * has started. Returns NULL, or the message of the first error, for free_error. */
char *interpreter_run(lua_CFunction body, void *arg);
void free_error(char *message);

/* Raises the Lua error for a negative errno value. */
_Noreturn void raise_error(lua_State *lua, int error);

/* An argument in seconds, as nanoseconds. */
int64_t check_duration(lua_State *lua, int index);
