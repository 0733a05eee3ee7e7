/* Accepting clients, with a goroutine for each while it is busy. */
#pragma once

#include "connection.h"

typedef struct Listener {
    int fd;
    const Transport *transport;
    struct ssl_ctx_st *context; /* for the transport */
} Listener;

/* The program sets the first four fields. */
typedef struct Server {
    const Listener *listeners;
    int listener_count;
    Handler *handle;
    Timeouts timeouts;

    goro_scope scope; /* its children accept, and serve the connections */
    goro_wg sleepers; /* clients that have no goroutine */
    goro_mutex mutex; /* guards the rest */
    struct Client *first_sleeper;
    bool stopping;
} Server;

/* Begins to serve in the background, and returns 0 or a negative errno value. Either way, the same
 * goroutine must call server_stop. */
int server_start(Server *server);

/* Closes the listeners and the idle connections, and waits for the requests in flight. */
void server_stop(Server *server);
