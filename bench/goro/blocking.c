/* Calls that block the thread. */
#include "workloads.h"

#include <stdlib.h>
#include <unistd.h>

/* Sends the time at which it got the P. */
static void write_time(void *fd)
{
    int64_t now = wall_ns();
    CHECK(write(*(int *)fd, &now, sizeof now) == sizeof now);
}

/* With one P, the writer can run only once the blocked reader's P has been handed off. */
static void hand_off(long n, bool declared)
{
    int64_t *samples = allocate(n, sizeof *samples);
    int ends[2];
    goro_wg writer = {0};
    CHECK(pipe(ends) == 0);
    CHECK(goro_maxprocs(1) > 0);
    for (long i = 0; i < n; i++) {
        int64_t resumed = 0;
        int64_t start = wall_ns();
        CHECK(goro_wg_go(&writer, write_time, &ends[1]) == 0);
        if (declared)
            goro_block_begin();
        ssize_t got = read(ends[0], &resumed, sizeof resumed);
        if (declared)
            goro_block_end();
        goro_wg_wait(&writer);
        CHECK(got == sizeof resumed && resumed >= start);
        samples[i] = resumed - start;
    }
    report_percentiles(samples, n);
    free(samples);
}

void run_handoff_declared(long n)
{
    hand_off(n, true);
}

void run_handoff_undeclared(long n)
{
    hand_off(n, false);
}

void run_declared_call(long n)
{
    pid_t parent = getppid();
    int64_t start = wall_ns();
    for (long i = 0; i < n; i++) {
        goro_block_begin();
        pid_t answer = getppid();
        goro_block_end();
        CHECK(answer == parent);
    }
    report_each(start, n);
}
