/* The runtime's own lock, with very many threads waiting for it. */
#include "support.h"

#include "core/lock.h"

#include <pthread.h>

enum {
    WAITERS = 1000,
    TURNS = 20
};

static Lock lock;
static long turns; /* under the lock */
static atomic_int ids[WAITERS];

static void *take_turns(void *id)
{
    *(atomic_int *)id = thread_id();
    for (int i = 0; i < TURNS; i++) {
        lock_acquire(&lock, RANK_LEAF);
        turns++;
        lock_release(&lock, RANK_LEAF);
    }
    return NULL;
}

/* How many are awake, or have been since the last call. */
static int count_restless(int waiters)
{
    static long sleeps[WAITERS];
    int restless = 0;
    for (int i = 0; i < waiters; i++) {
        long before = sleeps[i];
        bool is_asleep = ids[i] && thread_sleeps(ids[i]);
        sleeps[i] = is_asleep ? thread_status(ids[i], "\nvoluntary_ctxt_switches:") : -1;
        restless += !is_asleep || sleeps[i] != before;
    }
    return restless;
}

TEST_ONCE(one_waiter_polls_while_the_rest_sleep_and_all_get_their_turn)
{
    static pthread_t threads[WAITERS];
    int waiters = (int)test_scaled(WAITERS);
    pthread_attr_t small;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 256 << 10) == 0);
    lock_acquire(&lock, RANK_LEAF);
    for (int i = 0; i < waiters; i++)
        CHECK_EQ(pthread_create(&threads[i], &small, take_turns, &ids[i]), 0);
    for (int look = 0; count_restless(waiters) > 1; look++) {
        CHECK_OP(look, <, 100);
        block_for(20 * GORO_MS);
    }
    CHECK_EQ(turns, 0);
    lock_release(&lock, RANK_LEAF);

    for (int i = 0; i < waiters; i++)
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
    CHECK_EQ(turns, waiters * TURNS);
    CHECK_EQ(lock.word, 0);
    CHECK_EQ(pthread_attr_destroy(&small), 0);
}
