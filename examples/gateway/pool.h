/* A bounded pool of connections to one back end. They are made when first needed. */
#pragma once

#include <goro.h>

enum {
    POOL_SIZE_MAX = 256,
    ANSWER_SIZE_MAX = 1024
};

/* What a back end is asked, and says. */
typedef struct Lookup {
    long id;
    char text[ANSWER_SIZE_MAX + 1]; /* its answer, or what went wrong */
} Lookup;

/* Stores the text and returns 0, or returns -EIO if it is too long. */
int lookup_answer(Lookup *lookup, const char *text, size_t size);

/* Stores the first line of the message, and returns the error. */
int lookup_fail(Lookup *lookup, int error, const char *message);

/* Each back end gives this type its own meaning. */
typedef struct BackendConnection BackendConnection;

/* A library's ordinary blocking calls. The pool makes them interruptible. */
typedef struct Backend {
    const char *name;
    /* Returns NULL after lookup_fail. */
    BackendConnection *(*connect)(const char *address, Lookup *lookup);
    /* Returns 0, -ENOENT for an unknown id, -ECONNRESET if the connection is of no more use, or
     * -EIO. */
    int (*ask)(BackendConnection *connection, Lookup *lookup);
    void (*disconnect)(BackendConnection *connection);
} Backend;

extern const Backend postgres_backend, redis_backend, upstream_backend;

typedef struct Pool {
    const Backend *backend;
    const char *address;
    goro_sem places;  /* one for each connection that may be in use */
    goro_mutex mutex; /* guards the rest */
    int in_use;
    int idle_count;
    BackendConnection *idle[POOL_SIZE_MAX];
} Pool;

/* Inside a scope with a deadline: waits for a connection and asks. Returns what Backend.ask does,
 * or at once what goro_cancelled does when the caller's scope ends. */
int pool_ask(Pool *pool, Lookup *lookup);

void pool_count(Pool *pool, int *in_use, int *idle);

/* Outside every scope: waits for the connections that are in use, and closes all. */
void pool_drain(Pool *pool);
