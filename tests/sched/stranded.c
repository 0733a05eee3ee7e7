/* Goroutines that wait where no thread or P will come for them must be moved. */
#include "support.h"

#include <pthread.h>

enum {
    THREAD_LIMIT = 16,
    READERS = 600 /* more than a ring holds */
};

static int gate[2];

static void read_gate(void *arg UNUSED)
{
    char byte;
    CHECK_EQ(read(gate[0], &byte, 1), 0);
}

static void yield_behind_readers(void *arg UNUSED)
{
    start_many(READERS, read_gate);
    goro_yield();
    close(gate[1]);
}

static void run_out_of_threads_ahead_of_a_yielder(void)
{
    CHECK_OP(goro_max_threads(THREAD_LIMIT), >, 0);
    CHECK_EQ(pipe(gate), 0);
    start(yield_behind_readers, NULL);
    join_all();
}

TEST(a_yielder_is_not_held_up_with_those_that_get_no_thread)
{
    (void)output_of(run_out_of_threads_ahead_of_a_yielder);
}

static atomic_bool started;

static void park_pinned_after_a_preemption(void *arg UNUSED)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static atomic_long rival_rounds;
    start(spinner, &rival_rounds);
    SPIN_UNTIL(rival_rounds > 0);
    finishing = true;
    while (goro_count() > 1)
        burn(GORO_MS);
    /* Nothing else is queued, so the P makes short runs and still serves the preempted. */
    for (int i = 0; i < 1000; i++)
        goro_yield();
    pthread_mutex_lock(&mutex);
    start(set_flag, &started);
    CHECK_EQ(goro_sleep(GORO_MS), 0);
    pthread_mutex_unlock(&mutex);
}

TEST_ONCE(a_pinned_goroutine_puts_its_successor_back_in_a_ring)
{
    set_procs(1);
    start(park_pinned_after_a_preemption, NULL);
    join_all();
    CHECK(started);
}

static pthread_mutex_t contended = PTHREAD_MUTEX_INITIALIZER;

static void take_contended(void *arg UNUSED)
{
    pthread_mutex_lock(&contended);
    pthread_mutex_unlock(&contended);
}

static void hold_until_the_last_starts(void *arg UNUSED)
{
    pthread_mutex_lock(&contended);
    start_many(200, take_contended);
    start(set_flag, &started);
    start(take_contended, NULL); /* so that the flag's is not `next` */
    SPIN_UNTIL(started);
    pthread_mutex_unlock(&contended);
}

TEST_ONCE(a_convoy_grows_for_goroutines_on_a_busy_procs_ring)
{
    set_procs(1);
    start(hold_until_the_last_starts, NULL);
    join_all();
    CHECK(started);
}

static atomic_long hog_rounds[2];

static void await_both_hogs_without_preemption(void *arg UNUSED)
{
    for (int round = 0; round < 5; round++) {
        CHECK_EQ(goro_sleep(15 * GORO_MS), 0);
        goro_preempt_disable();
        burn(10 * GORO_MS); /* a lender runs on until its alarm */
        long seen[2] = {hog_rounds[0], hog_rounds[1]};
        SPIN_UNTIL(hog_rounds[0] != seen[0] && hog_rounds[1] != seen[1]);
        goro_preempt_enable();
        CHECK_EQ(goro_sleep(40 * GORO_MS), 0); /* and is light again */
    }
    finishing = true;
}

TEST_ONCE(a_lender_does_not_wait_for_a_borrower_that_cannot_be_preempted)
{
    set_procs(2);
    start(spinner, &hog_rounds[0]);
    start(spinner, &hog_rounds[1]);
    start(await_both_hogs_without_preemption, NULL);
    join_all();
}
