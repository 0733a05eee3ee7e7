/* Lua values on their way from one interpreter to another. They are deep copies, except that a
 * channel stays the same channel. */
#pragma once

#include <lua.h>

typedef struct Message Message;

/* Pushes a box for a message, and returns its place. Lua frees what is left there, so an error
 * leaks nothing; set it to NULL on giving the message away. */
Message **message_new_box(lua_State *lua);

/* Pushes a box with a copy of `count` values, from the absolute index `first`. */
Message **message_pack(lua_State *lua, int first, int count);

/* Pushes the values, and returns how many. */
int message_unpack(lua_State *lua, const Message *message);

void message_free(Message *message);
