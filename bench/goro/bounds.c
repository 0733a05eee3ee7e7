/* The scheduler's promises under heavy load: delays, start-up, threads and housekeeping. Each
 * workload lasts in proportion to its size, so that a smoke test is short. */
#include "workloads.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>

#define BEAT (2 * GORO_MS)
#define SLOW_TICK (50 * GORO_MS)
enum {
    PIECES_IN_JOB = 1000,
    JOBS_PER_CENSUS = 64,
    STACKS_PER_THREAD = 50
};
static goro_wg finished;
static atomic_bool dismissed;

/* Light work: a goroutine sleeps, and then wakes a second one through a channel, or starts one. A
 * sample is the time from the end of the sleep until the second one runs. */
static struct {
    goro_chan *beats; /* NULL if each beat starts a goroutine */
    int64_t duration;
    int64_t *samples; /* written by one second goroutine at a time, as is count */
    long count;
    goro_wg finished;
} heart;

static void record_beat(void *due)
{
    heart.samples[heart.count++] = wall_ns() - *(int64_t *)due;
}

static void listen_to_beats(void *unused)
{
    (void)unused;
    for (int64_t due; goro_chan_recv(heart.beats, &due) == 0;)
        record_beat(&due);
}

static void beat(void *unused)
{
    (void)unused;
    int64_t end = wall_ns() + heart.duration;
    do {
        int64_t due = wall_ns() + BEAT;
        CHECK(goro_sleep(BEAT) == 0);
        if (heart.beats) {
            CHECK(goro_chan_send(heart.beats, &due) == 0);
        } else {
            goro_wg newcomer = {0};
            CHECK(goro_wg_go(&newcomer, record_beat, &due) == 0);
            goro_wg_wait(&newcomer);
        }
    } while (wall_ns() < end);
    CHECK(!heart.beats || goro_chan_close(heart.beats) == 0);
}

/* Returns once it has had time for a few beats. */
static void start_heart(int64_t duration, bool starts_goroutines)
{
    heart.duration = duration;
    heart.samples = allocate(duration / BEAT + 1, sizeof *heart.samples);
    if (!starts_goroutines) {
        heart.beats = goro_chan_new(sizeof(int64_t), 0);
        CHECK(heart.beats && goro_wg_go(&heart.finished, listen_to_beats, NULL) == 0);
    }
    CHECK(goro_wg_go(&heart.finished, beat, NULL) == 0);
    CHECK(goro_sleep(2 * BEAT) == 0);
}

static void report_heart(void)
{
    goro_wg_wait(&heart.finished);
    report_percentiles(heart.samples, heart.count);
    goro_chan_unref(heart.beats);
    free(heart.samples);
}

static bool is_dismissed(void)
{
    return atomic_load_explicit(&dismissed, memory_order_relaxed);
}

static void dismiss(void)
{
    atomic_store_explicit(&dismissed, true, memory_order_relaxed);
    goro_wg_wait(&finished);
}

static void long_job(void *unused)
{
    (void)unused;
    for (int i = 0; i < PIECES_IN_JOB && !is_dismissed(); i++)
        CHECK(work(1) != 0);
}

void run_light(long n)
{
    start_heart(n * 300 * GORO_US, false);
    for (long i = 0; i < n; i++)
        CHECK(goro_wg_go(&finished, long_job, NULL) == 0);
    report_heart();
    dismiss();
}

static atomic_long unstarted;
static int64_t last_start; /* written by the last loop to start */

static void endless_loop(void *unused)
{
    (void)unused;
    if (atomic_fetch_sub_explicit(&unstarted, 1, memory_order_relaxed) == 1) {
        last_start = wall_ns();
        atomic_store_explicit(&dismissed, true, memory_order_relaxed);
    }
    while (!is_dismissed()) {
    }
}

void run_startup(long n)
{
    atomic_store_explicit(&unstarted, n, memory_order_relaxed);
    int64_t start = wall_ns();
    for (long i = 0; i < n; i++)
        CHECK(goro_wg_go(&finished, endless_loop, NULL) == 0);
    goro_wg_wait(&finished);
    CHECK(last_start >= start);
    report("ns", (double)(last_start - start));
}

static struct {
    pthread_mutex_t mutex; /* guards the rest */
    long jobs, most_threads;
} bottleneck = {PTHREAD_MUTEX_INITIALIZER, 0, 0};

static void pass_bottleneck(void *unused)
{
    (void)unused;
    CHECK(pthread_mutex_lock(&bottleneck.mutex) == 0);
    CHECK(work(1) != 0);
    long threads = bottleneck.jobs++ % JOBS_PER_CENSUS == 0 ? thread_count() : 0;
    if (threads > bottleneck.most_threads)
        bottleneck.most_threads = threads;
    CHECK(pthread_mutex_unlock(&bottleneck.mutex) == 0);
}

void run_pthread_mutex(long n)
{
    int64_t start = wall_ns();
    for (long i = 0; i < n; i++)
        CHECK(goro_wg_go(&finished, pass_bottleneck, NULL) == 0);
    goro_wg_wait(&finished);
    report_each(start, n);
    CHECK(bottleneck.jobs == n);
    report("threads", (double)bottleneck.most_threads);
}

static struct gate burst;

static void hold_stack(void *unused)
{
    (void)unused;
    gate_pass(&burst);
}

static void hold_thread(void *lock)
{
    goro_wg_done(&burst.arrivals);
    CHECK(pthread_rwlock_rdlock(lock) == 0 && pthread_rwlock_unlock(lock) == 0);
}

/* Watches while the threads and stacks of a burst are given back. Threads retire after 5 s, so n
 * must be 2,000 or more to see that. */
void run_housekeeping(long n)
{
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    gate_expect(&burst, n + n * STACKS_PER_THREAD);
    CHECK(pthread_rwlock_wrlock(&lock) == 0);
    for (long i = 0; i < n * STACKS_PER_THREAD; i++)
        CHECK(goro_wg_go(&finished, hold_stack, NULL) == 0);
    for (long i = 0; i < n; i++)
        CHECK(goro_wg_go(&finished, hold_thread, &lock) == 0);
    gate_await_crowd(&burst);
    CHECK(pthread_rwlock_unlock(&lock) == 0);
    gate_open(&burst);
    goro_wg_wait(&finished);
    start_heart(n * 3500 * GORO_US, true);
    report_heart();
    report("threads_left", (double)thread_count());
}

static void ring(void *unused)
{
    (void)unused;
    goro_wg_done(&finished);
}

/* Watches while n timers move between Ps, and then fire together. */
void run_timer_burst(long n)
{
    int64_t lead = n * 3 * GORO_US;
    int64_t deadline = wall_ns() + lead;
    goro_wg_add(&finished, (int)n);
    for (long i = 0; i < n; i++)
        CHECK(goro_after_func(deadline - wall_ns(), ring, NULL, NULL) == 0);
    start_heart(2 * lead, false);
    CHECK(goro_maxprocs(goro_maxprocs(1)) == 1);
    report_heart();
    goro_wg_wait(&finished);
}

static long sleeps_so_far(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_nvcsw;
}

void run_idle_wakes(long n)
{
    goro_timer *ticker = goro_ticker_new(SLOW_TICK);
    CHECK(ticker && goro_chan_recv(goro_timer_chan(ticker), NULL) == 0);
    long before = sleeps_so_far();
    for (long i = 0; i < n; i++)
        CHECK(goro_chan_recv(goro_timer_chan(ticker), NULL) == 0);
    report("wakes", (double)(sleeps_so_far() - before) / (double)n);
    goro_timer_free(ticker);
}
