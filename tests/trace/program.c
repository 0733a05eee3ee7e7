/* The scenarios that check.py runs, each in an empty directory. */
#include "common.h"
#include "test.h"

#include <goro.h>

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static goro_wg done;
static goro_chan *ping, *pong;
static atomic_bool started, released;

static void start(const char *name, void (*fn)(void *), void *arg)
{
    goro_wg_add(&done, 1);
    CHECK_EQ(goro_spawn(fn, arg, &(goro_attr){.name = name}), 0);
}

static void finish(void *unused)
{
    (void)unused;
    goro_wg_done(&done);
}

static void mark(const char *name)
{
    goro_region region;
    goro_region_begin(&region, name);
    goro_region_end(&region);
}

static void marks(const char *name, int count)
{
    for (int i = 0; i < count; i++)
        mark(name);
}

static void serve(void *unused)
{
    for (int i = 0; i < 100; i++) {
        CHECK_EQ(goro_chan_send(ping, NULL), 0);
        CHECK_EQ(goro_chan_recv(pong, NULL), 0);
    }
    CHECK_EQ(goro_chan_close(ping), 0);
    finish(unused);
}

static void answer(void *unused)
{
    while (goro_chan_recv(ping, NULL) == 0)
        CHECK_EQ(goro_chan_send(pong, NULL), 0);
    finish(unused);
}

static int rally_main(void *unused)
{
    (void)unused;
    ping = goro_chan_new(0, 0);
    pong = goro_chan_new(0, 0);
    start("serve", serve, NULL);
    start("answer", answer, NULL);
    start(NULL, finish, NULL);
    goro_wg_wait(&done);
    return 0;
}

TEST_ONCE(rally)
{
    IN_GOROUTINE(rally_main);
}

static void hog(void *unused)
{
    started = true;
    while (!released) {
    }
    finish(unused);
}

static void release(void *unused)
{
    while (!started)
        goro_yield();
    released = true;
    finish(unused);
}

static uint64_t preemptions(void)
{
    goro_stats stats;
    CHECK_EQ(goro_read_stats(&stats, sizeof stats), 0);
    return stats.preemptions;
}

/* The hog may have lost its P the first time in another way, such as to a page fault. */
static void release_when_preempted(void *unused)
{
    while (!started)
        goro_yield();
    for (uint64_t before = preemptions(); preemptions() == before;)
        goro_yield();
    release(unused);
}

static int pipe_ends[2];

static void block(void *unused)
{
    char byte;
    goro_preempt_disable(); /* so that only a hand-off can free the P */
    started = true;
    CHECK_EQ(read(pipe_ends[0], &byte, 1), 1);
    goro_preempt_enable();
    finish(unused);
}

/* On one P, nothing here can end without the event that it is named after. */
static int interruptions_main(void *unused)
{
    (void)unused;
    start("hog", hog, NULL);
    start("release", release_when_preempted, NULL);
    goro_wg_wait(&done);

    started = false;
    CHECK_EQ(pipe(pipe_ends), 0);
    start("block", block, NULL);
    while (!started)
        goro_yield();
    CHECK_EQ(write(pipe_ends[1], "x", 1), 1);
    goro_wg_wait(&done);

    goro_stop_world();
    goro_start_world();
    return 0;
}

TEST_ONCE(interruptions)
{
    IN_GOROUTINE(interruptions_main);
}

static void yield_until_released(void *unused)
{
    if (getenv("LOCKED"))
        goro_lock_thread();
    started = true;
    while (!released)
        goro_yield();
    finish(unused);
}

TEST_ONCE(yields)
{
    start("yielder", yield_until_released, NULL);
    start("release", release, NULL);
    goro_wg_wait(&done);
}

TEST_ONCE(stop)
{
    start("hog", hog, NULL);
    AWAIT(started);
    for (int i = 0; i < 3; i++) {
        goro_stop_world();
        usleep(1000);
        goro_start_world();
    }
    released = true;
    goro_wg_wait(&done);
}

static void tick(void *unused)
{
    while (!released)
        CHECK_EQ(goro_sleep(GORO_MS), 0);
    finish(unused);
}

/* The trace is written as the program runs. */
static bool trace_has(const char *text)
{
    FILE *file = fopen("trace.json", "r");
    CHECK(file);
    bool found = false;
    for (char line[8192]; !found && fgets(line, sizeof line, file);)
        found = strstr(line, text) != NULL;
    fclose(file);
    return found;
}

TEST_ONCE(loan)
{
    start("ticker", tick, NULL);
    start("hog", hog, NULL);
    while (!trace_has("\"until\":\"loan\""))
        usleep(10000);
    released = true;
    goro_wg_wait(&done);
}

/* New goroutines have had their share after one slice, so the first hog mostly gets a second. */
TEST_ONCE(renewal)
{
    do {
        released = false;
        uint64_t before = preemptions();
        start("hog", hog, NULL);
        start("hog", hog, NULL);
        AWAIT(preemptions() >= before + 2);
        released = true;
        goro_wg_wait(&done);
    } while (!trace_has("\"until\":\"slice renewed\""));
}

static _Atomic uint64_t procs_seen;

static void note_proc_until_released(void *unused)
{
    while (!released) {
        int id = goro_proc_pin();
        goro_proc_unpin(id);
        procs_seen |= UINT64_C(1) << id;
    }
    finish(unused);
}

/* Only a resize can take the second P from a goroutine that nobody waits behind. */
TEST_ONCE(resize)
{
    start("first", note_proc_until_released, NULL);
    CHECK_EQ(goro_maxprocs(2), 1);
    start("second", note_proc_until_released, NULL);
    AWAIT(procs_seen == 3);
    CHECK_EQ(goro_maxprocs(1), 2);
    AWAIT(preemptions() >= 3);
    released = true;
    goro_wg_wait(&done);
}

static int steal_main(void *unused)
{
    (void)unused;
    goro_stats stats = {0};
    while (stats.steals == 0) {
        started = released = false;
        start("loot", release, NULL);
        goro_wg_add(&done, 1);
        hog(NULL);
        goro_wg_wait(&done);
        CHECK_EQ(goro_read_stats(&stats, sizeof stats), 0);
    }
    return 0;
}

TEST_ONCE(steal)
{
    IN_GOROUTINE(steal_main);
}

static void end_region(void *region)
{
    goro_region inner;
    goro_region_begin(&inner, "inner");
    CHECK_EQ(goro_sleep(2 * GORO_MS), 0);
    goro_region_end(&inner);
    goro_region_end(region);
    goro_region_end(region);
    finish(NULL);
}

TEST_ONCE(regions)
{
    goro_region outer;
    char name[] = "outer";
    goro_region_begin(&outer, name);
    memset(name, 'x', sizeof name);
    start("ender", end_region, &outer);
    goro_wg_wait(&done);
    goro_region_end(&(goro_region){0});
    mark(NULL);
}

/* The file holds names, each ended by a zero byte. */
TEST_ONCE(names)
{
    FILE *file = fopen("names", "rb");
    CHECK(file);
    char *name = NULL;
    for (size_t room = 0; getdelim(&name, &room, '\0', file) > 0;) {
        mark(name);
        start(name, finish, NULL);
        goro_wg_wait(&done);
    }
    free(name);
    fclose(file);
}

TEST_ONCE(start_and_stop)
{
    errno = EDOM;
    CHECK_EQ(goro_trace_stop(), -EINVAL);
    CHECK_EQ(goro_trace_start(NULL), -EINVAL);
    CHECK_EQ(goro_trace_start("absent/trace.json"), -ENOENT);
    goro_region before, across;
    goro_region_begin(&before, "before");
    start("hog", hog, NULL);
    while (!started) {
    }

    CHECK_EQ(goro_trace_start("first.json"), 0);
    CHECK_EQ(goro_trace_start("other.json"), -EBUSY);
    goro_region_end(&before);
    mark("first");
    goro_region_begin(&across, "across");
    CHECK_EQ(goro_trace_stop(), 0);
    CHECK_EQ(goro_trace_stop(), -EINVAL);
    released = true;
    mark("between");

    CHECK_EQ(goro_trace_start("second.json"), 0);
    goro_region_end(&across);
    mark("second");
    CHECK_EQ(goro_trace_stop(), 0);
    CHECK_EQ(errno, EDOM);
    goro_wg_wait(&done);
}

static void churn(void *unused)
{
    while (!released) {
        goro_wg children = {0};
        CHECK_EQ(goro_wg_go(&children, free, NULL), 0);
        mark("churn");
        goro_wg_wait(&children);
        CHECK_EQ(goro_sleep(100 * GORO_US), 0);
    }
    finish(unused);
}

static int restarts_main(void *unused)
{
    (void)unused;
    for (int i = 0; i < 8; i++)
        start("churn", churn, NULL);
    for (int i = 0; i < 20; i++) {
        char path[32];
        snprintf(path, sizeof path, "%d.json", i);
        CHECK_EQ(goro_trace_start(path), 0);
        CHECK(goro_maxprocs(1 + i % 4) > 0);
        CHECK_EQ(goro_sleep(GORO_MS), 0);
        CHECK_EQ(goro_trace_stop(), 0);
    }
    released = true;
    goro_wg_wait(&done);
    return 0;
}

TEST_ONCE(restarts)
{
    IN_GOROUTINE(restarts_main);
}

/* Nobody reads the trace until this has said so. */
static int flood_main(void *unused)
{
    (void)unused;
    marks("flood", 30000);
    CHECK_EQ(write(STDOUT_FILENO, "flooded\n", 8), 8);
    return 0;
}

TEST_ONCE(flood)
{
    IN_GOROUTINE(flood_main);
    CHECK_EQ(goro_trace_stop(), 0);
}

TEST_ONCE(device_is_full)
{
    CHECK_EQ(goro_trace_start("/dev/full"), 0);
    marks("lost", 5000);
    CHECK_EQ(goro_trace_stop(), -ENOSPC);
    CHECK_EQ(goro_trace_start("trace.json"), 0);
    mark("kept");
}

TEST_ONCE(buffer_goes_round)
{
    CHECK_EQ(goro_trace_start("/dev/null"), 0);
    for (int i = 0; i < 100; i++) {
        marks("filler", 1000);
        usleep(2000);
    }
    long while_tracing = read_number("/proc/self/smaps_rollup", "Rss:");
    CHECK_EQ(goro_trace_stop(), 0);
    CHECK_OP(while_tracing - read_number("/proc/self/smaps_rollup", "Rss:"), >, 1024);
    CHECK_EQ(goro_trace_start("trace.json"), 0);
    marks("again", 10000);
    CHECK_EQ(goro_trace_stop(), 0);
}

TEST_ONCE(file_is_limited)
{
    CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, 200000}), 0);
    marks("some", 5000);
    CHECK_EQ(goro_trace_stop(), -EFBIG);
}

TEST_ONCE(reader_leaves)
{
    char path[32];
    CHECK_EQ(pipe(pipe_ends), 0);
    snprintf(path, sizeof path, "/dev/fd/%d", pipe_ends[1]);
    CHECK_EQ(goro_trace_start(path), 0);
    close(pipe_ends[0]);
    marks("lost", 5000);
    CHECK_EQ(goro_trace_stop(), -EPIPE);
}

static int last_main(void *how)
{
    mark("last");
    if (strcmp(how, "exit") == 0)
        exit(3);
    if (strcmp(how, "fatal") == 0)
        goro_mutex_unlock(&(goro_mutex){0});
    if (strcmp(how, "deadlock") == 0)
        goro_chan_recv(goro_chan_new(0, 0), NULL);
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "segv") == 0)
        raise(SIGSEGV);
    for (;;)
        goro_sleep(1000 * GORO_SEC);
}

TEST_ONCE(ends_badly)
{
    goro_main(last_main, getenv("HOW"));
}

static void await_child(pid_t child)
{
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

TEST_ONCE(children)
{
    mark("before");
    pid_t child = fork();
    if (child == 0)
        exit(0);
    await_child(child);
    child = fork();
    if (child == 0)
        _exit(execl("/proc/self/exe", "program", "rally", NULL));
    await_child(child);
    mark("after");
}
