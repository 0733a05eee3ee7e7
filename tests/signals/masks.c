/* Goroutines that block every signal, or wait for any. */
#include "support.h"

#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>

static goro_wg group;
static atomic_int sleeper_thread;
static _Atomic pthread_t sleeper;
static atomic_int handled;
static sigset_t all, others; /* the second lacks SIGUSR1 */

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

static void in_signalfd(void)
{
    struct signalfd_siginfo info;
    CHECK_EQ(read(signalfd(-1, &all, 0), &info, sizeof info), sizeof info);
    CHECK_EQ(info.ssi_signo, SIGUSR1);
}

static void in_sigsuspend(void)
{
    while (!handled)
        CHECK_FAILS(sigsuspend(&others), EINTR);
}

static void in_ppoll(void)
{
    while (!handled)
        CHECK_FAILS(ppoll(NULL, 0, NULL, &others), EINTR);
}

static void in_pselect(void)
{
    while (!handled)
        CHECK_FAILS(pselect(0, NULL, NULL, NULL, NULL, &others), EINTR);
}

static void in_epoll_pwait(void)
{
    int poller = epoll_create1(0);
    while (!handled)
        CHECK_FAILS(epoll_pwait(poller, &(struct epoll_event){0}, 1, -1, &others), EINTR);
}

static void (*const waits[])(void) = {in_sigwait,  in_sigwaitinfo, in_sigtimedwait,
                                      in_signalfd, in_sigsuspend,  in_ppoll,
                                      in_pselect,  in_epoll_pwait};

static void prepare_signals(void)
{
    if (test_is_under_tsan())
        test_skip("ThreadSanitizer runs handlers when it chooses");
    sigfillset(&all);
    others = all;
    sigdelset(&others, SIGUSR1);
    CHECK(signal(SIGUSR1, count) != SIG_ERR);
}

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
    prepare_signals();
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        sleeper_thread = handled = 0;
        CHECK_EQ(goro_wg_go(&group, block_all_and_wait, &i), 0);
        await_sleep_of(&sleeper_thread);
        goro_stop_world();
        goro_start_world();
        CHECK_EQ(pthread_kill(sleeper, SIGUSR1), 0);
        goro_wg_wait(&group);
    }
}

static void check_blocked(void *arg UNUSED)
{
    sigset_t blocked;
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, NULL, &blocked), 0);
    CHECK(sigismember(&blocked, SIGUSR1));
}

static void *start_goro_once_main_waits(void *arg)
{
    while (!sleeper_thread || !thread_sleeps(sleeper_thread))
        block_for(GORO_MS);
    CHECK_EQ(goro_wg_go(&group, check_blocked, NULL), 0);
    goro_wg_wait(&group);
    CHECK_EQ(pthread_kill(sleeper, SIGUSR1), 0);
    return arg;
}

/* The kernel unblocks SIGUSR1 on the main thread for as long as that waits. */
static void wait_on_main(void (*wait)(void))
{
    prepare_signals();
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &all, NULL), 0);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, start_goro_once_main_waits, NULL), 0);
    sleeper = pthread_self();
    sleeper_thread = thread_id();
    wait();
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

TEST_ONCE(workers_block_what_main_takes_with_sigwait)
{
    wait_on_main(in_sigwait);
}

TEST_ONCE(and_what_it_opens_only_in_ppoll)
{
    wait_on_main(in_ppoll);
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
