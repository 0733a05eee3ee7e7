/* Who gets the CPU, and how much of it the process takes. */
#include "support.h"

#include <stdio.h>

typedef struct Share {
    _Alignas(128) atomic_long rounds;
} Share;

static void await_cpu_time(int64_t duration)
{
    for (int64_t end = process_cpu_time() + duration; process_cpu_time() < end;)
        block_for(10 * GORO_MS);
}

static void check_shares(unsigned first_flags, unsigned other_flags)
{
    static Share shares[4];
    set_procs(1);
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        start_with(spinner, &shares[i].rounds, i < 2 ? first_flags : other_flags);
    await_cpu_time(600 * GORO_MS);
    finish_all();
    long total = 0;
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        total += shares[i].rounds;
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        long percent = 100 * shares[i].rounds / total;
        printf("spinner %zu: %ld%%\n", i, percent);
        CHECK_OP(percent, >=, 12); /* half of what is fair */
    }
}

TEST_ALONE(spinners_share_a_proc)
{
    check_shares(0, 0);
}

TEST_ALONE(both_kinds_of_spinner_share_a_proc)
{
    check_shares(0, GORO_MIGRATE);
}

static void check_one_core(void)
{
    int64_t began = goro_now();
    int64_t cpu_before = process_cpu_time();
    block_for(GORO_SEC);
    int64_t percent = 100 * (process_cpu_time() - cpu_before) / (goro_now() - began);
    finish_all();
    printf("%d%% of a core\n", (int)percent);
    CHECK_OP(percent, <=, test_is_slow() ? 160 : 120);
}

static void block_then_spin(void *arg)
{
    static atomic_int order;
    block_for(40 * GORO_MS * ++order);
    spinner(arg);
}

TEST_ALONE(one_proc_uses_one_core_as_blocked_threads_come_back)
{
    set_procs(1);
    start_many(16, block_then_spin);
    start_many(2, spinner);
    check_one_core();
}

static void wake_every_two_milliseconds(void *wakes)
{
    for (; !finishing; ++*(atomic_long *)wakes)
        goro_sleep(2 * GORO_MS);
}

TEST_ALONE(one_proc_uses_one_core_while_a_sleeper_wakes_often)
{
    static atomic_long wakes;
    set_procs(1);
    start_many(4, spinner);
    start(wake_every_two_milliseconds, &wakes);
    AWAIT(wakes > 0); /* its first run does wait behind the spinners */
    check_one_core();
    /* Waiting behind the spinners' slices would allow 25. */
    CHECK_OP(wakes, >, test_is_slow() ? 10 : 50);
}

static void sleep_and_work(void *arg UNUSED)
{
    while (!finishing) {
        goro_sleep(100 * GORO_US);
        burn(300 * GORO_US);
    }
}

static void measure_own_share(void *arg UNUSED)
{
    int64_t needed = 150 * GORO_MS;
    int64_t before = process_cpu_time();
    burn(needed);
    int64_t percent = 100 * needed / (process_cpu_time() - before);
    finishing = true;
    printf("the spinner got %d%%\n", (int)percent);
    CHECK_OP(percent, >=, 20);
}

TEST_ALONE(frequent_sleepers_do_not_starve_a_spinner)
{
    set_procs(1);
    start_many(8, sleep_and_work);
    start(measure_own_share, NULL);
    join_all();
}

static _Atomic int64_t light_time;

/* Each is light, but together they want five Ps. */
static void sleep_and_work_lightly(void *arg UNUSED)
{
    for (; !finishing; light_time += 100 * GORO_US) {
        goro_sleep(2 * GORO_MS);
        burn(100 * GORO_US);
    }
}

/* Each side is promised half. */
static void compare_with_light_work(void *arg UNUSED)
{
    int64_t needed = 150 * GORO_MS;
    int64_t before = light_time;
    burn(needed);
    int64_t percent = 100 * needed / (needed + light_time - before);
    finishing = true;
    printf("the spinner got %d%%\n", (int)percent);
    CHECK_OP(percent, >=, 25);
    CHECK_OP(percent, <=, test_is_slow() ? 95 : 80);
}

TEST_ALONE(heavy_work_and_a_flood_of_light_work_share_a_proc)
{
    set_procs(1);
    start_many(100, sleep_and_work_lightly);
    AWAIT(light_time > 20 * GORO_MS);
    start(compare_with_light_work, NULL);
    join_all();
}

/* Goroutines that keep putting each other in runnext. */

static atomic_long hand_overs;

static void serve(void *channel)
{
    while (!finishing)
        CHECK_EQ(goro_chan_send(channel, NULL), 0);
    CHECK_EQ(goro_chan_close(channel), 0);
    goro_chan_unref(channel);
}

static void receive(void *channel)
{
    while (goro_chan_recv(channel, NULL) == 0)
        hand_overs++;
    goro_chan_unref(channel);
}

static void start_pair(void)
{
    goro_chan *channel = goro_chan_new(0, 0);
    start(receive, goro_chan_ref(channel));
    start(serve, channel);
}

static void spawn_successor(void *arg UNUSED)
{
    hand_overs++;
    if (!finishing)
        start(spawn_successor, NULL);
}

static void start_chain(void)
{
    start(spawn_successor, NULL);
}

static void (*start_monopolist)(void);

/* Gets turns from the local queue, the global queue and the timers in spite of the monopolist. */
static int compete(void *arg UNUSED)
{
    start_monopolist();
    AWAIT(hand_overs > 100);
    for (int round = 0; round < 3; round++) {
        atomic_bool ran[2] = {false, false};
        start(set_flag, &ran[0]);
        start(set_flag, &ran[1]); /* pushes the first out of runnext */
        while (!ran[0] || !ran[1])
            goro_yield();
        goro_sleep(GORO_MS);
    }
    finish_all();
    return 0;
}

static void compete_with(void (*monopolist)(void), const char *debug)
{
    set_procs(1);
    set_debug(debug);
    start_monopolist = monopolist;
    IN_GOROUTINE(compete);
}

TEST_ONCE(a_pair_starves_nobody)
{
    compete_with(start_pair, "");
}

TEST_ONCE(a_pair_starves_nobody_without_signals)
{
    compete_with(start_pair, "asyncpreemptoff=1");
}

TEST_ONCE(a_chain_of_spawns_starves_nobody)
{
    compete_with(start_chain, "");
}

TEST_ONCE(a_chain_of_spawns_starves_nobody_without_signals)
{
    compete_with(start_chain, "asyncpreemptoff=1");
}

/* The leaf pushes the successor out of `next`, to the front of the ring. */
static void spawn_successor_and_leaf(void *arg UNUSED)
{
    static atomic_bool leaf_ran;
    hand_overs++;
    if (finishing)
        return;
    start(spawn_successor_and_leaf, NULL);
    start(set_flag, &leaf_ran);
}

static void start_forking_chain(void)
{
    start(spawn_successor_and_leaf, NULL);
}

TEST_ONCE(a_chain_of_forks_starves_nobody)
{
    compete_with(start_forking_chain, "");
}

static void start_chains(void)
{
    start_many(10, spawn_successor);
}

TEST_ONCE(a_local_queue_that_never_empties_starves_nobody)
{
    compete_with(start_chains, "asyncpreemptoff=1");
}

static atomic_int hogs;

/* Its slices last as they do on a busy machine, so that the preempted threads are always due. */
static void spin_in_long_slices(void *arg UNUSED)
{
    for (hogs++; !finishing;) {
        goro_preempt_disable();
        burn(25 * GORO_MS);
        goro_preempt_enable();
    }
}

static void block_repeatedly(void *arg UNUSED)
{
    start_many(2, spin_in_long_slices);
    for (int round = 0; round < 2; round += hogs == 2) {
        uint64_t handoffs = stats_now().handoffs;
        while (stats_now().handoffs == handoffs)
            block_for(20 * GORO_MS);
    }
    finishing = true;
}

TEST_ONCE(preempted_threads_do_not_starve_one_that_is_back_from_a_call)
{
    set_procs(1);
    start(block_repeatedly, NULL);
    join_all();
}

static void do_nothing(void *arg UNUSED)
{
}

/* The first round pushes the old goroutine out to the global queue, and each later one overflows
 * the local queue before what has come back from there can run. */
static void flood_in_rounds(void *arg UNUSED)
{
    static atomic_bool old_one_ran;
    start(set_flag, &old_one_ran);
    for (int round = 0; !old_one_ran; round++) {
        CHECK_OP(round, <, 100);
        start_many(300, do_nothing);
        goro_yield();
    }
}

TEST_ONCE(a_flood_of_new_goroutines_starves_no_old_one)
{
    set_procs(1);
    set_debug("asyncpreemptoff=1");
    start(flood_in_rounds, NULL);
    join_all();
}

static void flood_and_yield(void *arg UNUSED)
{
    for (int round = 0; round < 20; round++) {
        start_many(1000, do_nothing);
        goro_yield();
        CHECK_OP(goro_count(), <, 1000);
    }
}

TEST_ONCE(a_yield_lets_a_flood_of_new_goroutines_drain)
{
    set_procs(1);
    start(flood_and_yield, NULL);
    join_all();
}

static void hog(void *arg)
{
    hogs++;
    spinner(arg);
}

static void await_a_child_while_disabled(void *arg UNUSED)
{
    goro_preempt_disable();
    start(set_flag, &finishing);
    spinner(NULL);
    goro_preempt_enable();
}

/* The other P never runs out of work, so it steals nothing. */
TEST_ONCE(nobody_waits_behind_disabled_preemption_while_another_proc_runs)
{
    set_procs(2);
    start(hog, NULL);
    AWAIT(hogs == 1);
    start(await_a_child_while_disabled, NULL);
    join_all();
}
