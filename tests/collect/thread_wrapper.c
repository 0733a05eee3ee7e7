/* goro_wrap_threads. */
#include "support.h"

#include <pthread.h>
#include <signal.h>

static _Thread_local int wrapped;

static void count_wrapping(void (*run)(void *), void *arg)
{
    wrapped++;
    run(arg);
    wrapped--;
}

static NOINLINE void check_wrapped(void *arg UNUSED)
{
    CHECK_EQ(wrapped, 1);
    block_for(GORO_MS); /* so that the others need more threads */
}

static int start_checkers(void *arg)
{
    check_wrapped(arg);
    start_many(8, check_wrapped);
    join_all();
    return 0;
}

TEST(every_goroutine_runs_inside_the_wrapper)
{
    CHECK_EQ(goro_wrap_threads(NULL, 0), -EINVAL);
    CHECK_EQ(goro_wrap_threads(count_wrapping, 2), -EINVAL);
    CHECK_EQ(goro_wrap_threads(count_wrapping, 0), 0);
    CHECK_EQ(goro_wrap_threads(count_wrapping, 0), -EBUSY);
    IN_GOROUTINE(start_checkers);
    CHECK_EQ(wrapped, 0);
}

static atomic_int signals_handled, wrappers_left;

static void count_signal(int number UNUSED)
{
    signals_handled++;
}

static void take_a_signal(void)
{
    sigset_t signals, old_mask;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_UNBLOCK, &signals, &old_mask);
    int before = signals_handled;
    CHECK_EQ(raise(SIGUSR1), 0);
    while (signals_handled == before) /* ThreadSanitizer delivers it late */
        block_for(GORO_MS);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
}

static void wrap_in_signals(void (*run)(void *), void *arg)
{
    take_a_signal();
    run(arg);
    take_a_signal();
    wrappers_left++;
}

static void end_thread(void *arg UNUSED)
{
    goro_lock_thread();
}

/* A collector suspends a thread that it has registered, while that waits for its lock. */
TEST_ONCE(a_wrapper_gets_its_signals)
{
    CHECK(signal(SIGUSR1, count_signal) != SIG_ERR);
    CHECK_EQ(goro_wrap_threads(wrap_in_signals, 0), 0);
    start(end_thread, NULL);
    join_all();
    AWAIT(wrappers_left);
}

TEST_ONCE(a_wrapper_is_refused_once_a_goroutine_has_run)
{
    static atomic_bool ran;
    start(set_flag, &ran);
    join_all();
    CHECK_EQ(goro_wrap_threads(count_wrapping, 0), -EBUSY);
}
