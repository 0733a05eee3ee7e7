/* A timer is not left to a thread that has turned to other things; see src/sched/procs/watch.h. The
 * linker sends goro's readings of the clock here, to make a thread late. */
#include "support.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>

typedef int ReadClock(clockid_t, struct timespec *);
ReadClock real_read_clock __asm__("__real_clock_gettime");
ReadClock slow_read_clock __asm__("__wrap_clock_gettime");

/* Unless it is 0, the next worker but this one to read the clock is held up. */
static atomic_int spared_thread;

static bool is_named(const char *expected)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return strcmp(name, expected) == 0;
}

static atomic_int sysmon_id;
/* Unless it is 0, sysmon stops at that reading from now, for as long as sysmon_held is set. */
static atomic_int readings_left;
static atomic_bool sysmon_held;

__attribute__((used)) int slow_read_clock(clockid_t clock, struct timespec *time)
{
    if (!sysmon_id && is_named("goro-sysmon"))
        sysmon_id = thread_id();
    if (readings_left && thread_id() == sysmon_id && --readings_left == 0) {
        for (sysmon_held = true; sysmon_held;)
            nanosleep(&(struct timespec){.tv_nsec = 50 * GORO_US}, NULL);
    }
    int spared = spared_thread;
    if (spared && spared != thread_id() && is_named("goro-worker") &&
        atomic_exchange(&spared_thread, 0))
        nanosleep(&(struct timespec){.tv_nsec = 500 * GORO_US}, NULL);
    return real_read_clock(clock, time);
}

/* How long this process's threads have waited for a core, in all. */
static int64_t time_without_a_core(void)
{
    int64_t sum = 0;
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    for (const struct dirent *task; (task = readdir(tasks));) {
        char text[300];
        (void)snprintf(text, sizeof text, "/proc/self/task/%s/schedstat", task->d_name);
        int fd = task->d_name[0] == '.' ? -1 : open(text, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            continue;
        ssize_t length = read(fd, text, sizeof text - 1);
        close(fd);
        text[length > 0 ? length : 0] = '\0';
        sum += strtoll(text + strcspn(text, " "), NULL, 10);
    }
    closedir(tasks);
    return sum;
}

static void do_nothing(void *arg UNUSED)
{
}

/* Returns once sysmon has stopped ticking, so that it comes back only if it is told to. */
static void await_dormant_sysmon(void)
{
    static const char sleeps[] = "\nvoluntary_ctxt_switches:";
    if (!sysmon_id)
        start(do_nothing, NULL);
    AWAIT(sysmon_id);
    for (long seen = -1;; block_for(3 * GORO_MS)) {
        long before = seen;
        seen = thread_sleeps(sysmon_id) ? thread_status(sysmon_id, sleeps) : -1;
        if (seen >= 0 && seen == before)
            return;
    }
}

/* Leaves sysmon stuck at that reading of the clock after its next wake. */
static void hold_sysmon(int reading)
{
    readings_left = reading;
    for (start(do_nothing, NULL); !sysmon_held; block_for(100 * GORO_US)) {
        if (thread_sleeps(sysmon_id) && readings_left)
            start(do_nothing, NULL);
    }
}

static int64_t slept;
static uint64_t slices_ended;

static void sleep_then_finish(int64_t duration)
{
    uint64_t preemptions = stats_now().preemptions;
    int64_t began = goro_now();
    goro_sleep(duration);
    slept = goro_now() - began;
    slices_ended = stats_now().preemptions - preemptions;
    finishing = true;
}

/* A forgotten timer fires never, or when a hog's slice ends, or when sysmon wakes for some other
 * reason. Time spent waiting for a core is not counted, so a busy machine cannot fail the test. */
static void check_on_time(void (*trial)(void))
{
    if (test_is_slow())
        test_skip("it measures milliseconds");
    await_dormant_sysmon();
    if (time_without_a_core() == 0)
        test_skip("the kernel does not count waits for a core");
    for (int late = 0, on_time = 0; on_time < 6;) {
        await_dormant_sysmon();
        int64_t before = time_without_a_core();
        trial();
        join_all();
        finishing = false;
        bool is_late = slices_ended > 0 || slept - (time_without_a_core() - before) >= 8 * GORO_MS;
        late += is_late;
        on_time += !is_late;
        CHECK_OP(late, <, 12);
    }
}

static void start_hogs_and_nap(void *arg UNUSED)
{
    spared_thread = thread_id();
    start_many(2, spinner);
    sleep_then_finish(200 * GORO_US);
}

static void nap_beside_a_late_spinner(void)
{
    start(start_hogs_and_nap, NULL);
}

TEST_ALONE(it_is_due_by_the_time_that_the_spinner_finds_work)
{
    set_procs(2);
    check_on_time(nap_beside_a_late_spinner);
}

static void nap(void *arg UNUSED)
{
    sleep_then_finish(2 * GORO_MS);
}

static int hog_as_main(void *arg)
{
    spinner(arg);
    return 0;
}

static void nap_and_take_the_proc(void)
{
    start(nap, NULL);
    block_for(500 * GORO_US);
    IN_GOROUTINE(hog_as_main);
}

TEST_ALONE(another_thread_takes_the_last_idle_proc)
{
    set_procs(1);
    check_on_time(nap_and_take_the_proc);
}

static int hog_pipe[2], nap_pipe[2];

static void read_byte(const int *ends)
{
    char byte;
    CHECK_EQ(goro_read(ends[0], &byte, 1), 1);
}

static void write_byte(const int *ends)
{
    CHECK_EQ(write(ends[1], "x", 1), 1);
}

static void hog_after_a_read(void *arg)
{
    read_byte(hog_pipe);
    spinner(arg);
}

static void start_nap_and_hog(void *arg UNUSED)
{
    start(nap, NULL);
    hog_after_a_read(NULL);
}

static void nap_and_wake_the_poller(void)
{
    start(start_nap_and_hog, NULL);
    block_for(500 * GORO_US);
    write_byte(hog_pipe);
}

TEST_ALONE(its_watcher_leaves_the_poller_while_another_watches_a_later_one)
{
    set_procs(1);
    CHECK_EQ(pipe2(hog_pipe, O_NONBLOCK | O_CLOEXEC), 0);
    goro_timer *later = goro_timer_new(1000 * GORO_SEC);
    CHECK(later);
    check_on_time(nap_and_wake_the_poller);
    goro_timer_free(later);
}

/* Its thread is the one that was in the poller, so no other sees the hog's byte. */
static void wake_hog_and_nap(void *arg UNUSED)
{
    start(hog_after_a_read, NULL);
    read_byte(nap_pipe);
    write_byte(hog_pipe);
    nap(NULL);
}

static void nap_with_a_descriptor_ready(void)
{
    start(wake_hog_and_nap, NULL);
    block_for(500 * GORO_US);
    write_byte(nap_pipe);
}

TEST_ALONE(its_own_thread_polls_and_finds_work)
{
    set_procs(1);
    CHECK_EQ(pipe2(hog_pipe, O_NONBLOCK | O_CLOEXEC), 0);
    CHECK_EQ(pipe2(nap_pipe, O_NONBLOCK | O_CLOEXEC), 0);
    check_on_time(nap_with_a_descriptor_ready);
}

static int held_at_reading;

static void release_sysmon_and_hog(void *arg)
{
    sysmon_held = false;
    spinner(arg);
}

static void start_hog_and_nap(void *arg UNUSED)
{
    start(release_sysmon_and_hog, NULL);
    nap(NULL);
}

static void nap_during_a_round(void)
{
    hold_sysmon(held_at_reading);
    start(start_hog_and_nap, NULL);
}

TEST_ALONE(sysmon_is_told_in_the_middle_of_a_round)
{
    set_procs(1);
    /* With a timer to look at, it reads the clock just after it has found the P idle. If it is not
     * told of the work, it sleeps until that timer. */
    goro_timer *later = goro_timer_new(1000 * GORO_SEC);
    CHECK(later);
    for (held_at_reading = 1; held_at_reading <= 6; held_at_reading++)
        check_on_time(nap_during_a_round);
    goro_timer_free(later);
}

static void read_nap_pipe(void *done)
{
    read_byte(nap_pipe);
    set_flag(done);
}

/* sysmon would make up for a missing watcher within a tick, and so hide the fault. */
TEST(idle_procs_are_watched_without_sysmon)
{
    CHECK_EQ(pipe2(nap_pipe, O_NONBLOCK | O_CLOEXEC), 0);
    goro_timer *later = goro_timer_new(1000 * GORO_SEC);
    CHECK(later);
    await_dormant_sysmon();
    hold_sysmon(1);
    for (int round = 0; round < 10; round++) {
        atomic_bool was_read = false, was_called = false;
        start(read_nap_pipe, &was_read);
        start(nap, NULL);
        AWAIT(finishing);
        CHECK_EQ(goro_after_func(GORO_MS, set_flag, &was_called, NULL), 0);
        AWAIT(was_called);
        write_byte(nap_pipe);
        finish_all();
        CHECK(was_read);
    }
    sysmon_held = false;
    goro_timer_free(later);
}
