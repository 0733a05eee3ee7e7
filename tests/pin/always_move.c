/* GORO_DEBUG=alwaysmove=1. */
#include "support.h"

#include <pthread.h>

static void move_at_each_wait(UNUSED void *arg)
{
    for (int round = 0; round < 10; round++) {
        int thread = thread_id();
        goro_sleep(100 * GORO_US);
        CHECK(thread_id() != thread);
    }
}

static int move_in_main(UNUSED void *arg)
{
    move_at_each_wait(NULL);
    run_goroutines(4, move_at_each_wait);
    return 0;
}

TEST(every_wait_changes_threads)
{
    IN_GOROUTINE(move_in_main);
}

static void stay_under_a_lock(UNUSED void *arg)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    int thread = thread_id();
    goro_sleep(100 * GORO_US);
    CHECK_EQ(thread_id(), thread);
    pthread_mutex_unlock(&mutex);
}

TEST(a_pinned_goroutine_stays)
{
    run_goroutines(4, stay_under_a_lock);
}
