/* Living among loops that never call the runtime. */
#include "workloads.h"

#include <dirent.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Goroutines that repeat something until they are dismissed. */
static struct {
    goro_wg finished;
    atomic_bool dismissed;
    _Alignas(64) atomic_ulong spins; /* changes while any spinner runs */
} load;

static bool dismissed(void)
{
    return atomic_load_explicit(&load.dismissed, memory_order_relaxed);
}

static void add_load(void (*fn)(void *), int count)
{
    for (int i = 0; i < count; i++)
        CHECK(goro_wg_go(&load.finished, fn, NULL) == 0);
}

static void dismiss_load(void)
{
    atomic_store_explicit(&load.dismissed, true, memory_order_relaxed);
    goro_wg_wait(&load.finished);
    atomic_store_explicit(&load.dismissed, false, memory_order_relaxed);
}

static void spin(void *unused)
{
    (void)unused;
    for (unsigned long spins = 0; !dismissed(); spins++)
        atomic_store_explicit(&load.spins, spins, memory_order_relaxed);
}

void run_lateness(long n)
{
    int64_t *samples = allocate(n, sizeof *samples);
    add_load(spin, 2 * goro_maxprocs(0));
    for (long i = 0; i < n; i++) {
        int64_t due = wall_ns() + 2 * GORO_MS;
        CHECK(goro_sleep(2 * GORO_MS) == 0);
        samples[i] = wall_ns() - due;
        CHECK(samples[i] >= 0);
    }
    dismiss_load();
    report_percentiles(samples, n);
    free(samples);
}

static void keep_busy(int64_t duration)
{
    for (int64_t end = wall_ns() + duration; wall_ns() < end;) {
    }
}

void run_stop_world(long n)
{
    int64_t *samples = allocate(n, sizeof *samples);
    add_load(spin, goro_maxprocs(0) - 1);
    for (long i = 0; i < n; i++) {
        keep_busy(500 * GORO_US);
        int64_t start = wall_ns();
        goro_stop_world();
        samples[i] = wall_ns() - start;
        unsigned long spins = atomic_load_explicit(&load.spins, memory_order_relaxed);
        keep_busy(5 * GORO_US);
        bool still = atomic_load_explicit(&load.spins, memory_order_relaxed) == spins;
        goro_start_world();
        CHECK(still);
    }
    dismiss_load();
    report_percentiles(samples, n);
    free(samples);
}

static bool is_sysmon(const char *thread)
{
    char path[300];
    char name[32] = "";
    CHECK(snprintf(path, sizeof path, "/proc/self/task/%s/comm", thread) > 0);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = fgets(name, sizeof name, file) && strcmp(name, "goro-sysmon\n") == 0;
    CHECK(fclose(file) == 0);
    return found;
}

/* 0 if there is no such thread yet. */
static long find_sysmon(void)
{
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads != NULL);
    long id = 0;
    for (struct dirent *entry; id == 0 && (entry = readdir(threads));)
        if (is_sysmon(entry->d_name))
            id = strtol(entry->d_name, NULL, 10);
    CHECK(closedir(threads) == 0);
    return id;
}

static int64_t thread_cpu_ns(long thread)
{
    /* The kernel's encoding of a thread's CPU clock; libc offers it only for a pthread_t. */
    clockid_t clock = (clockid_t)((~(unsigned)thread << 3) | 6U);
    struct timespec used;
    CHECK(clock_gettime(clock, &used) == 0);
    return used.tv_sec * GORO_SEC + used.tv_nsec;
}

static void keep_yielding(void *unused)
{
    (void)unused;
    while (!dismissed())
        goro_yield();
}

static void keep_sleeping(void *unused)
{
    (void)unused;
    while (!dismissed())
        CHECK(goro_sleep(200 * GORO_US) == 0);
}

static void keep_blocking(void *unused)
{
    (void)unused;
    while (!dismissed())
        usleep(200);
}

static void keep_blocking_declared(void *unused)
{
    (void)unused;
    while (!dismissed()) {
        goro_block_begin();
        usleep(200);
        goro_block_end();
    }
}

/* Tries each of sysmon's duties for n ms, and reports its share of a core in each and at most. */
void run_sysmon(long n)
{
    static const struct {
        const char *figure;
        int spinners_per_p;
        void (*others)(void *);
    } phases[] = {
        {"yielding_percent", 0, keep_yielding},          {"spinning_percent", 0, spin},
        {"sleeping_percent", 2, keep_sleeping},          {"blocking_percent", 0, keep_blocking},
        {"declared_percent", 0, keep_blocking_declared},
    };
    long sysmon;
    for (int tries = 0; (sysmon = find_sysmon()) == 0; tries++)
        CHECK(tries < 10000 && goro_sleep(GORO_MS) == 0);
    int procs = goro_maxprocs(0);
    double busiest = 0;
    for (size_t i = 0; i < sizeof phases / sizeof phases[0]; i++) {
        int64_t start = wall_ns();
        int64_t used = thread_cpu_ns(sysmon);
        add_load(spin, phases[i].spinners_per_p * procs);
        add_load(phases[i].others, 8 * procs);
        CHECK(goro_sleep(n * GORO_MS) == 0);
        double percent = 100 * (double)(thread_cpu_ns(sysmon) - used) / (double)(wall_ns() - start);
        dismiss_load();
        report(phases[i].figure, percent);
        if (percent > busiest)
            busiest = percent;
    }
    report("percent", busiest);
}
