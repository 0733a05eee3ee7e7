#include "measure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void check_failed(const char *condition, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: check failed: %s\n", file, line, condition);
    _Exit(1);
}

void unavailable(const char *reason)
{
    (void)fprintf(stderr, "%s\n", reason);
    _Exit(77);
}

void report(const char *name, double value)
{
    CHECK(printf("%s %.4f\n", name, value) > 0);
}

void report_each(int64_t start, long operations)
{
    report("ns", (double)(wall_ns() - start) / (double)operations);
}

struct stopwatch start_stopwatch(void)
{
    return (struct stopwatch){wall_ns(), process_cpu_ns()};
}

void report_times(struct stopwatch start, long operations)
{
    struct stopwatch end = start_stopwatch();
    report("ns", (double)(end.wall - start.wall) / (double)operations);
    report("cpu_ns", (double)(end.cpu - start.cpu) / (double)operations);
}

static int compare_samples(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

void report_percentiles(int64_t *samples, long count)
{
    qsort(samples, (size_t)count, sizeof *samples, compare_samples);
    int64_t p50 = samples[count / 2];
    int64_t p95 = samples[count * 95 / 100];
    int64_t p99 = samples[count * 99 / 100];
    report("p50_us", (double)p50 / 1e3);
    report("p95_us", (double)p95 / 1e3);
    report("p99_us", (double)p99 / 1e3);
    report("worst_us", (double)samples[count - 1] / 1e3);
}

long parse_size(const char *text)
{
    char *end = NULL;
    long size = strtol(text, &end, 10);
    if (*end != '\0' || size < 1 || size > 1000000000) {
        (void)fprintf(stderr, "expected a number from 1 to 1000000000, not '%s'\n", text);
        _Exit(2);
    }
    return size;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    CHECK(clock_gettime(clock, &now) == 0);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t wall_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t process_cpu_ns(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

static long status_field(const char *name)
{
    FILE *status = fopen("/proc/self/status", "re");
    CHECK(status != NULL);
    long value = -1;
    char line[256];
    while (fgets(line, sizeof line, status))
        if (strncmp(line, name, strlen(name)) == 0)
            value = strtol(line + strlen(name), NULL, 10);
    CHECK(fclose(status) == 0 && value >= 0);
    return value;
}

long memory_bytes(void)
{
    return (status_field("VmRSS:") + status_field("VmPTE:")) * 1024;
}

long thread_count(void)
{
    return status_field("Threads:");
}

void *allocate(long count, size_t size)
{
    void *memory = calloc((size_t)count, size);
    CHECK(memory != NULL);
    return memory;
}

uint64_t mix(uint64_t value)
{
    value = (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ (value >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ (value >> 32);
}

uint64_t churn(uint64_t state, long steps)
{
    for (long i = 0; i < steps; i++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    return state;
}

double step_ns(void)
{
    const char *given = getenv("BENCH_STEP_NS");
    if (given) {
        double ns = strtod(given, NULL);
        CHECK(ns > 0);
        return ns;
    }
    const long steps = 100000;
    int64_t best = INT64_MAX;
    /* Volatile, to keep the computation between the two readings of the clock. */
    volatile uint64_t state = 1;
    for (int i = 0; i < 100; i++) {
        int64_t start = wall_ns();
        state = churn(state, steps);
        int64_t took = wall_ns() - start;
        if (took < best)
            best = took;
    }
    return (double)best / (double)steps;
}

static long work_steps = 100; /* set before any other thread starts */

void set_work(long nanoseconds)
{
    work_steps = (long)((double)nanoseconds / step_ns());
}

uint64_t work(uint64_t state)
{
    return churn(state, work_steps);
}

uint64_t expected_work(long count, int pieces)
{
    uint64_t seeds = 0;
    for (long i = 0; i < count; i++)
        seeds ^= mix((uint64_t)i);
    return churn(seeds, work_steps * pieces);
}
