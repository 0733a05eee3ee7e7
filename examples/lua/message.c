#include "message.h"

#include "channel.h"
#include "interpreter.h"

#include <goro.h>
#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

typedef enum Kind {
    NIL,
    BOOLEAN,
    INTEGER,
    FLOAT,
    STRING,
    CHANNEL,
    C_FUNCTION,
    GLOBALS,  /* the receiver's own */
    REPEATED, /* a table or function that came earlier, by its number */
    TABLE,    /* keys and values follow, then NIL, then the metatable */
    FUNCTION, /* its upvalues follow */
} Kind;

typedef struct Item {
    Kind kind;
    size_t size; /* of `bytes` */
    union {
        lua_Integer integer;
        lua_Number number;
        lua_CFunction function;
        goro_chan *channel; /* a reference */
        char *bytes;        /* a string, or a function's bytecode */
    };
} Item;

struct Message {
    int values;
    size_t count, capacity;
    Item items[];
};

void message_free(Message *message)
{
    for (size_t i = 0; message && i < message->count; i++) {
        const Item *item = &message->items[i];
        if (item->kind == STRING || item->kind == FUNCTION)
            free(item->bytes);
        else if (item->kind == CHANNEL)
            goro_chan_unref(item->channel);
    }
    free(message);
}

static int empty_box(lua_State *lua)
{
    Message **box = luaL_checkudata(lua, 1, "goro.message");
    message_free(*box);
    *box = NULL;
    return 0;
}

Message **message_new_box(lua_State *lua)
{
    Message **box = lua_newuserdatauv(lua, sizeof(Message *), 0);
    *box = NULL;
    if (luaL_newmetatable(lua, "goro.message")) {
        lua_pushcfunction(lua, empty_box);
        lua_setfield(lua, -2, "__gc");
    }
    lua_setmetatable(lua, -2);
    return box;
}

/* The state of packing or unpacking. */
typedef struct Copy {
    lua_State *lua;
    int seen;            /* the index of a table between tables and functions, and their numbers */
    lua_Integer numbers; /* how many it holds */
    Message **box;       /* packing */
    const Item *next;    /* unpacking */
} Copy;

/* Data may nest more deeply than any one stack allows, so the copy goes on to further stacks. Any
 * step may run a finalizer, which needs Lua's full share. */
static void descend(void (*step)(void *), Copy *copy)
{
    luaL_checkstack(copy->lua, 8, "the value is nested too deeply");
    void *low;
    goro_stack_bounds(&low, NULL);
    if ((char *)__builtin_frame_address(0) - (char *)low > LUA_C_STACK)
        step(copy);
    else if (goro_call_with_stack((size_t)8 * LUA_C_STACK, step, copy) != 0)
        raise_error(copy->lua, -ENOMEM);
}

static Item *append(Copy *copy, Kind kind)
{
    Message *message = *copy->box;
    if (message->count == message->capacity) {
        message = realloc(message, sizeof *message + (2 * message->count + 1) * sizeof(Item));
        if (!message)
            raise_error(copy->lua, -ENOMEM);
        message->capacity = 2 * message->count + 1;
        *copy->box = message;
    }
    Item *item = &message->items[message->count++];
    *item = (Item){.kind = kind};
    return item;
}

static int add_bytes(lua_State *lua, const void *bytes, size_t size, void *arg)
{
    (void)lua;
    Item *item = arg;
    char *grown = realloc(item->bytes, item->size + size + 1);
    if (!grown)
        return -ENOMEM;
    memcpy(grown + item->size, bytes, size);
    item->bytes = grown;
    item->size += size;
    return 0;
}

static void pack_top(void *arg);

static void pack_table(Copy *copy)
{
    lua_State *lua = copy->lua;
    append(copy, TABLE);
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        descend(pack_top, copy);
        descend(pack_top, copy);
    }
    append(copy, NIL);
    if (!lua_getmetatable(lua, -1))
        lua_pushnil(lua);
    descend(pack_top, copy);
}

static void pack_function(Copy *copy)
{
    if (lua_dump(copy->lua, add_bytes, append(copy, FUNCTION), 0) != 0)
        raise_error(copy->lua, -ENOMEM);
    for (int i = 1; lua_getupvalue(copy->lua, -1, i); i++)
        descend(pack_top, copy);
}

/* A table or a Lua function: it may be shared, or hold itself. */
static void pack_object(Copy *copy)
{
    lua_State *lua = copy->lua;
    lua_pushglobaltable(lua);
    lua_pushvalue(lua, -2);
    bool is_globals = lua_rawequal(lua, -1, -2);
    lua_rawget(lua, copy->seen);
    lua_Integer number = lua_tointeger(lua, -1);
    lua_pop(lua, 2);
    if (is_globals || number) {
        append(copy, is_globals ? GLOBALS : REPEATED)->integer = number;
        return;
    }
    lua_pushvalue(lua, -1);
    lua_pushinteger(lua, ++copy->numbers);
    lua_rawset(lua, copy->seen);
    if (lua_istable(lua, -1))
        pack_table(copy);
    else
        pack_function(copy);
}

/* Pops the value. */
static void pack_top(void *arg)
{
    Copy *copy = arg;
    lua_State *lua = copy->lua;
    int type = lua_type(lua, -1);
    if (type == LUA_TNIL) {
        append(copy, NIL);
    } else if (type == LUA_TBOOLEAN) {
        append(copy, BOOLEAN)->integer = lua_toboolean(lua, -1);
    } else if (lua_isinteger(lua, -1)) {
        append(copy, INTEGER)->integer = lua_tointeger(lua, -1);
    } else if (type == LUA_TNUMBER) {
        append(copy, FLOAT)->number = lua_tonumber(lua, -1);
    } else if (type == LUA_TSTRING) {
        size_t size;
        const char *string = lua_tolstring(lua, -1, &size);
        if (add_bytes(lua, string, size, append(copy, STRING)) != 0)
            raise_error(lua, -ENOMEM);
    } else if (lua_iscfunction(lua, -1)) {
        if (lua_getupvalue(lua, -1, 1))
            luaL_error(lua, "a C closure cannot leave its interpreter");
        append(copy, C_FUNCTION)->function = lua_tocfunction(lua, -1);
    } else if (type == LUA_TTABLE || type == LUA_TFUNCTION) {
        pack_object(copy);
    } else if (channel_at(lua, -1)) {
        Item *item = append(copy, CHANNEL);
        item->channel = goro_chan_ref(channel_at(lua, -1));
    } else {
        luaL_error(lua, "a %s cannot leave its interpreter", luaL_typename(lua, -1));
    }
    lua_pop(lua, 1);
}

Message **message_pack(lua_State *lua, int first, int count)
{
    luaL_checkstack(lua, 4, NULL);
    Message **box = message_new_box(lua);
    *box = calloc(1, sizeof **box);
    if (!*box)
        raise_error(lua, -ENOMEM);
    (*box)->values = count;
    lua_newtable(lua);
    Copy copy = {.lua = lua, .seen = lua_gettop(lua), .box = box};
    for (int i = first; i < first + count; i++) {
        lua_pushvalue(lua, i);
        descend(pack_top, &copy);
    }
    lua_pop(lua, 1);
    return box;
}

static void unpack_next(void *arg);

static void number_top(Copy *copy)
{
    lua_pushvalue(copy->lua, -1);
    lua_rawseti(copy->lua, copy->seen, ++copy->numbers);
}

static void unpack_table(Copy *copy)
{
    lua_newtable(copy->lua);
    number_top(copy);
    while (copy->next->kind != NIL) {
        descend(unpack_next, copy);
        descend(unpack_next, copy);
        lua_rawset(copy->lua, -3);
    }
    copy->next++;
    descend(unpack_next, copy);
    lua_setmetatable(copy->lua, -2);
}

static void unpack_function(Copy *copy, const Item *item)
{
    if (luaL_loadbufferx(copy->lua, item->bytes, item->size, "=message", "b") != LUA_OK)
        lua_error(copy->lua);
    number_top(copy);
    for (int i = 1; lua_upvalueid(copy->lua, -1, i); i++) {
        descend(unpack_next, copy);
        lua_setupvalue(copy->lua, -2, i);
    }
}

static void unpack_next(void *arg)
{
    Copy *copy = arg;
    lua_State *lua = copy->lua;
    const Item *item = copy->next++;
    switch (item->kind) {
    case NIL:
        lua_pushnil(lua);
        break;
    case BOOLEAN:
        lua_pushboolean(lua, item->integer != 0);
        break;
    case INTEGER:
        lua_pushinteger(lua, item->integer);
        break;
    case FLOAT:
        lua_pushnumber(lua, item->number);
        break;
    case STRING:
        lua_pushlstring(lua, item->bytes, item->size);
        break;
    case CHANNEL:
        channel_push(lua, item->channel);
        break;
    case C_FUNCTION:
        lua_pushcfunction(lua, item->function);
        break;
    case GLOBALS:
        lua_pushglobaltable(lua);
        break;
    case REPEATED:
        lua_rawgeti(lua, copy->seen, item->integer);
        break;
    case TABLE:
        unpack_table(copy);
        break;
    case FUNCTION:
        unpack_function(copy, item);
        break;
    }
}

int message_unpack(lua_State *lua, const Message *message)
{
    luaL_checkstack(lua, 1, NULL);
    lua_newtable(lua);
    Copy copy = {.lua = lua, .seen = lua_gettop(lua), .next = message->items};
    for (int i = 0; i < message->values; i++)
        descend(unpack_next, &copy);
    lua_remove(lua, copy.seen);
    return message->values;
}
