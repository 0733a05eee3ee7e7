/* A user's status, from Redis's key status:ID. A call that is interrupted fails with an I/O error,
 * and costs the connection. */
#include "pool.h"

#include <hiredis.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/socket.h>

static BackendConnection *connect_redis(const char *address, Lookup *lookup)
{
    goro_address resolved;
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    if (goro_resolve("tcp", address, &resolved) != 0 ||
        getnameinfo((const struct sockaddr *)resolved.storage, resolved.size, host, sizeof host,
                    port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        lookup_fail(lookup, -EIO, "its address is not a known HOST:PORT");
        return NULL;
    }
    redisContext *context = redisConnect(host, (int)strtol(port, NULL, 10));
    if (context && !context->err)
        return (BackendConnection *)context;
    lookup_fail(lookup, -EIO, context ? context->errstr : "out of memory");
    redisFree(context);
    return NULL;
}

static int ask_redis(BackendConnection *connection, Lookup *lookup)
{
    redisContext *context = (redisContext *)connection;
    redisReply *reply = redisCommand(context, "GET status:%ld", lookup->id);
    if (!reply)
        return lookup_fail(lookup, -ECONNRESET, context->errstr);
    int error = reply->type == REDIS_REPLY_ERROR    ? lookup_fail(lookup, -EIO, reply->str)
                : reply->type == REDIS_REPLY_STRING ? lookup_answer(lookup, reply->str, reply->len)
                                                    : lookup_answer(lookup, "", 0);
    freeReplyObject(reply);
    return error;
}

static void disconnect_redis(BackendConnection *connection)
{
    redisFree((redisContext *)connection);
}

const Backend redis_backend = {"redis", connect_redis, ask_redis, disconnect_redis};
