/* lock_counts PROCS THREADS [planted]: repeats each of the scheduler's events, beside THREADS extra
 * threads, and prints a line of JSON with what the probe counted. See docs/scaling.md.
 *
 * No load has more than BATCH goroutines in one queue while it is counted, so a longer loop under
 * the lock is one over Ps or threads. */
#include "probe.h"

#include <goro.h>

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BATCH = 16,
    WORK = 10000,           /* ns */
    LASTING_BLOCK = 30000,  /* us: sysmon takes the P by then, even if nobody waits */
    THREADS_PER_FAULT = 32, /* for the planted one */
};

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "lock_counts: %s failed\n", what);
        _exit(1);
    }
}

static uint64_t read_count(_Atomic uint64_t *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

static goro_stats read_stats(void)
{
    goro_stats stats;
    require(goro_read_stats(&stats, sizeof stats) == 0, "goro_read_stats");
    return stats;
}

static void start(goro_wg *group, void (*fn)(void *), void *arg)
{
    require(goro_wg_go(group, fn, arg) == 0, "goro_wg_go");
}

static void compute(int64_t duration)
{
    for (int64_t end = duration ? goro_now() + duration : 0; duration && goro_now() < end;) {
    }
}

/* ---- Wakes and parks ---- */

typedef struct Rally {
    goro_chan *ball;
    int64_t work;
    int strokes; /* by each side */
} Rally;

static void serve(void *arg)
{
    const Rally *rally = arg;
    for (int i = 0; i < rally->strokes; i++) {
        require(goro_chan_send(rally->ball, &i) == 0, "a send");
        compute(rally->work);
        require(goro_chan_recv(rally->ball, NULL) == 0, "a receive");
    }
}

static void reply(void *arg)
{
    const Rally *rally = arg;
    for (int i = 0; i < rally->strokes; i++) {
        require(goro_chan_recv(rally->ball, NULL) == 0, "a receive");
        compute(rally->work);
        require(goro_chan_send(rally->ball, &i) == 0, "a send");
    }
}

/* Each message wakes one side, which has parked. Returns how many there were. */
static uint64_t play(int64_t work, int strokes, bool from_this_thread)
{
    Rally rally = {goro_chan_new(sizeof(int), 0), work, strokes};
    require(rally.ball != NULL, "goro_chan_new");
    goro_wg players = {0};
    start(&players, reply, &rally);
    if (from_this_thread)
        serve(&rally);
    else
        start(&players, serve, &rally);
    goro_wg_wait(&players);
    goro_chan_unref(rally.ball);
    return 2 * (uint64_t)strokes;
}

static uint64_t wake_short(void)
{
    return play(0, 20000, false);
}

static uint64_t wake_after_work(void)
{
    return play(WORK, 1000, false);
}

static uint64_t wake_from_thread(void)
{
    return play(0, 100, true);
}

static void sleep_often(void *times)
{
    for (int i = *(const int *)times; i > 0; i--)
        goro_sleep(500000);
}

static void run_goroutine(void (*fn)(void *), void *arg)
{
    goro_wg group = {0};
    start(&group, fn, arg);
    goro_wg_wait(&group);
}

static uint64_t park_on_timer(void)
{
    int times = 50;
    run_goroutine(sleep_often, &times);
    return (uint64_t)times;
}

/* ---- Steals ---- */

static void short_job(void *unused)
{
    (void)unused;
    compute(WORK);
}

static void start_batches(void *unused)
{
    (void)unused;
    while (read_count(&counts.searches) < 100) {
        goro_wg batch = {0};
        for (int i = 0; i < BATCH; i++)
            start(&batch, short_job, NULL);
        goro_wg_wait(&batch);
        sched_yield(); /* there may be fewer cores than Ps */
    }
}

static uint64_t steal(void)
{
    run_goroutine(start_batches, NULL);
    return read_count(&counts.searches);
}

/* ---- Hand-offs ---- */

static void block_declared(void *unused)
{
    (void)unused;
    goro_wg others = {0};
    for (int i = 0; i < 40; i++) {
        start(&others, short_job, NULL); /* a P is given away only if work waits for it */
        goro_block_begin();
        usleep(i == 0 ? LASTING_BLOCK : 500);
        goro_block_end();
    }
    goro_wg_wait(&others);
}

static void block_once(void *unused)
{
    (void)unused;
    usleep(LASTING_BLOCK);
}

static void block_undeclared(void *unused)
{
    (void)unused;
    goro_wg batch = {0};
    for (int i = 0; i < BATCH; i++)
        start(&batch, block_once, NULL);
    goro_wg_wait(&batch);
}

static uint64_t count_handoffs(void (*fn)(void *))
{
    uint64_t before = read_stats().handoffs;
    uint64_t handoffs;
    do {
        run_goroutine(fn, NULL);
        handoffs = read_stats().handoffs - before;
    } while (handoffs < 2 * (uint64_t)BATCH);
    return handoffs;
}

static uint64_t hand_off(void)
{
    return count_handoffs(block_declared);
}

static uint64_t retake(void)
{
    return count_handoffs(block_undeclared);
}

/* ---- Among jobs that never stop by themselves ---- */

static struct {
    goro_wg started;
    goro_wg ended;
    _Atomic bool stop; /* orders nothing */
} hogs;

static void hog(void *unused)
{
    (void)unused;
    goro_wg_done(&hogs.started);
    while (!atomic_load_explicit(&hogs.stop, memory_order_relaxed)) {
        compute(5 * (int64_t)WORK);
        (void)goro_id(); /* a point of preemption */
        sched_yield();
    }
}

/* The counts begin again once all have started. */
static void start_hogs(int count)
{
    goro_wg_add(&hogs.started, count);
    for (int i = 0; i < count; i++)
        start(&hogs.ended, hog, NULL);
    goro_wg_wait(&hogs.started);
    probe_reset();
}

static void stop_hogs(void)
{
    atomic_store_explicit(&hogs.stop, true, memory_order_relaxed);
    goro_wg_wait(&hogs.ended);
    atomic_store_explicit(&hogs.stop, false, memory_order_relaxed);
}

static uint64_t await_count(_Atomic uint64_t *counter, uint64_t least)
{
    while (read_count(counter) < least)
        usleep(1000);
    return read_count(counter);
}

static uint64_t preempt(void)
{
    start_hogs(goro_maxprocs(0) + 2);
    return await_count(&counts.slice_ends, 20);
}

static uint64_t round_of_sysmon(void)
{
    start_hogs(1);
    return await_count(&counts.rounds, 50);
}

/* ---- The extra threads ---- */

static struct {
    goro_wg pinned; /* until each has a thread */
    goro_wg released;
    goro_wg never;
    int silent_pipe[2];
} crowd;

static void take_thread(void)
{
    goro_lock_thread();
    goro_wg_done(&crowd.pinned);
    goro_wg_wait(&crowd.released);
}

static void leave_spare(void *unused)
{
    (void)unused;
    take_thread();
    goro_unlock_thread();
}

static void stay_pinned(void *unused)
{
    (void)unused;
    take_thread();
    goro_wg_wait(&crowd.never);
}

static void stay_blocked(void *unused)
{
    (void)unused;
    take_thread();
    char byte;
    require(read(crowd.silent_pipe[0], &byte, 1) < 0, "blocking for good");
}

static void await_idle(void)
{
    for (goro_stats stats = read_stats(); stats.idle_procs < stats.procs || stats.runnable;
         stats = read_stats())
        usleep(1000);
}

/* A third of `extra` of each kind. The loads get the spare threads that they need in any case, so
 * that making those is not counted. */
static void make_threads(int procs, int extra)
{
    require(pipe(crowd.silent_pipe) == 0, "pipe");
    static void (*const kinds[])(void *) = {leave_spare, stay_pinned, stay_blocked};
    int count = extra + procs + 2 * BATCH;
    goro_wg_add(&crowd.pinned, count);
    goro_wg_add(&crowd.released, 1);
    goro_wg_add(&crowd.never, 1);
    for (int i = 0; i < count; i++)
        require(goro_go(i < extra ? kinds[i % 3] : leave_spare, NULL) == 0, "goro_go");
    goro_wg_wait(&crowd.pinned);
    goro_wg_done(&crowd.released);
    await_idle();
    require(read_stats().threads >= (uint64_t)count, "making the threads");
}

typedef struct Load {
    const char *event;
    uint64_t (*run)(void); /* returns the number of events */
    /* Those that it answers for. sysmon's come by the clock, so they have a load of their own. */
    Holds *holds;
} Load;

static const Load loads[] = {
    {"Wake and park, short runs", wake_short, &counts.by_others},
    {"Wake and park, runs of 10 µs", wake_after_work, &counts.by_others},
    {"Wake and park, with a plain thread", wake_from_thread, &counts.by_others},
    {"Park until a timer", park_on_timer, &counts.by_others},
    {"Search for work to steal, runs of 10 µs", steal, &counts.by_others},
    {"Hand-off at a declared blocking call", hand_off, &counts.by_others},
    {"Hand-off by sysmon", retake, &counts.by_others},
    {"End of a time slice", preempt, &counts.by_others},
    {"Round of sysmon", round_of_sysmon, &counts.by_sysmon},
};

static void measure(const Load *load)
{
    probe_reset();
    uint64_t events = load->run();
    printf("{\"event\": \"%s\", \"events\": %" PRIu64 ", \"holds\": %" PRIu64
           ", \"blocks\": %" PRIu64 ", \"longest_loop\": %" PRIu64 ", \"loop_site\": %" PRIuPTR
           "}\n",
           load->event, events, read_count(&load->holds->count), read_count(&load->holds->blocks),
           read_count(&counts.longest_loop),
           atomic_load_explicit(&counts.loop_site, memory_order_relaxed));
    stop_hogs();
    await_idle();
}

static int parse_count(const char *text)
{
    char *end;
    long count = strtol(text, &end, 10);
    require(end != text && !*end && count >= 0 && count <= 5000, "reading a count up to 5000");
    return (int)count;
}

int main(int argc, char **argv)
{
    bool planted = argc == 4 && strcmp(argv[3], "planted") == 0;
    if (argc != 3 && !planted) {
        fputs("usage: lock_counts PROCS THREADS [planted]\n", stderr);
        return 2;
    }
    int procs = parse_count(argv[1]);
    int extra = parse_count(argv[2]);
    require(procs >= 2 && goro_maxprocs(procs) > 0, "setting 2 or more Ps");
    make_threads(procs, extra);
    if (planted)
        probe_plant_faults((unsigned)extra / THREADS_PER_FAULT);
    for (size_t i = 0; i < sizeof loads / sizeof *loads; i++) {
        if (!planted || loads[i].run == round_of_sysmon)
            measure(&loads[i]);
    }
    return 0;
}
