/* What starts the runtime, and in which surroundings it can start. */
#include "support.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

static bool goro_has_a_handler(void)
{
    struct sigaction action;
    CHECK_EQ(sigaction(SIGURG, NULL, &action), 0);
    return action.sa_handler != SIG_DFL;
}

TEST_ONCE(calls_that_need_no_runtime_leave_no_trace)
{
    CHECK_OP(goro_now(), >, 0);
    goro_chan *ch = goro_chan_new(sizeof(int), 1);
    CHECK_EQ(goro_chan_cap(ch), 1);
    goro_chan_unref(ch);
    CHECK_EQ(thread_count(), 1);
    CHECK(!goro_has_a_handler());

    CHECK_EQ(setenv("GORO_MAXPROCS", "5", 1), 0);
    CHECK_EQ(goro_maxprocs(0), 5);
}

TEST_ONCE(calls_that_need_no_scheduler_start_no_thread)
{
    goro_chan *ch = goro_chan_new(sizeof(int), 1);
    CHECK_EQ(goro_chan_send(ch, &(int){1}), 0);
    CHECK_EQ(goro_chan_recv(ch, NULL), 0);
    CHECK_EQ(goro_chan_close(ch), 0);
    goro_chan_unref(ch);
    goro_mutex mutex = {0};
    goro_mutex_lock(&mutex);
    goro_mutex_unlock(&mutex);
    goro_wg group = {0};
    goro_wg_add(&group, 1);
    goro_wg_done(&group);
    goro_wg_wait(&group);
    goro_scope scope;
    goro_scope_begin(&scope, GORO_SEC);
    CHECK_EQ(goro_scope_end(&scope), 0);
    CHECK_EQ(goro_id(), 0);
    CHECK_EQ(goro_count(), 0);
    CHECK_OP(goro_maxprocs(2), >, 0);
    CHECK_EQ(thread_count(), 1);

    use_the_runtime();
}

TEST_ONCE(a_timer_alone_starts_the_threads)
{
    goro_timer *timer = goro_timer_new(GORO_MS);
    while (goro_chan_try_recv(goro_timer_chan(timer), NULL) != 0)
        block_for(GORO_MS);
    goro_timer_free(timer);
}

TEST_ONCE(with_a_large_surplus_of_thread_local_storage)
{
    if (getenv("GLIBC_TUNABLES")) {
        use_the_runtime();
        return;
    }
    /* The first leaves a stack of 512 KiB next to nothing. */
    static const char *const settings[] = {"glibc.rtld.optional_static_tls=516000",
                                           "glibc.rtld.optional_static_tls=4000000"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        pid_t child = fork();
        if (child == 0) {
            setenv("GLIBC_TUNABLES", settings[i], 1);
            execl("/proc/self/exe", "start", __func__, (char *)NULL);
            _exit(127);
        }
        CHECK_EQ(exit_code_of(child), 0);
    }
}

static atomic_bool awake;

static void wake_up(void *arg UNUSED)
{
    goro_sleep(GORO_MS);
    awake = true;
}

/* It gives up by itself, since a real-time thread that spins could hold up the whole machine. */
static int spin_until_awake(void *arg UNUSED)
{
    awake = false;
    CHECK_EQ(goro_go(wake_up, NULL), 0);
    for (int i = 0; i < 2000 && !awake; i++)
        burn(GORO_MS);
    return !awake;
}

static int spin_on_a_worker(void *arg)
{
    goro_sleep(GORO_MS);
    return spin_until_awake(arg);
}

TEST_ONCE(time_slices_end_under_a_real_time_policy)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) != 0)
        test_skip("real-time policies are not allowed");
    IN_GOROUTINE(spin_until_awake);
    IN_GOROUTINE(spin_on_a_worker);
}
