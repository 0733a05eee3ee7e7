#include "interpreter.h"

#include "channel.h"
#include "message.h"

#include <goro.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct Interpreter {
    _Atomic(lua_State *) running; /* the coroutine that is running, or the main one */
    struct Region *region;        /* the innermost */
} Interpreter;

/* A protected call, and the goroutines that it starts. */
typedef struct Region {
    goro_scope scope;
    Interpreter *interpreter;
    _Atomic(char *) error; /* the first child's */
    atomic_bool returned;
} Region;

static Interpreter *interpreter_of(lua_State *lua)
{
    return *(Interpreter **)lua_getextraspace(lua);
}

static char out_of_memory[] = "not enough memory";

static const char *describe(int error)
{
    switch (error) {
    case -ETIMEDOUT:
        return "deadline exceeded";
    case -ECANCELED:
        return "cancelled";
    case -EPIPE:
        return "send on a closed channel";
    default:
        return error == -ENOMEM ? out_of_memory : strerror(-error);
    }
}

void raise_error(lua_State *lua, int error)
{
    lua_pushstring(lua, describe(error));
    lua_error(lua);
    abort();
}

static char *copy_error(const char *message)
{
    char *copy = strdup(message);
    return copy ? copy : out_of_memory;
}

void free_error(char *message)
{
    if (message != out_of_memory)
        free(message);
}

int64_t check_duration(lua_State *lua, int index)
{
    lua_Number seconds = luaL_checknumber(lua, index);
    luaL_argcheck(lua, seconds >= 0, index, "not a duration");
    return seconds < 9e9 ? (int64_t)(seconds * 1e9) : GORO_FOREVER;
}

/* Stopping a script. A hook slows Lua down, so there is none until the scope is cancelled. Then it
 * raises an error at every instruction, which no pcall can outlast. */

static void stop_if_cancelled(lua_State *lua, lua_Debug *unused);

static void set_hook(lua_State *lua)
{
    lua_sethook(lua, stop_if_cancelled, LUA_MASKCOUNT, 1);
}

static void stop_if_cancelled(lua_State *lua, lua_Debug *unused)
{
    (void)unused;
    lua_sethook(lua, NULL, 0, 0); /* first, or it could undo a later interrupt */
    int reason = goro_cancelled();
    if (reason) {
        set_hook(lua);
        raise_error(lua, reason);
    }
}

/* lua_sethook is safe from a signal handler, but not beside the interpreter on another CPU. With
 * the world stopped, it is as in a handler. */
static void interrupt(void *arg)
{
    static goro_mutex one_at_a_time;
    Region *region = arg;
    goro_yield(); /* an interpreter that was waiting stops by itself */
    goro_mutex_lock(&one_at_a_time);
    if (!region->returned) {
        goro_stop_world();
        set_hook(region->interpreter->running);
        goro_start_world();
    }
    goro_mutex_unlock(&one_at_a_time);
}

static void note_running(lua_State *lua)
{
    interpreter_of(lua)->running = lua;
    if (goro_time_left() == 0)
        set_hook(lua);
}

/* A hook belongs to one coroutine, so the functions that switch to another are wrapped. Upvalue 1
 * is the original, and 2 the coroutine, unless that is the first argument. */
static int call_noting_coroutine(lua_State *lua)
{
    lua_State *target = lua_tothread(lua, lua_upvalueindex(2));
    if (!target)
        target = lua_tothread(lua, 1);
    /* A copy of the first argument keeps the collector from it, for as long as it is `running`. */
    if (lua_gettop(lua) > 0)
        lua_pushvalue(lua, 1);
    else
        lua_pushnil(lua);
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_rotate(lua, 1, 2);
    note_running(target ? target : lua);
    int status = lua_pcall(lua, lua_gettop(lua) - 2, LUA_MULTRET, 0);
    note_running(lua);
    return status == LUA_OK ? lua_gettop(lua) - 1 : lua_error(lua);
}

static int wrap_coroutine(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_pushvalue(lua, 1);
    lua_call(lua, 1, 1);
    lua_getupvalue(lua, -1, 1);
    lua_pushcclosure(lua, call_noting_coroutine, 2);
    return 1;
}

/* Calls the function below `arguments` values as lua_pcall does, in a scope, and waits for the
 * goroutines that it starts. Leaves the results, or one error. A child's error is left in *error.
 */
static bool call_in_region(lua_State *lua, int arguments, int64_t timeout, char **error)
{
    Interpreter *interpreter = interpreter_of(lua);
    Region region = {.interpreter = interpreter};
    Region *outer = interpreter->region;
    goro_cancel_hook hook = {0};
    /* A Lua error is a longjmp, which may skip the end of a scope that a C module began. */
    goro_scope_begin_catching(&region.scope, timeout);
    int result = goro_on_cancel(&hook, interrupt, &region);
    int status = LUA_OK;
    if (result == 0) {
        interpreter->region = &region;
        status = lua_pcall(lua, arguments, LUA_MULTRET, 0);
        interpreter->region = outer;
        region.returned = true;
        goro_on_cancel_stop(&hook);
    }
    if (status != LUA_OK)
        goro_scope_cancel(&region.scope);
    int ended = goro_scope_end(&region.scope);
    result = result ? result : ended;
    *error = region.error;
    if (!*error && status == LUA_OK && result != 0)
        *error = copy_error(describe(result));
    return status == LUA_OK && !*error;
}

static int push_text(lua_State *lua)
{
    lua_pushstring(lua, lua_touserdata(lua, 1));
    return 1;
}

static int call_with_deadline(lua_State *lua)
{
    int64_t timeout = check_duration(lua, 1);
    luaL_checktype(lua, 2, LUA_TFUNCTION);
    char *error;
    bool succeeded = call_in_region(lua, lua_gettop(lua) - 2, timeout, &error);
    if (error) {
        lua_settop(lua, 1);
        lua_pushcfunction(lua, push_text);
        lua_pushlightuserdata(lua, error);
        lua_pcall(lua, 1, 1, 0); /* out of memory, it leaves that error instead */
        free_error(error);
    }
    luaL_checkstack(lua, 1, NULL);
    lua_pushboolean(lua, succeeded);
    lua_replace(lua, 1);
    return lua_gettop(lua);
}

typedef struct Child {
    Message *call; /* the function and its arguments */
    Region *region;
} Child;

static int make_call(lua_State *lua)
{
    lua_call(lua, message_unpack(lua, lua_touserdata(lua, 1)) - 1, 0);
    return 0;
}

static int run_child(void *arg)
{
    Child *child = arg;
    char *error = interpreter_run(make_call, child->call);
    message_free(child->call);
    if (!error)
        return 0;
    int reason = goro_cancelled();
    char *none = NULL;
    if (reason || !atomic_compare_exchange_strong(&child->region->error, &none, error))
        free_error(error);
    return reason ? reason : -ECANCELED;
}

static int go(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    Region *region = interpreter_of(lua)->region;
    if (!region)
        return luaL_error(lua, "go in an interpreter that is closing");
    Message **box = message_pack(lua, 1, lua_gettop(lua));
    Child child = {*box, region};
    goro_attr attr = {.arg_size = sizeof child, .stack_size = (size_t)2 * LUA_C_STACK};
    int result = goro_scope_spawn(&region->scope, run_child, &child, &attr);
    if (result != 0)
        raise_error(lua, result);
    *box = NULL;
    return 0;
}

static int sleep_for(lua_State *lua)
{
    int result = goro_sleep(check_duration(lua, 1));
    if (result != 0)
        raise_error(lua, result);
    return 0;
}

static int now(lua_State *lua)
{
    lua_pushnumber(lua, (lua_Number)goro_now() / 1e9);
    return 1;
}

static int count_waiting(lua_State *lua)
{
    goro_stats stats;
    goro_read_stats(&stats, sizeof stats);
    lua_pushinteger(lua, (lua_Integer)stats.waiting);
    lua_pushinteger(lua, (lua_Integer)stats.threads);
    return 2;
}

static void wrap_field(lua_State *lua, const char *name, lua_CFunction wrapper)
{
    lua_getfield(lua, -1, name);
    lua_pushcclosure(lua, wrapper, 1);
    lua_setfield(lua, -2, name);
}

static int open_libraries(lua_State *lua)
{
    luaL_openlibs(lua);
    channel_open(lua);
    lua_register(lua, "go", go);
    lua_register(lua, "deadline", call_with_deadline);
    lua_register(lua, "sleep", sleep_for);
    lua_register(lua, "now", now);
    lua_register(lua, "waiting", count_waiting);
    lua_getglobal(lua, "coroutine");
    wrap_field(lua, "resume", call_noting_coroutine);
    wrap_field(lua, "close", call_noting_coroutine);
    wrap_field(lua, "wrap", wrap_coroutine);
    return 0;
}

char *interpreter_run(lua_CFunction body, void *arg)
{
    lua_State *lua = luaL_newstate();
    if (!lua)
        return out_of_memory;
    Interpreter interpreter = {.running = lua};
    *(Interpreter **)lua_getextraspace(lua) = &interpreter;
    char *error = NULL;
    lua_pushcfunction(lua, open_libraries);
    bool succeeded = lua_pcall(lua, 0, 0, 0) == LUA_OK;
    if (succeeded) {
        lua_pushcfunction(lua, body);
        lua_pushlightuserdata(lua, arg);
        succeeded = call_in_region(lua, 1, GORO_FOREVER, &error);
    }
    if (!succeeded && !error)
        error = copy_error(lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1)
                                                            : "an error that is not a string");
    lua_close(lua);
    return error;
}
