/* Echoes over loopback TCP. */
#include "workloads.h"

#include <netinet/in.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    BUSY_PER_P = 256,
    BUSY_STEPS = 1000,
    TRIPS_EACH = 8,
    MESSAGE_SIZE = 64
};
static goro_wg finished;

static void echo(void *arg)
{
    int fd = *(int *)arg;
    char buffer[MESSAGE_SIZE];
    for (ssize_t got; (got = goro_read(fd, buffer, sizeof buffer)) > 0;)
        CHECK(goro_write(fd, buffer, (size_t)got) == got);
    CHECK(goro_close(fd) == 0);
    goro_wg_done(&finished);
}

/* Returns that many connections, each to an echoing goroutine of its own. */
static int *connect_to_echoes(long count)
{
    int listener = goro_listen("tcp", "127.0.0.1:0");
    CHECK(listener >= 0);
    struct sockaddr_in bound = {0};
    socklen_t length = sizeof bound;
    CHECK(getsockname(listener, (struct sockaddr *)&bound, &length) == 0);
    char address[32];
    CHECK(snprintf(address, sizeof address, "127.0.0.1:%d", ntohs(bound.sin_port)) > 0);

    int *clients = allocate(count, sizeof *clients);
    for (long i = 0; i < count; i++) {
        clients[i] = goro_dial("tcp", address);
        CHECK(clients[i] >= 0);
        int server = goro_accept(listener);
        CHECK(server >= 0);
        goro_wg_add(&finished, 1);
        GO_WITH_COPY(echo, server);
    }
    CHECK(goro_close(listener) == 0);
    return clients;
}

static void disconnect(int *clients, long count)
{
    for (long i = 0; i < count; i++)
        CHECK(goro_close(clients[i]) == 0);
    goro_wg_wait(&finished);
    free(clients);
}

static void round_trip(int fd, long sequence)
{
    unsigned char sent = (unsigned char)sequence;
    unsigned char received = 0;
    CHECK(goro_write(fd, &sent, 1) == 1);
    CHECK(goro_read(fd, &received, 1) == 1 && received == sent);
}

static void work_and_yield(void *dismissed)
{
    for (uint64_t state = 1;
         !atomic_load_explicit((atomic_bool *)dismissed, memory_order_relaxed);) {
        state = churn(state, BUSY_STEPS);
        CHECK(state != 0);
        goro_yield();
    }
}

void run_echo(long n)
{
    int64_t *samples = allocate(n, sizeof *samples);
    int *client = connect_to_echoes(1);
    atomic_bool dismissed = false;
    for (int i = BUSY_PER_P * goro_maxprocs(0); i > 0; i--)
        CHECK(goro_wg_go(&finished, work_and_yield, &dismissed) == 0);
    for (long i = 0; i < n; i++) {
        int64_t start = wall_ns();
        round_trip(*client, i);
        samples[i] = wall_ns() - start;
    }
    atomic_store_explicit(&dismissed, true, memory_order_relaxed);
    disconnect(client, 1);
    report_percentiles(samples, n);
    free(samples);
}

static struct gate starting;
static struct gate ending;

static void converse(void *fd)
{
    gate_pass(&starting);
    for (long i = 0; i < TRIPS_EACH; i++)
        round_trip(*(int *)fd, i);
    gate_pass(&ending);
}

void run_connections(long n)
{
    int *clients = connect_to_echoes(n);
    gate_expect(&starting, n);
    gate_expect(&ending, n);
    for (long i = 0; i < n; i++)
        CHECK(goro_wg_go(&finished, converse, &clients[i]) == 0);
    gate_await_crowd(&starting);
    int64_t start = wall_ns();
    gate_open(&starting);
    gate_await_crowd(&ending);
    report_each(start, n * TRIPS_EACH);
    gate_open(&ending);
    disconnect(clients, n);
}

struct caller {
    int fd;
    long trips;
};

static void exchange_messages(void *arg)
{
    const struct caller *caller = arg;
    char sent[MESSAGE_SIZE] = "";
    char received[MESSAGE_SIZE];
    gate_pass(&starting);
    for (long i = 0; i < caller->trips; i++) {
        sent[0] = (char)i;
        CHECK(goro_write(caller->fd, sent, sizeof sent) == sizeof sent);
        CHECK(goro_read(caller->fd, received, sizeof received) == sizeof received);
        CHECK(memcmp(sent, received, sizeof sent) == 0);
    }
    gate_pass(&ending);
    goro_wg_done(&finished);
}

static void exchange_over(long connections, long n)
{
    long each = (n + connections - 1) / connections;
    int *clients = connect_to_echoes(connections);
    gate_expect(&starting, connections);
    gate_expect(&ending, connections);
    goro_wg_add(&finished, (int)connections);
    for (long i = 0; i < connections; i++) {
        struct caller caller = {clients[i], each};
        GO_WITH_COPY(exchange_messages, caller);
    }
    gate_await_crowd(&starting);
    struct stopwatch start = start_stopwatch();
    gate_open(&starting);
    gate_await_crowd(&ending);
    report_times(start, each * connections);
    gate_open(&ending);
    disconnect(clients, connections);
}

void run_tcp_1(long n)
{
    exchange_over(1, n);
}

void run_tcp_50(long n)
{
    exchange_over(50, n);
}
