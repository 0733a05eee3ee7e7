/* What recording a trace's event costs the thread that makes it. */
#include "workloads.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Each batch is a trace of its own and fits in the P's buffer, since a dropped event is cheaper. */
enum {
    BATCH_EVENTS = 20000
};

struct batch {
    void (*make_two_events)(void);
    bool needs_partner;
    long events;
    atomic_bool ended;
    int64_t cpu_ns;
};

static int64_t thread_cpu_ns(void)
{
    struct timespec time;
    CHECK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) == 0);
    return time.tv_sec * GORO_SEC + time.tv_nsec;
}

static int yield_until_ended(void *arg)
{
    struct batch *batch = arg;
    while (!atomic_load_explicit(&batch->ended, memory_order_relaxed))
        goro_yield();
    return 0;
}

static int make_events(void *arg)
{
    struct batch *batch = arg;
    pid_t thread = gettid();
    int64_t start = thread_cpu_ns();
    for (long i = 0; i < batch->events; i += 2)
        batch->make_two_events();
    batch->cpu_ns = gettid() == thread ? thread_cpu_ns() - start : -1;
    atomic_store_explicit(&batch->ended, true, memory_order_relaxed);
    return 0;
}

/* Returns the thread's CPU time, or -1 if the batch changed threads. */
static int64_t run_batch(struct batch batch)
{
    const goro_attr named = {.name = "measured"};
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    CHECK(goro_scope_spawn(&scope, make_events, &batch, &named) == 0);
    CHECK(!batch.needs_partner || goro_scope_spawn(&scope, yield_until_ended, &batch, &named) == 0);
    CHECK(goro_scope_end(&scope) == 0);
    return batch.cpu_ns;
}

/* A yield that finds nobody to switch to makes no event, so the trace has to be asked. */
static long count_measured_events(const char *path)
{
    FILE *trace = fopen(path, "r");
    CHECK(trace);
    long count = 0;
    for (char line[2048]; fgets(line, sizeof line, trace);) {
        CHECK(!strstr(line, "\"events dropped\"") || strstr(line, "\"total\":0}"));
        count += strstr(line, "\"measured\"") != NULL;
    }
    CHECK(fclose(trace) == 0 && count > 0);
    return count;
}

static void measure(long n, struct batch batch)
{
    char path[32];
    int file = memfd_create("trace", MFD_CLOEXEC);
    CHECK(file >= 0 && snprintf(path, sizeof path, "/proc/self/fd/%d", file) > 0);
    CHECK(goro_maxprocs(1) > 0);
    batch.events = n < BATCH_EVENTS ? n : BATCH_EVENTS;

    long events = 0;
    int64_t recording = 0, whole = 0;
    while (events < n) {
        int64_t untraced = run_batch(batch);
        int64_t start = process_cpu_ns();
        CHECK(goro_trace_start(path) == 0);
        int64_t traced = run_batch(batch);
        CHECK(goro_trace_stop() == 0);
        int64_t used = process_cpu_ns() - start;
        long recorded = count_measured_events(path);
        if (traced < 0 || untraced < 0)
            continue;
        events += recorded;
        recording += traced - untraced;
        whole += used - untraced;
    }
    report("cpu_ns", (double)recording / (double)events);
    report("written_cpu_ns", (double)whole / (double)events);
    CHECK(close(file) == 0);
}

void run_trace_switch(long n)
{
    measure(n, (struct batch){.make_two_events = goro_yield, .needs_partner = true});
}

static void pass_through_region(void)
{
    goro_region region;
    goro_region_begin(&region, "measured");
    goro_region_end(&region);
}

void run_trace_region(long n)
{
    measure(n, (struct batch){.make_two_events = pass_through_region});
}
