#include "channel.h"

#include "interpreter.h"
#include "message.h"

#include <goro.h>
#include <lauxlib.h>

#define CHANNEL_TYPE "goro.chan"

goro_chan *channel_at(lua_State *lua, int index)
{
    goro_chan **place = luaL_testudata(lua, index, CHANNEL_TYPE);
    return place ? *place : NULL;
}

static goro_chan *check_channel(lua_State *lua, int index)
{
    goro_chan *channel = channel_at(lua, index);
    luaL_argexpected(lua, channel, index, "channel");
    return channel;
}

static goro_chan **push_empty(lua_State *lua)
{
    goro_chan **place = lua_newuserdatauv(lua, sizeof(goro_chan *), 0);
    *place = NULL;
    luaL_setmetatable(lua, CHANNEL_TYPE);
    return place;
}

void channel_push(lua_State *lua, goro_chan *channel)
{
    goro_chan **place = push_empty(lua);
    *place = goro_chan_ref(channel);
}

static void free_undelivered(void *elem)
{
    message_free(*(Message **)elem);
}

static int new_channel(lua_State *lua)
{
    lua_Integer capacity = luaL_optinteger(lua, 1, 0);
    luaL_argcheck(lua, capacity >= 0, 1, "negative capacity");
    goro_chan **place = push_empty(lua);
    *place = goro_chan_new(sizeof(Message *), (size_t)capacity);
    if (!*place)
        raise_error(lua, -ENOMEM);
    goro_chan_set_destructor(*place, free_undelivered);
    return 1;
}

static int drop_channel(lua_State *lua)
{
    goro_chan **place = luaL_checkudata(lua, 1, CHANNEL_TYPE);
    goro_chan_unref(*place);
    *place = NULL;
    return 0;
}

static void finish_send(lua_State *lua, Message **box, int result)
{
    if (result != 0)
        raise_error(lua, result);
    *box = NULL;
}

/* Pushes the value and true, or nil and false if the channel was closed. */
static int finish_receive(lua_State *lua, Message **box, int result)
{
    if (result == 0)
        message_unpack(lua, *box);
    else if (result == -EPIPE)
        lua_pushnil(lua);
    else
        raise_error(lua, result);
    message_free(*box);
    *box = NULL;
    lua_pushboolean(lua, result == 0);
    return 2;
}

static int send_value(lua_State *lua)
{
    goro_chan *channel = check_channel(lua, 1);
    lua_settop(lua, 2);
    Message **box = message_pack(lua, 2, 1);
    finish_send(lua, box, goro_chan_send(channel, box));
    return 0;
}

static int receive_value(lua_State *lua)
{
    goro_chan *channel = check_channel(lua, 1);
    Message **box = message_new_box(lua);
    return finish_receive(lua, box, goro_chan_recv(channel, box));
}

static int close_channel(lua_State *lua)
{
    lua_pushboolean(lua, goro_chan_close(check_channel(lua, 1)) == 0);
    return 1;
}

static int count_values(lua_State *lua)
{
    lua_pushinteger(lua, (lua_Integer)goro_chan_len(check_channel(lua, 1)));
    return 1;
}

static int same_channel(lua_State *lua)
{
    lua_pushboolean(lua, channel_at(lua, 1) == channel_at(lua, 2));
    return 1;
}

/* Leaves on the stack what the case points to. */
static goro_case read_case(lua_State *lua, int number, Message **received)
{
    luaL_checkstack(lua, 8, "too many cases");
    bool sends = lua_rawgeti(lua, 1, number) == LUA_TTABLE;
    if (sends)
        lua_rawgeti(lua, -1, 1);
    goro_chan *channel = channel_at(lua, -1);
    if (!channel)
        luaL_error(lua, "case %d is neither a channel nor {channel, value}", number);
    if (!sends)
        return GORO_RECV(channel, received);
    lua_rawgeti(lua, -2, 2);
    return GORO_SEND(channel, message_pack(lua, lua_gettop(lua), 1));
}

static int choose(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    int64_t timeout = lua_isnoneornil(lua, 2) ? GORO_FOREVER : check_duration(lua, 2);
    size_t count = lua_rawlen(lua, 1);
    goro_case *cases = lua_newuserdatauv(lua, count * sizeof *cases, 0);
    Message **received = message_new_box(lua);
    for (size_t i = 0; i < count; i++)
        cases[i] = read_case(lua, (int)i + 1, received);

    int index = goro_select(cases, count, timeout);
    if (index == -EAGAIN) {
        lua_pushnil(lua);
        return 1;
    }
    if (index < 0)
        raise_error(lua, index);
    lua_pushinteger(lua, index + 1);
    if (cases[index].kind == GORO_CASE_RECV)
        return 1 + finish_receive(lua, received, cases[index].result);
    finish_send(lua, cases[index].elem, cases[index].result);
    return 1;
}

void channel_open(lua_State *lua)
{
    static const luaL_Reg methods[] = {
        {"send", send_value},
        {"recv", receive_value},
        {"close", close_channel},
        {"__len", count_values},
        {"__eq", same_channel},
        {"__gc", drop_channel},
        {NULL, NULL},
    };
    luaL_newmetatable(lua, CHANNEL_TYPE);
    luaL_setfuncs(lua, methods, 0);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, -2, "__index");
    lua_pop(lua, 1);
    lua_register(lua, "chan", new_channel);
    lua_register(lua, "choose", choose);
}
