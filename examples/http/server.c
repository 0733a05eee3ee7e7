/* A client that is silent gives up its goroutine and its buffers, and sleeps in goro_go_when_ready.
 * No scope reaches it there, so the server keeps a list of the sleepers, and a stop wakes them. */
#include "server.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define PAUSE_MIN (5 * GORO_MS)
#define PAUSE_MAX GORO_SEC

typedef struct Client {
    Server *server;
    Stream stream;
    int64_t idle_until;
    /* While it sleeps, under the server's mutex: */
    struct Client *next;
    struct Client **link; /* what points to it */
} Client;

typedef struct Acceptor {
    Server *server;
    const Listener *listener;
} Acceptor;

static void drop_client(Client *client)
{
    client->stream.transport->close(&client->stream);
    free(client);
}

static void wake_client(int result, void *arg);

/* Returns whether the client is asleep, and no longer the caller's. */
static bool put_to_sleep(Client *client)
{
    Server *server = client->server;
    if (client->stream.transport->holds_input(&client->stream))
        return false;
    goro_mutex_lock(&server->mutex);
    bool asleep = !server->stopping &&
                  goro_go_when_ready(client->stream.fd, POLLIN, client->idle_until - goro_now(),
                                     wake_client, client) == 0;
    if (asleep) {
        goro_wg_add(&server->sleepers, 1);
        client->link = &server->first_sleeper;
        if ((client->next = server->first_sleeper))
            client->next->link = &client->next;
        server->first_sleeper = client;
    }
    goro_mutex_unlock(&server->mutex);
    return asleep;
}

static void set_patience(Client *client, int64_t patience)
{
    if (__builtin_add_overflow(goro_now(), patience, &client->idle_until))
        client->idle_until = GORO_FOREVER;
}

static int serve_client(void *arg)
{
    Client *client = arg;
    const Server *server = client->server;
    int64_t patience;
    while ((patience = connection_serve(&client->stream, server->handle, &server->timeouts,
                                        client->idle_until - goro_now()))) {
        set_patience(client, patience);
        if (put_to_sleep(client))
            return 0;
    }
    free(client);
    return 0; /* anything else would cancel the scope, and no client may stop the server */
}

static int start_serving(Client *client)
{
    goro_attr attr = {.name = "connection"};
    int error = goro_scope_spawn(&client->server->scope, serve_client, client, &attr);
    if (error)
        drop_client(client);
    return error;
}

static void wake_client(int result, void *arg)
{
    Client *client = arg;
    Server *server = client->server;
    goro_mutex_lock(&server->mutex);
    if ((*client->link = client->next))
        client->next->link = client->link;
    bool stopping = server->stopping;
    goro_mutex_unlock(&server->mutex);

    if (stopping ? goro_adopt(client->stream.fd) == 0 : result > 0)
        start_serving(client);
    else
        drop_client(client);
    goro_wg_done(&server->sleepers);
}

static int accept_client(Server *server, const Listener *listener)
{
    int fd = goro_accept(listener->fd);
    if (fd < 0)
        return fd;
    Client *client = malloc(sizeof *client);
    int error = -ENOMEM;
    if (client) {
        *client =
            (Client){.server = server, .stream = {.transport = listener->transport, .fd = fd}};
        error = listener->transport->open(&client->stream, listener->context);
    }
    if (error) {
        free(client);
        goro_close(fd);
        return error;
    }
    set_patience(client, server->timeouts.idle);
    return put_to_sleep(client) ? 0 : start_serving(client);
}

/* Accepting fails when descriptors or memory run out, which passes as connections end. */
static int accept_clients(void *arg)
{
    const Acceptor *acceptor = arg;
    int64_t pause = PAUSE_MIN;
    for (;;) {
        int error = accept_client(acceptor->server, acceptor->listener);
        if (error == 0) {
            pause = PAUSE_MIN;
            continue;
        }
        if (goro_cancelled())
            break;
        fprintf(stderr, "%s: accept: %s; trying again in %d ms\n", program_invocation_short_name,
                strerror(-error), (int)(pause / GORO_MS));
        goro_sleep(pause);
        pause = 2 * pause < PAUSE_MAX ? 2 * pause : PAUSE_MAX;
    }
    goro_close(acceptor->listener->fd);
    return 0;
}

/* Each connection is a descriptor, and the usual soft limit is 1,024. */
static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int server_start(Server *server)
{
    raise_file_limit();
    request_setup();
    goro_scope_begin(&server->scope, GORO_FOREVER);
    int error = 0;
    for (int i = 0; error == 0 && i < server->listener_count; i++) {
        Acceptor acceptor = {server, &server->listeners[i]};
        goro_attr attr = {.arg_size = sizeof acceptor, .name = "accept"};
        error = goro_scope_spawn(&server->scope, accept_clients, &acceptor, &attr);
    }
    return error;
}

void server_stop(Server *server)
{
    goro_scope_cancel(&server->scope);
    goro_mutex_lock(&server->mutex);
    server->stopping = true;
    for (Client *client = server->first_sleeper; client; client = client->next)
        goro_release(client->stream.fd); /* ends its wait, and leaves it open */
    goro_mutex_unlock(&server->mutex);
    goro_wg_wait(&server->sleepers);
    goro_scope_end(&server->scope);
}
