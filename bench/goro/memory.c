/* The memory of goroutines and connections that have been waiting for a while. */
#include "workloads.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    DEEP_BYTES = 48 << 10
};

/* So 10,000 goroutines get 3 s to settle, and a smoke test does not wait. */
#define SETTLING_EACH (300 * GORO_US)

static goro_wg finished;
static struct gate parking;

__attribute__((noinline)) static void go_deep(void *unused)
{
    (void)unused;
    volatile char frame[DEEP_BYTES];
    for (size_t i = 0; i < sizeof frame; i += 512)
        frame[i] = 1;
}

static void park_shallow(void *unused)
{
    (void)unused;
    gate_pass(&parking);
}

static void park_after_depth(void *unused)
{
    go_deep(unused);
    gate_pass(&parking);
}

static void report_settled(long before, long n)
{
    gate_await_crowd(&parking);
    CHECK(goro_sleep(n * SETTLING_EACH) == 0);
    report("bytes", (double)(memory_bytes() - before) / (double)n);
    gate_open(&parking);
    goro_wg_wait(&finished);
}

void run_park_deep(long n)
{
    gate_expect(&parking, n);
    long before = memory_bytes();
    for (long i = 0; i < n; i++) {
        CHECK(goro_wg_go(&finished, park_after_depth, NULL) == 0);
        goro_yield();
    }
    report_settled(before, n);
}

void run_park_inherit(long n)
{
    gate_expect(&parking, n);
    long before = memory_bytes();
    for (long i = 0; i < n; i++) {
        goro_wg predecessor = {0};
        CHECK(goro_wg_go(&predecessor, go_deep, NULL) == 0);
        goro_wg_wait(&predecessor);
        CHECK(goro_wg_go(&finished, park_shallow, NULL) == 0);
        goro_yield();
    }
    report_settled(before, n);
}

static void take_byte(int ready, void *arg)
{
    int fd = *(int *)arg;
    char byte = 0;
    CHECK(ready > 0 && goro_read(fd, &byte, 1) == 1 && byte == 'x');
    CHECK(goro_close(fd) == 0);
    goro_wg_done(&finished);
}

/* Only the server's ends should count. So the clients are plain sockets, and are made first: among
 * the server's numbers they would take room in goro's table of descriptors. */
void run_idle(long n)
{
    struct rlimit files;
    CHECK(getrlimit(RLIMIT_NOFILE, &files) == 0);
    if (files.rlim_cur < (rlim_t)(2 * n + 100))
        unavailable("the limit on open files is too low");
    int listener = goro_listen("tcp", "127.0.0.1:0");
    struct sockaddr_in address = {0};
    socklen_t length = sizeof address;
    CHECK(getsockname(listener, (struct sockaddr *)&address, &length) == 0);
    struct {
        int client, server;
    } *ends = allocate(n, sizeof *ends);
    for (long i = 0; i < n; i++)
        ends[i].client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    goro_wg_add(&finished, (int)n);
    long before = memory_bytes();
    for (long i = 0; i < n; i++) {
        CHECK(connect(ends[i].client, (struct sockaddr *)&address, length) == 0);
        ends[i].server = goro_accept(listener);
        CHECK(goro_go_when_ready(ends[i].server, POLLIN, GORO_FOREVER, take_byte,
                                 &ends[i].server) == 0);
    }
    report("bytes", (double)(memory_bytes() - before) / (double)n);
    for (long i = 0; i < n; i++)
        CHECK(write(ends[i].client, "x", 1) == 1);
    goro_wg_wait(&finished);
    free(ends);
}
