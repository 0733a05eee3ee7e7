/* An HTTP/1.1 server with a goroutine for each busy connection. Run it with --help for its options.
 */
#include "routes.h"
#include "server.h"

#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static void print_usage(FILE *stream)
{
    fprintf(stream,
            "usage: http_server [OPTION...] [ADDRESS]\n"
            "Serves GET /, POST /echo and GET /delay?ms=N on ADDRESS, or on 127.0.0.1:8080.\n"
            "Clients on loopback also get /metrics and the pages that /debug lists.\n"
            "A request may have %d KiB of head and %d KiB of body.\n"
            "SIGTERM or SIGINT lets requests in flight finish; a second one does not.\n"
            "\n"
            "  --idle-timeout=MS   milliseconds to wait for a request to begin (60000)\n"
            "  --read-timeout=MS   for the rest of it to arrive (30000)\n"
            "  --write-timeout=MS  for a response to be sent (30000)\n",
            REQUEST_HEAD_MAX / 1024, REQUEST_BODY_MAX / 1024);
}

static bool parse_timeout(const char *text, int64_t *timeout)
{
    char *end;
    long milliseconds = strtol(text, &end, 10);
    if (*end || milliseconds < 1 || milliseconds > GORO_FOREVER / GORO_MS) {
        fprintf(stderr, "http_server: '%s' is not a positive number of milliseconds\n", text);
        return false;
    }
    *timeout = milliseconds * GORO_MS;
    return true;
}

/* Returns the address to listen on, or NULL if the command line is wrong. */
static const char *parse_arguments(int argc, char **argv, Timeouts *timeouts)
{
    static const struct option options[] = {{"idle-timeout", required_argument, NULL, 0},
                                            {"read-timeout", required_argument, NULL, 0},
                                            {"write-timeout", required_argument, NULL, 0},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    int64_t *targets[] = {&timeouts->idle, &timeouts->read, &timeouts->write};
    for (int option, index; (option = getopt_long(argc, argv, "h", options, &index)) != -1;) {
        if (option == 'h') {
            print_usage(stdout);
            exit(0);
        }
        if (option != 0 || !parse_timeout(optarg, targets[index]))
            return NULL;
    }
    if (optind == argc)
        return "127.0.0.1:8080";
    return optind == argc - 1 ? argv[optind] : NULL;
}

static int serve_until_signal(Server *server, goro_chan *signals)
{
    char address[GORO_ADDRESS_MAX];
    int error = goro_local_address(server->listeners[0].fd, address, sizeof address);
    if (error < 0 || (error = goro_signal_notify(signals, SIGTERM)) < 0 ||
        (error = goro_signal_notify(signals, SIGINT)) < 0)
        return error;

    error = server_start(server);
    if (error == 0) {
        printf("listening on http://%s\n", address);
        fflush(stdout);
        goro_chan_recv(signals, NULL);
    }
    goro_signal_stop(signals);
    server_stop(server);
    return error;
}

int main(int argc, char **argv)
{
    Listener listener = {.transport = &plain_transport};
    Server server = {
        .listeners = &listener,
        .listener_count = 1,
        .handle = route_request,
        .timeouts = {.idle = 60 * GORO_SEC, .read = 30 * GORO_SEC, .write = 30 * GORO_SEC}};
    const char *address = parse_arguments(argc, argv, &server.timeouts);
    if (!address) {
        print_usage(stderr);
        return 2;
    }
    listener.fd = goro_listen("tcp", address);
    if (listener.fd < 0) {
        fprintf(stderr, "http_server: cannot listen on %s: %s\n", address,
                listener.fd == -EINVAL ? "it is not HOST:PORT" : strerror(-listener.fd));
        return 1;
    }

    goro_chan *signals = goro_chan_new(sizeof(int), 1);
    int error = signals ? serve_until_signal(&server, signals) : -ENOMEM;
    goro_chan_unref(signals);
    if (error)
        fprintf(stderr, "http_server: %s\n", strerror(-error));
    return error ? 1 : 0;
}
