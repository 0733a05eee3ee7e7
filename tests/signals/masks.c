/* Goroutines that block every signal, or wait for any. */
#include "support.h"

#include <pthread.h>

static goro_wg group;
static atomic_int sleeper_thread;
static _Atomic pthread_t sleeper;
static atomic_int handled;
static sigset_t all;

static void count(int number UNUSED)
{
    handled++;
}

static void in_sigwait(void)
{
    int number = 0;
    CHECK_EQ(sigwait(&all, &number), 0);
    CHECK_EQ(number, SIGUSR1);
}

static void in_sigwaitinfo(void)
{
    CHECK_EQ(sigwaitinfo(&all, NULL), SIGUSR1);
}

static void in_sigtimedwait(void)
{
    CHECK_EQ(sigtimedwait(&all, NULL, &(struct timespec){.tv_sec = 1000}), SIGUSR1);
}

static void in_sigsuspend(void)
{
    sigset_t others = all;
    sigdelset(&others, SIGUSR1);
    while (!handled)
        CHECK_FAILS(sigsuspend(&others), EINTR);
}

static void (*const waits[])(void) = {in_sigwait, in_sigwaitinfo, in_sigtimedwait, in_sigsuspend};

static void block_all_and_wait(void *index)
{
    size_t i = *(size_t *)index;
    sigset_t before;
    CHECK_EQ(i % 2 ? sigprocmask(SIG_SETMASK, &all, &before)
                   : pthread_sigmask(SIG_BLOCK, &all, &before),
             0);
    sleeper = pthread_self();
    sleeper_thread = thread_id();
    waits[i]();
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &before, NULL), 0);
}

TEST_ONCE(a_stop_reaches_them_and_they_never_see_it)
{
    if (test_is_under_tsan())
        test_skip("ThreadSanitizer runs handlers when it chooses");
    sigfillset(&all);
    CHECK(signal(SIGUSR1, count) != SIG_ERR);
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        sleeper_thread = 0;
        CHECK_EQ(goro_wg_go(&group, block_all_and_wait, &i), 0);
        await_sleep_of(&sleeper_thread);
        goro_stop_world();
        goro_start_world();
        CHECK_EQ(pthread_kill(sleeper, SIGUSR1), 0);
        goro_wg_wait(&group);
    }
}

static int block_sigurg(void *arg UNUSED)
{
    sigset_t urgent, blocked;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &urgent, NULL), 0);
    CHECK_EQ(pthread_sigmask(SIG_UNBLOCK, &urgent, &blocked), 0);
    return sigismember(&blocked, SIGURG);
}

TEST_ONCE(a_plain_thread_may_block_sigurg_and_so_may_a_program_that_handles_it)
{
    CHECK_EQ(goro_main(block_sigurg, NULL), 0);
    CHECK_EQ(block_sigurg(NULL), 1);
    CHECK(signal(SIGURG, count) != SIG_ERR);
    CHECK_EQ(goro_main(block_sigurg, NULL), 1);
}
