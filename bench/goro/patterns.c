/* The usual shapes of a concurrent program, with a piece of work between waits. */
#include "workloads.h"

#include <stdlib.h>

enum {
    STAGES = 4,
    PIECES = 4,
    WORKERS_PER_P = 4,
    QUEUE_LENGTH = 128
};
static goro_wg finished;

/* The control: it shows that a piece of work takes as long in each language. */
void run_work(long n)
{
    uint64_t result = 0;
    struct stopwatch start = start_stopwatch();
    for (long i = 0; i < n; i++)
        result ^= work(mix((uint64_t)i));
    report_times(start, n);
    CHECK(result == expected_work(n, 1));
}

static goro_chan *new_queue(size_t capacity)
{
    goro_chan *queue = goro_chan_new(sizeof(uint64_t), capacity);
    CHECK(queue != NULL);
    return queue;
}

struct source {
    goro_chan *out;
    long count;
};

static void feed(void *arg)
{
    const struct source *source = arg;
    for (long i = 0; i < source->count; i++) {
        uint64_t value = mix((uint64_t)i);
        CHECK(goro_chan_send(source->out, &value) == 0);
    }
    CHECK(goro_chan_close(source->out) == 0);
}

struct link {
    goro_chan *in, *out;
};

static void relay(void *arg)
{
    const struct link *link = arg;
    for (uint64_t value; goro_chan_recv(link->in, &value) == 0;) {
        value = work(value);
        CHECK(goro_chan_send(link->out, &value) == 0);
    }
}

static void relay_and_close(void *link)
{
    relay(link);
    CHECK(goro_chan_close(((struct link *)link)->out) == 0);
}

static uint64_t collect(goro_chan *results, long n)
{
    uint64_t result = 0;
    for (long i = 0; i < n; i++) {
        uint64_t value;
        CHECK(goro_chan_recv(results, &value) == 0);
        result ^= value;
    }
    return result;
}

static void stages(long n, size_t capacity)
{
    struct source source = {new_queue(capacity), n};
    struct link links[STAGES];
    for (int i = 0; i < STAGES; i++) {
        links[i] = (struct link){i == 0 ? source.out : links[i - 1].out, new_queue(capacity)};
        CHECK(goro_wg_go(&finished, relay_and_close, &links[i]) == 0);
    }
    struct stopwatch start = start_stopwatch();
    CHECK(goro_wg_go(&finished, feed, &source) == 0);
    uint64_t result = collect(links[STAGES - 1].out, n);
    report_times(start, n);
    CHECK(result == expected_work(n, STAGES));
    goro_wg_wait(&finished);
    goro_chan_unref(source.out);
    for (int i = 0; i < STAGES; i++)
        goro_chan_unref(links[i].out);
}

void run_stages(long n)
{
    stages(n, 0);
}

void run_stages_buffered(long n)
{
    stages(n, QUEUE_LENGTH);
}

void run_pool(long n)
{
    struct link link = {new_queue(QUEUE_LENGTH), new_queue(QUEUE_LENGTH)};
    struct source source = {link.in, n};
    for (int i = WORKERS_PER_P * goro_maxprocs(0); i > 0; i--)
        CHECK(goro_wg_go(&finished, relay, &link) == 0);
    struct stopwatch start = start_stopwatch();
    CHECK(goro_wg_go(&finished, feed, &source) == 0);
    uint64_t result = collect(link.out, n);
    report_times(start, n);
    CHECK(result == expected_work(n, 1));
    goro_wg_wait(&finished);
    goro_chan_unref(link.in);
    goro_chan_unref(link.out);
}

void run_request(long n)
{
    struct link server = {new_queue(0), new_queue(0)};
    CHECK(goro_wg_go(&finished, relay, &server) == 0);
    uint64_t result = 0;
    struct stopwatch start = start_stopwatch();
    for (long i = 0; i < n; i++) {
        uint64_t value = work(mix((uint64_t)i));
        CHECK(goro_chan_send(server.in, &value) == 0);
        CHECK(goro_chan_recv(server.out, &value) == 0);
        result ^= value;
    }
    report_times(start, n);
    CHECK(result == expected_work(n, 2));
    CHECK(goro_chan_close(server.in) == 0);
    goro_wg_wait(&finished);
    goro_chan_unref(server.in);
    goro_chan_unref(server.out);
}

static void work_in_place(void *value)
{
    *(uint64_t *)value = work(*(uint64_t *)value);
}

/* Runs a goroutine on each value, and returns the exclusive or of the results. */
static uint64_t fork_and_join(uint64_t *values, long first, long count)
{
    goro_wg pieces = {0};
    for (long i = 0; i < count; i++) {
        values[i] = mix((uint64_t)(first + i));
        CHECK(goro_wg_go(&pieces, work_in_place, &values[i]) == 0);
    }
    goro_wg_wait(&pieces);
    uint64_t result = 0;
    for (long i = 0; i < count; i++)
        result ^= values[i];
    return result;
}

void run_fork_join(long n)
{
    uint64_t values[PIECES];
    uint64_t result = 0;
    struct stopwatch start = start_stopwatch();
    for (long i = 0; i < n; i++)
        result ^= fork_and_join(values, i * PIECES, PIECES);
    report_times(start, n);
    CHECK(result == expected_work(n * PIECES, 1));
}

void run_jobs(long n)
{
    uint64_t *values = allocate(n, sizeof *values);
    struct stopwatch start = start_stopwatch();
    uint64_t result = fork_and_join(values, 0, n);
    report_times(start, n);
    CHECK(result == expected_work(n, 1));
    free(values);
}
