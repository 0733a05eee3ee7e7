/* The child of a fork starts goro afresh. */
#include "support.h"

#include <dirent.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static atomic_long ticks;
static atomic_bool stop;
static goro_wg busy;

static void tick(void *arg UNUSED)
{
    while (!stop) {
        use_the_runtime();
        ticks++;
    }
}

static void start_busy_goroutines(void)
{
    for (int i = 0; i < 4; i++)
        CHECK_EQ(goro_wg_go(&busy, tick, NULL), 0);
    AWAIT(ticks > 0);
}

static void stop_busy_goroutines(void)
{
    stop = true;
    goro_wg_wait(&busy);
}

static void check_afresh(void)
{
    long inherited = ticks;
    CHECK_EQ(thread_count(), 1);
    CHECK_EQ(goro_count(), 0);
    use_the_runtime();
    CHECK_EQ(goro_count(), 0);
    CHECK_EQ(ticks, inherited);
}

static int fork_here(void *arg UNUSED)
{
    for (int i = 0; i < 3; i++)
        in_child(check_afresh);
    return 0;
}

static int fork_on_a_worker(void *arg)
{
    goro_sleep(GORO_MS);
    return fork_here(arg);
}

static void *fork_on_a_stranger(void *arg)
{
    fork_here(arg);
    return NULL;
}

TEST(any_thread_or_goroutine_may_fork)
{
    if (test_is_slow())
        test_skip("a sanitizer's malloc may be locked in the child of a busy process");
    start_busy_goroutines();
    fork_here(NULL);
    IN_GOROUTINE(fork_here);
    IN_GOROUTINE(fork_on_a_worker);
    on_thread(fork_on_a_stranger);
    stop_busy_goroutines();
}

static void fork_again(void)
{
    in_child(check_afresh);
    use_the_runtime();
    in_child(check_afresh);
}

static int fork_twice(void *arg UNUSED)
{
    goro_sleep(GORO_MS);
    in_child(fork_again);
    return 0;
}

TEST(a_child_may_fork)
{
    IN_GOROUTINE(fork_twice);
}

static goro_chan *shared;

static void receive_seven(void *arg UNUSED)
{
    int value;
    CHECK_EQ(goro_chan_recv(shared, &value), 0);
    CHECK_EQ(value, 7);
}

static void use_the_channel(void)
{
    CHECK_EQ(goro_chan_try_send(shared, &(int){1}), -EAGAIN);
    goro_wg group = {0};
    CHECK_EQ(goro_wg_go(&group, receive_seven, NULL), 0);
    CHECK_EQ(goro_chan_send(shared, &(int){7}), 0);
    goro_wg_wait(&group);
}

TEST(a_channel_forgets_the_parents_waiters)
{
    shared = goro_chan_new(sizeof(int), 0);
    goro_wg group = {0};
    CHECK_EQ(goro_wg_go(&group, receive_seven, NULL), 0);
    await_waiters("chan receive", 1);
    in_child(use_the_channel);
    CHECK_EQ(goro_chan_send(shared, &(int){7}), 0);
    goro_wg_wait(&group);
    goro_chan_unref(shared);
}

static int listener;

static void serve_one(void)
{
    int connection = goro_accept(listener);
    CHECK_OP(connection, >=, 0);
    pid_t self = getpid();
    CHECK_EQ(goro_write(connection, &self, sizeof self), sizeof self);
    CHECK_EQ(goro_close(listener), 0);
}

TEST(children_accept_from_the_parents_listener)
{
    listener = goro_listen("tcp", "127.0.0.1:0");
    char address[GORO_ADDRESS_MAX];
    CHECK_OP(goro_local_address(listener, address, sizeof address), >=, 0);
    use_the_runtime();
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            serve_one();
            _exit(0);
        }
    }
    for (int i = 0; i < 3; i++) {
        int connection = goro_dial("tcp", address);
        pid_t server;
        CHECK_EQ(goro_read(connection, &server, sizeof server), sizeof server);
        CHECK_EQ(exit_code_of(server), 0);
        CHECK_EQ(goro_close(connection), 0);
    }
    use_the_runtime();
}

static pid_t forked;

static int fork_and_return(void *on_a_worker)
{
    if (on_a_worker)
        goro_sleep(GORO_MS);
    forked = fork();
    use_the_runtime();
    return forked == 0 ? 41 : 0;
}

TEST(goro_main_returns_in_the_child_too)
{
    for (int i = 0; i < 2; i++) {
        int result = goro_main(fork_and_return, i ? &i : NULL);
        if (forked == 0) {
            use_the_runtime();
            IN_GOROUTINE(fork_twice);
            _exit(result + 1);
        }
        CHECK_EQ(result, 0);
        CHECK_EQ(exit_code_of(forked), 42);
    }
}

static int report[2];

static void report_late(void *arg UNUSED)
{
    goro_sleep(20 * GORO_MS);
    CHECK_EQ(write(report[1], "x", 1), 1);
}

static int fork_and_leave_work(void *arg UNUSED)
{
    forked = fork();
    if (forked == 0)
        CHECK_EQ(goro_go(report_late, NULL), 0);
    return 0;
}

TEST(the_child_outlives_the_goroutine_that_forked)
{
    if (test_is_slow())
        test_skip("LeakSanitizer takes what the parent's threads held for leaks");
    CHECK_EQ(pipe(report), 0);
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    CHECK_EQ(goro_scope_go(&scope, fork_and_leave_work, NULL), 0);
    CHECK_EQ(goro_scope_end(&scope), 0);
    CHECK_OP(forked, >, 0);
    CHECK_EQ(close(report[1]), 0);
    CHECK_EQ(exit_code_of(forked), 0);
    char bytes[2];
    CHECK_EQ(read(report[0], bytes, sizeof bytes), 1);
}

static const goro_local key;
static goro_scope outer, inner;

static int sleep_until_cancelled(void *arg UNUSED)
{
    return goro_sleep(GORO_FOREVER);
}

static void finish_what_was_begun(void)
{
    CHECK(goro_local_get(&key) == &outer);
    CHECK_EQ(goro_maxprocs(0), 3);
    goro_preempt_enable();
    goro_block_end();
    CHECK_EQ(goro_scope_go(&inner, sleep_until_cancelled, NULL), 0);
    goro_scope_cancel(&outer);
    CHECK_EQ(goro_cancelled(), -ECANCELED);
    CHECK_EQ(goro_scope_end(&inner), -ECANCELED);
    CHECK_EQ(goro_scope_end(&outer), 0);
    use_the_runtime();
}

static int fork_in_the_middle(void *arg UNUSED)
{
    goro_maxprocs(3);
    CHECK_EQ(goro_local_set(&key, &outer), 0);
    goro_scope_begin(&outer, GORO_FOREVER);
    CHECK_EQ(goro_scope_go(&outer, sleep_until_cancelled, NULL), 0);
    goro_scope_begin(&inner, 3600 * GORO_SEC);
    goro_block_begin();
    goro_preempt_disable();
    in_child(finish_what_was_begun);
    finish_what_was_begun();
    return 0;
}

TEST(the_caller_keeps_its_scopes_and_storage)
{
    IN_GOROUTINE(fork_in_the_middle);
    fork_in_the_middle(NULL);
}

static void pause_until_the_deadline(void)
{
    goro_scope scope;
    goro_scope_begin(&scope, GORO_MS);
    CHECK_EQ(pause(), -1);
    CHECK_EQ(errno, ETIMEDOUT);
    CHECK_EQ(goro_scope_end(&scope), -ETIMEDOUT);
    goro_interruptible_end();
    CHECK_EQ(goro_scope_end(&outer), 0);
}

static int fork_while_interruptible(void *arg UNUSED)
{
    goro_scope_begin(&outer, 3600 * GORO_SEC);
    goro_interruptible_begin();
    in_child(pause_until_the_deadline);
    pause_until_the_deadline();
    return 0;
}

TEST_ONCE(the_caller_stays_interruptible)
{
    IN_GOROUTINE(fork_while_interruptible);
    fork_while_interruptible(NULL);
}

static atomic_bool holds_loader;

static int hold_until_stopped(struct dl_phdr_info *object UNUSED, size_t size UNUSED,
                              void *arg UNUSED)
{
    holds_loader = true;
    while (!stop)
        block_for(GORO_MS);
    return 1;
}

static void hold_the_loaders_lock(void *arg UNUSED)
{
    dl_iterate_phdr(hold_until_stopped, NULL);
}

TEST_ONCE(the_child_does_without_the_loaders_lock)
{
    CHECK_EQ(goro_wg_go(&busy, hold_the_loaders_lock, NULL), 0);
    AWAIT(holds_loader);
    in_child(use_the_runtime);
    stop = true;
    goro_wg_wait(&busy);
}

static goro_timer *ticker, *call;
static atomic_int calls;

static void count_call(void *arg UNUSED)
{
    calls++;
}

static void restart_timers(void)
{
    (void)goro_timer_stop(call);
    CHECK_OP(goro_timer_reset(ticker, GORO_MS), >=, 0);
    CHECK_EQ(goro_chan_recv(goro_timer_chan(ticker), NULL), 0);
    CHECK_EQ(goro_timer_reset(call, 0), 0);
    AWAIT(calls == 1);
    goro_timer_free(ticker);
    goro_timer_free(call);
    use_the_runtime();
}

TEST(timers_are_stopped_until_they_are_reset)
{
    ticker = goro_ticker_new(3600 * GORO_SEC);
    CHECK_EQ(goro_after_func(3600 * GORO_SEC, count_call, NULL, &call), 0);
    in_child(restart_timers);
    CHECK(goro_timer_stop(call));
    goro_timer_free(ticker);
    goro_timer_free(call);
}

static goro_mutex mutex;

static void lock_and_unlock(void *arg UNUSED)
{
    goro_mutex_lock(&mutex);
    goro_mutex_unlock(&mutex);
}

static void release_the_mutex(void)
{
    goro_mutex_unlock(&mutex);
    lock_and_unlock(NULL);
}

TEST(the_child_unlocks_a_mutex_that_others_waited_for)
{
    goro_wg group = {0};
    goro_mutex_lock(&mutex);
    CHECK_EQ(goro_wg_go(&group, lock_and_unlock, NULL), 0);
    await_waiters("mutex", 1);
    in_child(release_the_mutex);
    release_the_mutex();
    goro_wg_wait(&group);
}

static int count_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory);
    int count = 0;
    while (readdir(directory))
        count++;
    CHECK_EQ(closedir(directory), 0);
    return count;
}

static int descriptors_at_first;

static void check_nothing_is_left(void)
{
    CHECK_EQ(count_descriptors(), descriptors_at_first);
    struct sigaction action;
    CHECK_EQ(sigaction(SIGUSR1, NULL, &action), 0);
    CHECK(action.sa_handler == SIG_DFL);

    CHECK_EQ(goro_signal_notify(shared, SIGUSR1), 0);
    CHECK_EQ(raise(SIGUSR1), 0);
    CHECK_EQ(goro_chan_recv(shared, NULL), 0);
}

TEST(the_child_has_none_of_goros_descriptors_or_handlers)
{
    descriptors_at_first = count_descriptors();
    shared = goro_chan_new(sizeof(int), 1);
    CHECK_EQ(goro_signal_notify(shared, SIGUSR1), 0);
    use_the_runtime();
    in_child(check_nothing_is_left);
    goro_signal_stop(shared);
    CHECK_EQ(goro_chan_len(shared), 0);
    goro_chan_unref(shared);
}

static int *volatile nowhere;

static int crash(void *arg UNUSED)
{
    return *nowhere;
}

static void crash_in_a_goroutine(void)
{
    IN_GOROUTINE(crash);
}

TEST_ONCE(a_crash_in_the_child_is_reported_once)
{
    if (test_is_slow())
        test_skip("a sanitizer reports crashes itself");
    use_the_runtime();
    TestChild child = test_child(crash_in_a_goroutine, 10000);
    CHECK(WIFSIGNALED(child.status) && WTERMSIG(child.status) == SIGSEGV);
    CHECK_EQ(occurrences(child.output, "SIGSEGV"), 1);
}

TEST_ONCE(the_programs_fork_handler_may_use_goro)
{
    CHECK_EQ(pthread_atfork(NULL, NULL, use_the_runtime), 0);
    use_the_runtime();
    in_child(use_the_runtime);
}
