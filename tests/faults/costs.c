/* Prints the figures of docs/kernels.md; run it under `without`. Each is the median of several
 * measurements of CPU time at one P, so that other work on the machine changes it little. */
#include "test.h"

#include <goro.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    MEASUREMENTS = 15
};

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    CHECK_EQ(clock_gettime(clock, &now), 0);
    return now.tv_sec * GORO_SEC + now.tv_nsec;
}

static int64_t cpu_time(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

static goro_wg helpers;

static void echo(void *ch)
{
    while (goro_chan_recv(ch, NULL) == 0)
        CHECK_EQ(goro_chan_send(ch, NULL), 0);
}

static void dismiss_helpers(goro_chan *ch)
{
    CHECK_EQ(goro_chan_close(ch), 0);
    goro_wg_wait(&helpers);
    goro_chan_unref(ch);
}

static int64_t channel_round_trip(void)
{
    const int count = 50000;
    goro_chan *ch = goro_chan_new(0, 0);
    CHECK_EQ(goro_wg_go(&helpers, echo, ch), 0);
    int64_t start = cpu_time();
    for (int i = 0; i < count; i++)
        CHECK(goro_chan_send(ch, NULL) == 0 && goro_chan_recv(ch, NULL) == 0);
    int64_t used = cpu_time() - start;
    dismiss_helpers(ch);
    return used / count;
}

/* They stay, so that each measurement needs new stacks. */
static int64_t new_parked_goroutine(void)
{
    const int count = 1000;
    goro_chan *ch = goro_chan_new(0, 0);
    goro_stats stats;
    int64_t start = cpu_time();
    for (int i = 0; i < count; i++)
        CHECK_EQ(goro_go(echo, ch), 0);
    do {
        goro_yield();
        CHECK_EQ(goro_read_stats(&stats, sizeof stats), 0);
    } while (stats.runnable > 0);
    return (cpu_time() - start) / count;
}

static void await_end_of_file(void *fd)
{
    CHECK_EQ(goro_read(*(int *)fd, &(char){0}, 1), 0);
}

static int64_t sleep_in_the_poller(void)
{
    const int count = 100;
    int ends[2];
    CHECK(pipe(ends) == 0 && goro_wg_go(&helpers, await_end_of_file, &ends[0]) == 0);
    int64_t start = cpu_time();
    for (int i = 0; i < count; i++)
        CHECK_EQ(goro_sleep(200 * GORO_US), 0);
    int64_t used = cpu_time() - start;
    CHECK_EQ(goro_close(ends[1]), 0);
    goro_wg_wait(&helpers);
    CHECK_EQ(goro_close(ends[0]), 0);
    return used / count;
}

static int64_t byte_through_a_pipe(void)
{
    const int count = 2000;
    int ends[2];
    char byte = 0;
    CHECK_EQ(pipe(ends), 0);
    int64_t start = cpu_time();
    for (int i = 0; i < count; i++)
        CHECK(goro_write(ends[1], &byte, 1) == 1 && goro_read(ends[0], &byte, 1) == 1);
    int64_t used = cpu_time() - start;
    CHECK(goro_close(ends[0]) == 0 && goro_close(ends[1]) == 0);
    return used / count;
}

static void spin(void *over)
{
    while (!*(atomic_bool *)over) {
    }
}

static long times_asleep(void)
{
    struct rusage usage;
    CHECK_EQ(getrusage(RUSAGE_THREAD, &usage), 0);
    return usage.ru_nvcsw;
}

/* From the end of an undeclared call until the thread is made to wait for the P. */
static int64_t run_without_a_p(void)
{
    atomic_bool over = false;
    CHECK_EQ(goro_wg_go(&helpers, spin, &over), 0);
    for (struct timespec left = {.tv_nsec = 30 * GORO_MS}; nanosleep(&left, &left) != 0;) {
    }
    long before = times_asleep();
    int64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    while (times_asleep() == before) {
        for (volatile int i = 0; i < 5000; i++) {
        }
    }
    int64_t used = read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
    over = true;
    goro_wg_wait(&helpers);
    return used;
}

static int compare(const void *left, const void *right)
{
    int64_t difference = *(const int64_t *)left - *(const int64_t *)right;
    return (difference > 0) - (difference < 0);
}

static void report(const char *name, int64_t (*measure)(void))
{
    int64_t times[MEASUREMENTS];
    for (int i = 0; i < MEASUREMENTS; i++)
        times[i] = measure();
    qsort(times, MEASUREMENTS, sizeof *times, compare);
    printf("%-22s %9lld ns\n", name, (long long)times[MEASUREMENTS / 2]);
}

#define REPORT(measure) report(#measure, measure)

static int report_all(void *unused)
{
    (void)unused;
    REPORT(channel_round_trip);
    REPORT(sleep_in_the_poller);
    REPORT(byte_through_a_pipe);
    REPORT(run_without_a_p);
    REPORT(new_parked_goroutine);
    return 0;
}

TEST_ONCE(print)
{
    CHECK_OP(goro_maxprocs(1), >, 0);
    IN_GOROUTINE(report_all);
}
