/* Running out of threads delays work and ends nothing. The linker sends goro's calls of
 * pthread_create here. */
#include "support.h"

#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sys/timerfd.h>

typedef int CreateThread(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
CreateThread real_create __asm__("__real_pthread_create");
CreateThread limited_create __asm__("__wrap_pthread_create");

enum {
    HELPER_THREADS = 3 /* the spawner, sysmon, and the one that reads /proc */
};

static atomic_int allowed, refused;

__attribute__((used)) int limited_create(pthread_t *thread, const pthread_attr_t *attr,
                                         void *(*fn)(void *), void *arg)
{
    if (allowed <= 0) {
        refused++;
        return EAGAIN;
    }
    allowed--;
    return real_create(thread, attr, fn, arg);
}

static void check_one_warning(void (*fn)(void))
{
    const char *output = output_of(fn);
    CHECK_CONTAINS(output, "thread");
    CHECK_EQ(occurrences(output, "goro: "), 1);
}

static atomic_int done;

static void block_briefly(void *arg UNUSED)
{
    block_for(10 * GORO_MS);
    done++;
}

static void compute(void *arg UNUSED)
{
    burn(25 * GORO_MS);
    done++;
}

static void run_jobs_on_few_threads(void)
{
    allowed = 3 + HELPER_THREADS;
    start_many(30, block_briefly);
    start_many(8, compute);
    join_all();
    CHECK_EQ(done, 38);
    CHECK_OP(refused, >, 0);
}

TEST(work_goes_on_with_one_warning)
{
    check_one_warning(run_jobs_on_few_threads);
}

static pthread_barrier_t barrier;

static void meet(void *arg UNUSED)
{
    pthread_barrier_wait(&barrier);
}

static void meet_once_threads_return(void)
{
    CHECK_EQ(pthread_barrier_init(&barrier, NULL, 12), 0);
    start_many(12, meet);
    while (refused < 2)
        block_for(GORO_MS);
    allowed = INT_MAX;
    join_all();
}

static void run_out_then_recover(void)
{
    allowed = 3 + HELPER_THREADS;
    meet_once_threads_return();
}

TEST(waiting_work_starts_once_threads_can_be_made_again)
{
    check_one_warning(run_out_then_recover);
}

static void stop_and_resize_on_few_threads(void)
{
    allowed = 3 + HELPER_THREADS;
    start_many(10, spinner);
    while (refused == 0)
        block_for(GORO_MS);
    for (int round = 0; round < 10; round++) {
        CHECK_OP(goro_maxprocs(1 + round % 4), >, 0);
        goro_stop_world();
        goro_start_world();
    }
    finish_all();
}

TEST(stops_and_resizes_need_no_new_thread)
{
    check_one_warning(stop_and_resize_on_few_threads);
}

/* Each wait is long enough for sysmon to find all idle. */
static void wait_while_locked(void *arg UNUSED)
{
    goro_lock_thread();
    CHECK_EQ(goro_sleep(100 * GORO_MS), 0);
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    struct itimerspec once = {.it_value.tv_nsec = 100 * GORO_MS};
    CHECK_EQ(timerfd_settime(timer, 0, &once, NULL), 0);
    CHECK_EQ(goro_wait_fd(timer, POLLIN), POLLIN);
    close(timer);
}

static void wait_on_the_only_worker(void)
{
    allowed = 1 + HELPER_THREADS;
    start(wait_while_locked, NULL);
    join_all();
    block_for(100 * GORO_MS);
    wait_while_locked(NULL); /* and now there is no worker at all */
}

TEST_ONCE(timers_and_descriptors_need_no_spare_thread)
{
    check_one_warning(wait_on_the_only_worker);
}
