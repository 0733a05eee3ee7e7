/* Work that could keep another class, or another queue of its own class, from being served. Each
 * victim must get its turns within a number of the monopolist's rounds. */
#include "support.h"

static atomic_long rounds;

static void do_nothing(void *arg UNUSED)
{
}

/* The leaves overflow the ring, which is not the same as its advancing. */
static void spawn_leaf_and_successor(void *arg UNUSED)
{
    CHECK_OP(goro_count(), <, 300000);
    if (++rounds == (test_is_slow() ? 2000 : 500000))
        return;
    start(do_nothing, NULL);
    start(spawn_leaf_and_successor, NULL);
}

TEST_ONCE(a_chain_that_overflows_its_ring_waits_for_its_leaves)
{
    set_procs(1);
    start(spawn_leaf_and_successor, NULL);
    join_all();
}

static void send_until_finishing(void *channel)
{
    for (; !finishing; rounds++)
        CHECK_EQ(goro_chan_send(channel, NULL), 0);
    CHECK_EQ(goro_chan_close(channel), 0);
}

static void receive_all(void *channel)
{
    while (goro_chan_recv(channel, NULL) == 0) {
    }
}

/* It sleeps first, so that it is light. */
static void rest_and_send(void *channel)
{
    goro_sleep(10 * GORO_MS);
    send_until_finishing(channel);
}

static atomic_long interruptions;

static void note_whether_the_pair_ran(void *arg UNUSED)
{
    static atomic_long seen;
    long now = rounds;
    interruptions += atomic_exchange(&seen, now) != now;
}

static void flood_beside_a_pair(void *arg UNUSED)
{
    const long flood = 20000;
    while (rounds < 10000)
        goro_sleep(GORO_MS);
    goro_wg all = {0};
    for (long i = 0; i < flood; i++)
        CHECK_EQ(goro_wg_go(&all, note_whether_the_pair_ran, NULL), 0);
    goro_wg_wait(&all);
    finishing = true;
    CHECK_OP(interruptions, <, flood / 10);
}

TEST_ONCE(a_pair_does_not_take_the_turns_of_new_goroutines)
{
    if (test_is_slow())
        test_skip("no run is short here");
    set_procs(1);
    goro_chan *channel = goro_chan_new(0, 0);
    start(receive_all, channel);
    start(rest_and_send, channel);
    start(flood_beside_a_pair, NULL);
    join_all();
    goro_chan_unref(channel);
}

static atomic_int timer_chains;

/* What a timer starts is light, whatever it goes on to do. */
static void work_and_set_timer(void *duration)
{
    if (*(const int64_t *)duration)
        burn(*(const int64_t *)duration);
    rounds++;
    if (finishing)
        timer_chains--;
    else
        CHECK_EQ(goro_after_func(0, work_and_set_timer, duration, NULL), 0);
}

static void start_timer_chains(int count, int64_t each_run)
{
    static int64_t duration;
    duration = each_run;
    timer_chains = count;
    for (int i = 0; i < count; i++)
        CHECK_EQ(goro_after_func(0, work_and_set_timer, &duration, NULL), 0);
}

static void await_turns(const atomic_long *turns, long count, long most_rounds)
{
    long limit = rounds + most_rounds;
    for (long goal = *turns + count; *turns < goal; block_for(GORO_MS))
        CHECK_OP(rounds, <, limit);
}

static void finish_timer_chains(void)
{
    finish_all();
    finishing = true;
    AWAIT(timer_chains == 0);
}

static void work_and_nap(void *turns)
{
    for (; !finishing; ++*(atomic_long *)turns) {
        burn(1500 * GORO_US);
        goro_sleep(GORO_US);
    }
}

TEST_ONCE(overruns_starve_no_heavy_class)
{
    static atomic_long spins, naps;
    set_procs(1);
    start(spinner, &spins);
    start(work_and_nap, &naps);
    AWAIT(naps > 2);
    start_timer_chains(4, 4 * GORO_MS);
    AWAIT(rounds > 10);
    await_turns(&naps, 10, 200);
    await_turns(&spins, 1, 200);
    finish_timer_chains();
}

static void spawn_successor(void *arg UNUSED)
{
    if (!finishing)
        start(spawn_successor, NULL);
}

static void count_turn(void *turns)
{
    ++*(atomic_long *)turns;
}

static void spawn_successor_and_leaf(void *arg UNUSED)
{
    if (finishing)
        return;
    start(spawn_successor_and_leaf, NULL);
    start(do_nothing, NULL);
}

static void start_chains(void *arg UNUSED)
{
    start_many(4, spawn_successor_and_leaf);
}

/* Light work waits at every checkpoint, and runs out before the next. */
TEST_ONCE(turns_that_light_work_leaves_unused_starve_no_global_queue)
{
    static atomic_long turns;
    set_procs(1);
    start(start_chains, NULL);
    start_timer_chains(20, 0);
    for (int i = 0; i < 20; i++) {
        long limit = rounds + 500000;
        start(count_turn, &turns);
        for (; turns <= i; block_for(GORO_MS))
            CHECK_OP(rounds, <, limit);
    }
    finish_timer_chains();
}

/* Back from each call it is a busy thread on the global queue. */
static void work_and_block(void *arg UNUSED)
{
    for (; !finishing; rounds++) {
        burn(2 * GORO_MS);
        goro_block_begin();
        block_for(100 * GORO_US);
        goro_block_end();
    }
}

/* The chain's switches make the global queue due before each turn of the busy class. */
TEST_ONCE(threads_on_the_global_queue_starve_no_ring)
{
    static atomic_long naps;
    set_procs(1);
    start(work_and_nap, &naps);
    start(spawn_successor, NULL);
    start_many(4, work_and_block);
    AWAIT(rounds > 10);
    await_turns(&naps, 10, 200);
    finish_all();
}
