/* A handler that calls goro never finds its thread in the middle of goro's work, however it was
 * installed and whenever its signal comes. Each case hangs if it does. */
#include "support.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/time.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static goro_chan *channel;
static goro_wg group;
static atomic_int handled;
static atomic_int target;
static atomic_bool finishing;

static void use_channel(void)
{
    int value = 0;
    (void)goro_chan_try_send(channel, &value);
    (void)goro_chan_try_recv(channel, &value);
}

static void use_channel_and_count(int number UNUSED)
{
    use_channel();
    handled++;
}

static void prepare(void)
{
    if (test_is_under_tsan())
        test_skip("ThreadSanitizer runs handlers when it chooses");
    channel = goro_chan_new(sizeof(int), 4);
}

static void keep_busy(void *arg UNUSED)
{
    goro_lock_thread();
    target = thread_id();
    while (!finishing)
        use_channel();
    goro_unlock_thread();
}

static void signal_a_busy_goroutine(int number)
{
    CHECK_EQ(goro_wg_go(&group, keep_busy, NULL), 0);
    AWAIT(target);
    for (; handled < 50; block_for(20 * GORO_US))
        CHECK_EQ(syscall(SYS_tgkill, getpid(), (int)target, number), 0);
    finishing = true;
    goro_wg_wait(&group);
}

TEST_ONCE(a_handler_of_sigurg)
{
    prepare();
    CHECK(signal(SIGURG, use_channel_and_count) != SIG_ERR);
    signal_a_busy_goroutine(SIGURG);
}

TEST_ONCE(a_handler_from_sigset)
{
    prepare();
    CHECK(sigset(SIGUSR1, SIG_HOLD) == SIG_DFL);
    CHECK(sigset(SIGUSR1, use_channel_and_count) == SIG_HOLD);
    signal_a_busy_goroutine(SIGUSR1);
    CHECK(sigset(SIGUSR1, SIG_IGN) == use_channel_and_count);
}

TEST_ONCE(signal_obeys_siginterrupt)
{
    if (test_is_under_tsan())
        test_skip("ThreadSanitizer has a `signal` of its own");
    for (int interrupts = 1; interrupts >= 0; interrupts--) {
        struct sigaction action;
        CHECK_EQ(siginterrupt(SIGUSR1, interrupts), 0);
        CHECK(signal(SIGUSR1, use_channel_and_count) != SIG_ERR);
        CHECK_EQ(sigaction(SIGUSR1, NULL, &action), 0);
        CHECK_EQ(!(action.sa_flags & SA_RESTART), interrupts);
    }
    CHECK_FAILS(siginterrupt(0, 1), EINVAL);
    CHECK(signal(1000, SIG_IGN) == SIG_ERR && errno == EINVAL);
}

static void check_alarm_is_open(void *arg UNUSED)
{
    sigset_t blocked;
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, NULL, &blocked), 0);
    CHECK(!sigismember(&blocked, SIGALRM));
}

TEST_ONCE(a_signal_while_goro_starts)
{
    prepare();
    CHECK(signal(SIGALRM, use_channel_and_count) != SIG_ERR);
    struct timeval period = {.tv_usec = test_is_slow() ? 2000 : 100};
    CHECK_EQ(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL), 0);
    CHECK_EQ(goro_wg_go(&group, check_alarm_is_open, NULL), 0);
    goro_wg_wait(&group);
    AWAIT(handled);
    CHECK_EQ(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL), 0);
}

static void put_back(int number)
{
    struct sigaction saved;
    CHECK_EQ(sigaction(number, &(struct sigaction){.sa_handler = SIG_IGN}, &saved), 0);
    CHECK_EQ(sigaction(number, &saved, NULL), 0);
}

TEST_ONCE(goros_own_handler_may_be_saved_and_put_back)
{
    prepare();
    goro_chan *notices = goro_chan_new(sizeof(int), 1);
    CHECK(signal(SIGUSR1, use_channel_and_count) != SIG_ERR);
    CHECK_EQ(goro_signal_notify(notices, SIGUSR1), 0);
    put_back(SIGUSR1);
    CHECK_EQ(raise(SIGUSR1), 0);
    CHECK_EQ(goro_chan_recv(notices, NULL), 0);
    goro_signal_stop(notices);
    CHECK_EQ(raise(SIGUSR1), 0);
    CHECK_EQ(handled, 1);
    goro_chan_unref(notices);
}
