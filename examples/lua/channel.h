/* Channels and select for scripts. A channel carries pointers to Messages. */
#pragma once

#include <goro/chan.h>
#include <lua.h>

/* Defines `chan` and `choose`. */
void channel_open(lua_State *lua);

/* The channel at that index, or NULL if something else is there. */
goro_chan *channel_at(lua_State *lua, int index);

/* Pushes a new reference. */
void channel_push(lua_State *lua, goro_chan *channel);
