/* Many clients of the gateway at once.
 *
 *     gateway_client burst HOST:PORT PATH COUNT    connects them all, and then each asks once
 *     gateway_client steady HOST:PORT PATH COUNT   they ask until standard input ends
 *
 * It prints each outcome that occurred, a status or "dropped", with its count; and on standard
 * error the time from request to answer. */
#include <goro.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
    DROPPED = 0,
    STATUS_END = 600,
    REQUESTS_A_CONNECTION = 5
};

typedef struct Client {
    int fd;
    int64_t slowest;
} Client;

static const char *address;
static char request[256];
static atomic_long outcomes[STATUS_END];
static atomic_bool stopping;

/* Returns the status, or DROPPED. */
static int read_response(int fd, bool *closes)
{
    char buffer[2048];
    goro_reader reader = {.fd = fd, .buffer = buffer, .size = sizeof buffer};
    char *line;
    if (goro_reader_line(&reader, &line) < 12)
        return DROPPED;
    long status = strtol(line + 9, NULL, 10);
    size_t size = 0;
    ssize_t length;
    while ((length = goro_reader_line(&reader, &line)) > 2) {
        if (strncmp(line, "Content-Length:", 15) == 0)
            size = strtoul(line + 15, NULL, 10);
        *closes |= strcmp(line, "Connection: close\r\n") == 0;
    }
    char body[sizeof buffer];
    bool whole = length == 2 && goro_reader_exact(&reader, body, size) == (ssize_t)size;
    return whole && status > 0 && status < STATUS_END ? (int)status : DROPPED;
}

/* Returns whether the connection stays open. */
static bool ask(Client *client)
{
    int64_t start = goro_now();
    bool closes = false;
    int outcome = goro_write(client->fd, request, strlen(request)) > 0
                      ? read_response(client->fd, &closes)
                      : DROPPED;
    int64_t elapsed = goro_now() - start;
    client->slowest = elapsed > client->slowest ? elapsed : client->slowest;
    outcomes[outcome]++;
    return outcome != DROPPED && !closes;
}

static void ask_once(void *client)
{
    ask(client);
}

static void ask_until_stopped(void *arg)
{
    Client *client = arg;
    do {
        for (int i = 0; i < REQUESTS_A_CONNECTION && ask(client); i++)
            continue;
        goro_close(client->fd);
        client->fd = goro_dial("tcp", address);
    } while (!stopping);
}

static int by_time(const void *left, const void *right)
{
    int64_t a = ((const Client *)left)->slowest;
    int64_t b = ((const Client *)right)->slowest;
    return (a > b) - (a < b);
}

static void report(Client *clients, size_t count)
{
    if (outcomes[DROPPED])
        printf("dropped %ld\n", outcomes[DROPPED]);
    for (int status = 1; status < STATUS_END; status++)
        if (outcomes[status])
            printf("%d %ld\n", status, outcomes[status]);
    qsort(clients, count, sizeof *clients, by_time);
    const Client *median = &clients[count / 2];
    fprintf(stderr, "%zu clients, each one's slowest answer: median %.1f ms, greatest %.1f ms\n",
            count, (double)median->slowest / GORO_MS, (double)clients[count - 1].slowest / GORO_MS);
}

int main(int argc, char **argv)
{
    struct rlimit limit;
    if (argc != 5 || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return 2;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    bool steady = strcmp(argv[1], "steady") == 0;
    address = argv[2];
    snprintf(request, sizeof request, "GET %s HTTP/1.1\r\nHost: test\r\n\r\n", argv[3]);
    size_t count = strtoul(argv[4], NULL, 10);
    Client *clients = calloc(count, sizeof *clients);
    if (!clients)
        return 1;

    for (size_t i = 0; i < count; i++)
        clients[i].fd = goro_dial("tcp", address);
    goro_wg group = {0};
    for (size_t i = 0; i < count; i++)
        if (goro_wg_go(&group, steady ? ask_until_stopped : ask_once, &clients[i]) < 0)
            abort();
    for (char byte; steady && goro_read(0, &byte, 1) > 0;)
        continue;
    stopping = true;
    goro_wg_wait(&group);
    report(clients, count);
    free(clients);
    return 0;
}
