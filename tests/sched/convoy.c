/* Goroutines that queue for one pthread mutex each hold a thread, so not too many are started. */
#include "support.h"

#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int begun;

/* Under the mutex. */
static int done, stalls;
static int64_t last_turn;

static void take_a_turn(void *arg UNUSED)
{
    begun++;
    CHECK_EQ(pthread_mutex_lock(&mutex), 0);
    block_for(100 * GORO_US);
    int64_t now = goro_now();
    stalls += done++ ? (int)((now - last_turn + 5 * GORO_MS) / (10 * GORO_MS)) : 0;
    last_turn = now;
    CHECK_EQ(pthread_mutex_unlock(&mutex), 0);
}

TEST(one_that_moves_takes_few_threads)
{
    int jobs = test_is_slow() ? 400 : 2000;
    start_many(jobs, take_a_turn);
    join_all();
    int threads = (int)stats_now().threads; /* none retires for five seconds */
    printf("%d threads, %d stalls\n", threads, stalls);
    CHECK_EQ(done, jobs);
    /* A holder that waits for a core looks like one that waits for a goroutine, and the convoy may
     * grow for each slice that ends in such a stall. */
    CHECK_OP(threads, <, 250 + 32 * stalls);
}

TEST(one_whose_holder_waits_for_the_last_job_grows)
{
    int jobs = 250;
    CHECK_EQ(pthread_mutex_lock(&mutex), 0);
    start_many(jobs, take_a_turn);
    AWAIT(begun == jobs);
    CHECK_EQ(pthread_mutex_unlock(&mutex), 0);
    join_all();
    CHECK_EQ(done, jobs);
}
