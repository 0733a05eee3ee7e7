/* A gateway: HTTP and HTTPS in, and for each request a fan-out to PostgreSQL, Redis and an HTTP
 * server through their ordinary blocking calls, under a deadline. Run it with --help. */
#include "https.h"
#include "restart.h"
#include "routes.h"

#include <curl/curl.h>
#include <goro/tls.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define TRIM_PERIOD (2 * GORO_SEC)

typedef struct Gateway {
    char **argv;
    bool is_successor;
    Listener listeners[2];
    Server server;
} Gateway;

static bool add_listener(Gateway *gateway, const char *address, const Transport *transport,
                         SSL_CTX *context)
{
    int index = gateway->server.listener_count;
    int fd = gateway->is_successor ? restart_inherit(index) : goro_listen("tcp", address);
    if (fd < 0) {
        fprintf(stderr, "gateway: cannot listen on %s: %s\n", address,
                fd == -EINVAL ? "it is not HOST:PORT" : strerror(-fd));
        return false;
    }
    gateway->listeners[index] = (Listener){fd, transport, context};
    gateway->server.listener_count++;
    return true;
}

static void announce(const Gateway *gateway)
{
    printf("process %d listening on", (int)getpid());
    for (int i = 0; i < gateway->server.listener_count; i++) {
        char address[GORO_ADDRESS_MAX] = "";
        goro_local_address(gateway->listeners[i].fd, address, sizeof address);
        printf(" %s://%s", gateway->listeners[i].context ? "https" : "http", address);
    }
    putchar('\n');
    fflush(stdout);
    if (gateway->is_successor)
        restart_announce();
}

static void *hand_over(void *arg)
{
    Gateway *gateway = arg;
    return restart_start_successor(gateway->argv, &gateway->server) ? gateway : NULL;
}

/* goro gives unused stacks back by itself, but glibc keeps what a burst has freed. */
static void trim_heap(void)
{
#ifdef __GLIBC__
    mallopt(M_MXFAST, 0); /* blocks in fast bins would keep a thread's heap from shrinking */
    malloc_trim(0);
#endif
}

/* Returns when it is time to stop. A restart is a task, so that a stop can call it off. */
static void await_signals(Gateway *gateway, goro_chan *signals)
{
    goro_task *restart = NULL;
    for (bool stop = false; !stop;) {
        int number = 0;
        goro_case cases[] = {GORO_RECV(signals, &number), GORO_RECV(goro_task_chan(restart), NULL)};
        int chosen = goro_select(cases, 2, TRIM_PERIOD);
        if (chosen == -EAGAIN) {
            trim_heap();
        } else if (chosen == 1) {
            stop = goro_task_join(restart) != NULL;
            restart = NULL;
        } else if (number != SIGHUP) {
            stop = true;
        } else if (!restart && goro_task_start(&restart, hand_over, gateway) < 0) {
            fputs("gateway: not restarted: out of memory\n", stderr);
        }
    }
    goro_task_cancel(restart);
    goro_task_join(restart);
}

static int serve(Gateway *gateway, goro_chan *signals)
{
    int error;
    if ((error = goro_signal_notify(signals, SIGTERM)) < 0 ||
        (error = goro_signal_notify(signals, SIGINT)) < 0 ||
        (error = goro_signal_notify(signals, SIGHUP)) < 0)
        return error;
    error = server_start(&gateway->server);
    if (error == 0) {
        announce(gateway);
        await_signals(gateway, signals);
    }
    goro_signal_stop(signals);
    signal(SIGHUP, SIG_IGN); /* one more, meant for the successor, must not cut the stop short */
    server_stop(&gateway->server);
    return error;
}

static bool run(Gateway *gateway, const Options *options, SSL_CTX *context)
{
    if (!add_listener(gateway, options->http, &plain_transport, NULL) ||
        (context && !add_listener(gateway, options->https, &tls_transport, context)))
        return false;
    trim_heap();
    gateway_open(options);
    goro_chan *signals = goro_chan_new(sizeof(int), 4);
    int error = signals ? serve(gateway, signals) : -ENOMEM;
    goro_chan_unref(signals);
    gateway_close();
    if (error)
        fprintf(stderr, "gateway: %s\n", strerror(-error));
    return error == 0;
}

int main(int argc, char **argv)
{
    bool is_successor = restart_recognise(&argc, &argv);
    Options options = options_parse(argc, argv);
    Gateway gateway = {.argv = argv,
                       .is_successor = is_successor,
                       .server = {.listeners = gateway.listeners,
                                  .handle = gateway_route,
                                  .timeouts = {.idle = 60 * GORO_SEC,
                                               .read = 30 * GORO_SEC,
                                               .write = 30 * GORO_SEC,
                                               .farewell = options.farewell_ms * GORO_MS}}};
    SSL_CTX *context = NULL;
    if (options.https && goro_tls_server_context(options.certificate, options.key, &context) < 0) {
        fprintf(stderr, "gateway: cannot use %s with %s: %s\n", options.certificate, options.key,
                goro_tls_error());
        return 1;
    }
    signal(SIGPIPE, SIG_IGN); /* hiredis and libcurl leave this to the program */
    bool succeeded =
        curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK && run(&gateway, &options, context);
    curl_global_cleanup();
    SSL_CTX_free(context);
    return succeeded ? 0 : 1;
}
