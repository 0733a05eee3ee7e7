/* The program's own signal handlers: calling goro from them, and waiting for them. */
#include "support.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>

static goro_chan *notices;
static goro_chan *busy;
static goro_wg group;
static atomic_bool finishing;
static atomic_int busy_threads[4];

static void needs_wrapped_handlers(void)
{
    if (test_is_under_tsan())
        test_skip("ThreadSanitizer runs handlers when it chooses");
}

static void send_notice(int number)
{
    /* The thread that it interrupts is often in the middle of a call on this very channel. */
    (void)goro_chan_try_send(busy, &number);
    CHECK_EQ(goro_chan_try_send(notices, &number), 0);
}

static void handle(int number, int flags)
{
    struct sigaction action = {.sa_handler = send_notice, .sa_flags = flags};
    CHECK_EQ(sigaction(number, &action, NULL), 0);
}

static void keep_busy(void *thread)
{
    goro_lock_thread();
    *(atomic_int *)thread = thread_id();
    for (int value = 0; !finishing; (void)goro_chan_try_recv(busy, &value))
        (void)goro_chan_try_send(busy, &value);
    goro_unlock_thread();
}

static void signal_busy_threads(int flags)
{
    needs_wrapped_handlers();
    notices = goro_chan_new(sizeof(int), 1);
    busy = goro_chan_new(sizeof(int), 4);
    int count = goro_maxprocs(0) > 1 ? 2 : 1;
    for (int i = 0; i < count; i++) {
        CHECK_EQ(goro_wg_go(&group, keep_busy, &busy_threads[i]), 0);
        AWAIT(busy_threads[i]);
    }
    for (long round = 0; round < 100; round++) {
        handle(SIGUSR1, flags);
        if (round % 4 == 0)
            CHECK_EQ(kill(getpid(), SIGUSR1), 0);
        else
            CHECK_EQ(syscall(SYS_tgkill, getpid(), (int)busy_threads[round % count], SIGUSR1), 0);
        int number = 0;
        CHECK_EQ(goro_chan_recv(notices, &number), 0);
        CHECK_EQ(number, SIGUSR1);
    }
    finishing = true;
    goro_wg_wait(&group);
    goro_chan_unref(notices);
    goro_chan_unref(busy);
}

TEST(a_handler_may_call_goro_on_a_thread_that_is_in_a_call)
{
    signal_busy_threads(0);
}

TEST_ONCE(a_one_shot_handler_is_not_spent_by_being_held_back)
{
    signal_busy_threads((int)(SA_RESETHAND | SA_NODEFER));
}

static atomic_int waiter_thread;

static void *signal_the_waiter(void *arg UNUSED)
{
    await_sleep_of(&waiter_thread);
    CHECK_EQ(syscall(SYS_tgkill, getpid(), (int)waiter_thread, SIGUSR1), 0);
    return NULL;
}

static int receive_from_own_handler(void *arg UNUSED)
{
    pthread_t thread;
    waiter_thread = 0;
    CHECK_EQ(pthread_create(&thread, NULL, signal_the_waiter, NULL), 0);
    waiter_thread = thread_id();
    CHECK_EQ(goro_chan_recv(notices, NULL), 0);
    return pthread_join(thread, NULL);
}

static void receive_on_a_worker(void *arg)
{
    CHECK_EQ(receive_from_own_handler(arg), 0);
}

TEST(a_handler_may_wake_the_thread_that_it_runs_on)
{
    needs_wrapped_handlers();
    notices = goro_chan_new(sizeof(int), 1);
    busy = goro_chan_new(sizeof(int), 1);
    CHECK(signal(SIGUSR1, send_notice) != SIG_ERR);
    CHECK_EQ(receive_from_own_handler(NULL), 0);
    IN_GOROUTINE(receive_from_own_handler);
    CHECK_EQ(goro_wg_go(&group, receive_on_a_worker, NULL), 0);
    goro_wg_wait(&group);
}

static void sleep_in_handler(int number UNUSED)
{
    int thread = thread_id();
    for (int i = 0; i < 10; i++)
        CHECK_EQ(goro_sleep(100 * GORO_US), 0);
    CHECK_EQ(thread_id(), thread);
}

static void raise_signal(void *arg UNUSED)
{
    CHECK_EQ(raise(SIGUSR1), 0);
}

TEST(a_handler_that_waits_keeps_its_thread)
{
    needs_wrapped_handlers();
    CHECK(signal(SIGUSR1, sleep_in_handler) != SIG_ERR);
    for (int i = 0; i < 8; i++)
        CHECK_EQ(goro_wg_go(&group, raise_signal, NULL), 0);
    goro_wg_wait(&group);
}

static void with_info(int number UNUSED, siginfo_t *info UNUSED, void *context UNUSED)
{
}

TEST_ONCE(the_program_reads_back_what_it_installed)
{
    goro_sleep(GORO_US);
    static const int numbers[] = {SIGUSR1, SIGURG};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action = {.sa_sigaction = with_info, .sa_flags = SA_SIGINFO};
        struct sigaction old;
        CHECK(signal(numbers[i], sleep_in_handler) != SIG_ERR);
        CHECK_EQ(sigaction(numbers[i], &action, &old), 0);
        CHECK(old.sa_handler == sleep_in_handler);
        CHECK_EQ(sigaction(numbers[i], NULL, &old), 0);
        CHECK(old.sa_sigaction == with_info && (old.sa_flags & SA_SIGINFO));
        CHECK(signal(numbers[i], sleep_in_handler) != SIG_ERR);
        CHECK(signal(numbers[i], SIG_DFL) == sleep_in_handler);
    }
    CHECK(signal(SIGKILL, sleep_in_handler) == SIG_ERR);
}

static void exit_well(int number UNUSED)
{
    _exit(0);
}

static int awaited_signal;

static void wait_for_good(void)
{
    CHECK(signal(awaited_signal, exit_well) != SIG_ERR);
    /* Long after a deadlock would have been reported. */
    struct itimerspec later = {.it_value.tv_nsec = 400 * GORO_MS};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGTERM};
    timer_t timer;
    CHECK_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    if (awaited_signal == SIGTERM)
        CHECK_EQ(timer_settime(timer, 0, &later, NULL), 0);
    (void)goro_chan_recv(goro_chan_new(0, 0), NULL);
    exit(1);
}

TEST_ONCE(waiting_for_a_handler_is_no_deadlock)
{
    test_needs_deadlock_reports();
    awaited_signal = SIGTERM;
    CHECK_EQ(test_child(wait_for_good, 50000).status, 0);
    awaited_signal = SIGPIPE; /* which nothing could send now */
    CHECK_FATAL(wait_for_good, "deadlock");
}

static atomic_int caught;

static void count_signal(int number UNUSED)
{
    caught++;
}

static void stop_notices(void *arg UNUSED)
{
    goro_signal_stop(notices);
}

TEST_ONCE(a_signal_that_races_goro_signal_stop_is_never_lost)
{
    notices = goro_chan_new(sizeof(int), 1);
    CHECK(signal(SIGUSR2, count_signal) != SIG_ERR);
    for (long round = 0; round < test_scaled(1000); round++) {
        caught = 0;
        CHECK_EQ(goro_signal_notify(notices, SIGUSR2), 0);
        CHECK_EQ(goro_wg_go(&group, stop_notices, NULL), 0);
        for (volatile long i = 0; i < round % 100 * 200; i++) {
        }
        CHECK_EQ(kill(getpid(), SIGUSR2), 0);
        goro_wg_wait(&group);
        if (goro_chan_try_recv(notices, NULL) != 0)
            AWAIT(caught);
        else
            CHECK_EQ(caught, 0);
    }
    goro_chan_unref(notices);
}
