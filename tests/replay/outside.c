/* What the seed does not decide: blocking calls, I/O and other threads. */
#include "support.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static goro_wg group;
static goro_mutex mutex;
static int ends[2];
static bool marked;
static atomic_bool done;

static void write_later(void *unused)
{
    (void)unused;
    CHECK_EQ(goro_sleep(30 * GORO_MS), 0);
    CHECK_EQ(write(ends[1], "x", 1), 1);
}

static void never_called(void *unused)
{
    (void)unused;
    test_fail(__FILE__, __LINE__, "time jumped");
}

static int read_blocking(void *unused)
{
    (void)unused;
    CHECK_EQ(pipe(ends), 0);
    CHECK_EQ(goro_after_func(HOUR, never_called, NULL, NULL), 0);
    CHECK_EQ(goro_wg_go(&group, write_later, NULL), 0);
    char byte;
    if (marked)
        goro_block_begin();
    CHECK_EQ(read(ends[0], &byte, 1), 1);
    usleep(20000); /* with no nearer timer now */
    if (marked)
        goro_block_end();
    goro_wg_wait(&group);
    return 0;
}

static void read_on_plain_thread(void)
{
    read_blocking(NULL);
}

static void read_in_goroutine(void)
{
    IN_GOROUTINE(read_blocking);
}

TEST_ONCE(time_flows_but_does_not_jump_during_a_blocking_call)
{
    check_warns_once(2, read_on_plain_thread);
    check_warns_once(2, read_in_goroutine);
    marked = true;
    check_warns_once(2, read_in_goroutine);
}

static int nap_in_child(void *unused)
{
    (void)unused;
    return usleep(100000);
}

/* The parent of a vfork sleeps as one that waits for the disk does. */
static void sleep_deeply(void)
{
    static _Alignas(16) char stack[1 << 16];
    int64_t start = goro_now();
    pid_t child = clone(nap_in_child, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
    CHECK(child > 0);
    CHECK_OP(goro_now() - start, <, GORO_US);
}

TEST_ONCE(a_slow_disk_changes_nothing)
{
    if (test_is_slow())
        test_skip("sanitizers and emulators have their own ideas of vfork");
    check_quiet(1, sleep_deeply);
}

enum {
    BLOCK = 1 << 16,
    BLOCKS = 4
};

static int file;
static bool from_disk;

static void prepare_cache(void)
{
    if (from_disk)
        CHECK_EQ(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED), 0);
}

/* The clock counts the steps. */
static void read_file_and_print_time(void)
{
    static char block[BLOCK];
    CHECK_EQ(lseek(file, 0, SEEK_SET), 0);
    for (int i = 0; i < BLOCKS; i++) {
        prepare_cache();
        CHECK_EQ(goro_read(file, block, BLOCK), BLOCK);
        prepare_cache();
        CHECK_EQ(goro_pread(file, block, BLOCK, 0), BLOCK);
    }
    printf("at %lld\n", (long long)goro_now());
    fflush(stdout);
}

static long long time_after_reading_file(void)
{
    const char *time = strstr(run_seeded(1, read_file_and_print_time), "at 1");
    CHECK(time);
    return atoll(time + strlen("at "));
}

TEST_ONCE(nor_does_the_page_cache)
{
    static char text[BLOCKS * BLOCK];
    char path[] = "goro-test-XXXXXX"; /* on the build's disk, since /tmp may be in memory */
    file = mkstemp(path);
    CHECK(file >= 0 && unlink(path) == 0);
    CHECK(write(file, text, sizeof text) == sizeof text && fsync(file) == 0);
    long long cached = time_after_reading_file();
    from_disk = true;
    CHECK_EQ(time_after_reading_file(), cached);
}

static void read_with_goro(void)
{
    CHECK_EQ(pipe(ends), 0);
    CHECK_EQ(goro_wg_go(&group, write_later, NULL), 0);
    char byte;
    CHECK_EQ(goro_read(ends[0], &byte, 1), 1);
    goro_scope scope = {0};
    goro_scope_begin(&scope, 10 * GORO_MS);
    CHECK_EQ(goro_read(ends[0], &byte, 1), -ETIMEDOUT);
    CHECK_EQ(goro_scope_end(&scope), -ETIMEDOUT);
    goro_wg_wait(&group);
    CHECK_EQ(goro_sleep(HOUR), 0);
}

TEST_ONCE(real_io_works)
{
    check_warns_once(2, read_with_goro);
}

static int read_from_other_process(void *unused)
{
    (void)unused;
    char byte;
    CHECK_EQ(goro_read(ends[0], &byte, 1), 1);
    return 0;
}

/* The byte comes once all wait, so that only the monitor is there to see it. */
static void start_late_writer(void)
{
    CHECK_EQ(pipe(ends), 0);
    int go_ahead[2];
    CHECK_EQ(pipe(go_ahead), 0);
    pid_t writer = fork();
    CHECK(writer >= 0);
    if (writer == 0) {
        char byte;
        close(go_ahead[1]);
        _exit(read(go_ahead[0], &byte, 1) != 0 || usleep(50000) || write(ends[1], "x", 1) != 1);
    }
    (void)goro_id();
    close(go_ahead[1]);
}

static void plain_thread_awaits_input(void)
{
    start_late_writer();
    read_from_other_process(NULL);
}

static void goroutine_awaits_input(void)
{
    start_late_writer();
    IN_GOROUTINE(read_from_other_process);
}

TEST_ONCE(input_from_outside_wakes_its_reader)
{
    run_seeded(1, plain_thread_awaits_input);
    run_seeded(1, goroutine_awaits_input);
}

static void hold_pthread_mutex(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    (void)unused;
    goro_lock_thread();
    for (int i = 0; i < 5; i++) {
        pthread_mutex_lock(&lock);
        goro_yield();
        pthread_mutex_unlock(&lock);
    }
    goro_unlock_thread();
}

static void contend_outside(void)
{
    for (int i = 0; i < 3; i++)
        CHECK_EQ(goro_wg_go(&group, hold_pthread_mutex, NULL), 0);
    goro_wg_wait(&group);
}

TEST_ONCE(a_pthread_mutex_held_across_a_switch_is_released)
{
    check_warns_once(4, contend_outside);
}

static void *print_in_turn(void *name)
{
    for (int i = 0; i < 10; i++) {
        goro_mutex_lock(&mutex);
        fputs(name, stdout);
        goro_mutex_unlock(&mutex);
    }
    CHECK_EQ(goro_sleep(HOUR), 0);
    return NULL;
}

static void three_threads(void)
{
    static char names[][2] = {"a", "b", "c"};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, print_in_turn, names[i]), 0);
    for (int i = 0; i < 3; i++)
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
    fflush(stdout);
}

static void three_threads_after_a_goro_call(void)
{
    (void)goro_id();
    three_threads();
}

TEST_ONCE(plain_threads_take_turns)
{
    if (!can_see_system_calls())
        test_skip("/proc does not show pthread_join here");
    long seeds = test_is_slow() ? 3 : 6;
    CHECK_OP(check_repeats(seeds, three_threads), >=, seeds - 2);
    CHECK_OP(check_repeats(seeds, three_threads_after_a_goro_call), >=, seeds - 2);
    check_repeats_under_load(1, three_threads);
}

static void *work_then_send(void *chan)
{
    for (volatile long i = 0; i < 5000000; i++) {
    }
    usleep(10000);
    CHECK_EQ(goro_chan_send(chan, NULL), 0);
    return NULL;
}

static void await_thread(void)
{
    goro_chan *chan = goro_chan_new(0, 1);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, work_then_send, chan), 0);
    goro_case receive = GORO_RECV(chan, NULL);
    CHECK_EQ(goro_select(&receive, 1, HOUR), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    goro_chan_unref(chan);
}

TEST_ONCE(time_waits_for_a_thread_that_could_act_sooner)
{
    run_seeded(1, await_thread);
    run_seeded(2, await_thread);
}

static _Atomic int held_tid;
static _Atomic(goro_chan *) replies;

static void *reply_once_held(void *unused)
{
    held_tid = (int)syscall(SYS_gettid);
    while (!replies)
        sched_yield();
    CHECK_EQ(goro_chan_send(replies, NULL), 0);
    return unused;
}

/* Keeps a thread off the CPU for longer than all of the monitor's patience, as a debugger or a very
 * busy machine does. Returns once it is stopped, or false if that is not allowed. */
static bool hold_back(int tid)
{
    (void)prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    CHECK_EQ(pipe(ends), 0);
    pid_t tracer = fork();
    CHECK(tracer >= 0);
    bool stopped = false;
    if (tracer == 0) {
        stopped = ptrace(PTRACE_SEIZE, tid, 0, 0) == 0 &&
                  ptrace(PTRACE_INTERRUPT, tid, 0, 0) == 0 && waitpid(tid, NULL, __WALL) == tid;
        _exit(write(ends[1], &stopped, sizeof stopped) < 0 || usleep(600000));
    }
    CHECK_EQ(read(ends[0], &stopped, sizeof stopped), sizeof stopped);
    return stopped;
}

static void await_starved_thread(void)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, reply_once_held, NULL), 0);
    CHECK_EQ(pthread_detach(thread), 0);
    while (!held_tid)
        sched_yield();
    if (!hold_back(held_tid)) {
        fputs("no ptrace", stdout);
        return;
    }
    replies = goro_chan_new(0, 0);
    goro_case receive = GORO_RECV(replies, NULL);
    CHECK_EQ(goro_select(&receive, 1, GORO_MS), 0);
}

TEST_ONCE(time_waits_for_a_thread_that_gets_no_cpu)
{
    if (test_is_slow())
        test_skip("sanitizers and emulators do not mix with ptrace");
    const char *output = run_seeded(1, await_starved_thread);
    if (strstr(output, "no ptrace"))
        test_skip("ptrace is not allowed here");
    CHECK_EQ(strlen(output), 0);
}

static void *work_until_done(void *unused)
{
    while (!done) {
    }
    return unused;
}

static void sleep_beside_busy_thread(void)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, work_until_done, NULL), 0);
    CHECK_EQ(goro_sleep(GORO_MS), 0);
    done = true;
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

TEST_ONCE(a_thread_that_never_rests_does_not_stop_time)
{
    check_warns_once(1, sleep_beside_busy_thread);
}

static void *pause_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void sleep_beside_idle_thread(void)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, pause_for_ever, NULL), 0);
    for (int i = 0; i < 100; i++)
        CHECK_EQ(goro_sleep(HOUR), 0);
}

TEST_ONCE(a_library_s_idle_thread_does_not_stop_time)
{
    check_quiet(1, sleep_beside_idle_thread);
}

static void finish_later(void *unused)
{
    (void)unused;
    CHECK_EQ(goro_sleep(50 * GORO_MS), 0);
    done = true;
}

static void nap_until_done(void)
{
    CHECK_EQ(goro_go(finish_later, NULL), 0);
    while (!done) {
        usleep(2000);
        (void)goro_id();
    }
}

static void spin_until_done(void)
{
    CHECK_EQ(goro_go(finish_later, NULL), 0);
    while (!done) {
    }
}

TEST_ONCE(a_plain_thread_may_wait_by_napping_or_spinning)
{
    check_warns_once(1, nap_until_done);
    check_warns_once(1, spin_until_done);
}
