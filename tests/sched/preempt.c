/* Preemption: its two endings, its two deliveries, and turning it off. */
#include "support.h"

static int outlast_spinners(void *arg UNUSED)
{
    static atomic_long rounds[16];
    int spinners = goro_maxprocs(0) + 2;
    for (int i = 0; i < spinners; i++)
        start(spinner, &rounds[i]);
    for (int i = 0; i < spinners; i++)
        AWAIT(rounds[i] > 0);
    AWAIT(stats_now().preemptions > 0);
    /* Those that were preempted go on. */
    for (int i = 0; i < spinners; i++) {
        long seen = rounds[i];
        AWAIT(rounds[i] > seen);
    }
    finish_all();
    return 0;
}

TEST(spinners_stall_nothing)
{
    IN_GOROUTINE(outlast_spinners);
}

TEST(spinners_stall_nothing_with_migration)
{
    set_debug("migrate=1");
    IN_GOROUTINE(outlast_spinners);
}

TEST(spinners_stall_nothing_with_tgkill)
{
    set_debug("preemptsignal=tgkill");
    IN_GOROUTINE(outlast_spinners);
}

TEST(spinners_stall_nothing_as_in_go)
{
    set_debug("migrate=1,preemptsignal=tgkill");
    IN_GOROUTINE(outlast_spinners);
}

static void spin_until_moved(void *arg UNUSED)
{
    int home = thread_id();
    while (!finishing) {
        for (volatile int i = 0; i < 100000; i++) {
        }
        if (thread_id() != home)
            finishing = true;
    }
}

TEST_ONCE(the_flag_lets_a_goroutine_migrate)
{
    test_needs_migration();
    set_procs(2);
    for (int i = 0; i < 5; i++)
        start_with(spin_until_moved, NULL, GORO_MIGRATE);
    join_all();
}

TEST_ONCE(the_setting_lets_every_goroutine_migrate)
{
    test_needs_migration();
    set_procs(2);
    set_debug("migrate=1");
    start_many(5, spin_until_moved);
    join_all();
}

/* A goroutine that left its thread inside malloc would corrupt the thread's cache. */
TEST_ONCE(migration_spares_libc)
{
    set_procs(2);
    set_debug("migrate=1");
    under_preemption(churn_heap);
}

static atomic_long ticks;

/* Uses several slices' worth of the only P, and checks that the ticker got none of it. An emulator
 * may block this thread by itself, and the P is then rightly handed off. */
static void hog_undisturbed(void)
{
    uint64_t handoffs = stats_now().handoffs;
    long before = ticks;
    burn(40 * GORO_MS);
    CHECK(ticks == before || (test_is_slow() && stats_now().handoffs > handoffs));
}

static int disable_twice(void *arg UNUSED)
{
    start(ticker, &ticks);
    start(yielder, &ticks);
    AWAIT(ticks > 0);
    goro_preempt_disable();
    goro_preempt_disable();
    hog_undisturbed();
    goro_preempt_enable();
    hog_undisturbed();
    long before = ticks;
    goro_preempt_enable();
    SPIN_UNTIL(ticks > before);
    finish_all();
    return 0;
}

TEST_ONCE(disabling_defers_it_and_nests)
{
    set_procs(1);
    IN_GOROUTINE(disable_twice);
}

TEST_ONCE(disabling_defers_it_as_in_go)
{
    set_procs(1);
    set_debug("migrate=1,preemptsignal=tgkill");
    IN_GOROUTINE(disable_twice);
}

static int live_disabled(void *arg UNUSED)
{
    atomic_bool ran = false;
    start(set_flag, &ran);
    while (!ran) {
        goro_preempt_disable();
        burn(GORO_MS);
        goro_preempt_enable();
    }
    join_all();
    return 0;
}

TEST_ONCE(a_deferred_preemption_happens_on_enabling)
{
    set_procs(1);
    IN_GOROUTINE(live_disabled);
}

static atomic_int inside;

static void meet_while_disabled(void *arg UNUSED)
{
    goro_preempt_disable();
    inside++;
    SPIN_UNTIL(inside == 3);
    goro_preempt_enable();
}

TEST_ONCE(disabling_excludes_nobody)
{
    set_procs(2);
    start_many(2, meet_while_disabled);
    meet_while_disabled(NULL);
    join_all();
}

static atomic_int hogs;

static void hog(void *arg)
{
    hogs++;
    spinner(arg);
    hogs--;
}

/* It wakes on a P that it has borrowed from one of the hogs, and that one must go on elsewhere. */
static void outlast_the_hogs_while_disabled(void *arg UNUSED)
{
    start_many(2, hog);
    AWAIT(hogs == 2);
    goro_sleep(20 * GORO_MS);
    goro_preempt_disable();
    burn(20 * GORO_MS);
    finishing = true;
    SPIN_UNTIL(hogs == 0);
    goro_preempt_enable();
}

TEST_ONCE(disabling_on_a_borrowed_proc_keeps_nobody_from_an_idle_one)
{
    set_procs(2);
    start(outlast_the_hogs_while_disabled, NULL);
    join_all();
}

static int enable_too_often(void *arg UNUSED)
{
    goro_preempt_disable();
    goro_preempt_enable();
    goro_preempt_enable();
    return 0;
}

static void enable_too_often_in_goroutine(void)
{
    IN_GOROUTINE(enable_too_often);
}

TEST_ONCE(enabling_what_is_not_disabled_is_fatal)
{
    CHECK_FATAL(enable_too_often_in_goroutine, "goro_preempt_enable");
    CHECK_FATAL(goro_preempt_enable, "goro_preempt_enable");
}

static int hog_then_cooperate(void *arg UNUSED)
{
    start(ticker, &ticks);
    AWAIT(ticks > 0);
    hog_undisturbed();
    /* None of these calls waits, but each is a chance to honour the request. */
    goro_chan *empty = goro_chan_new(0, 1);
    for (long before = ticks; ticks == before;) {
        CHECK_EQ(goro_chan_try_send(empty, NULL), 0);
        CHECK_EQ(goro_chan_try_recv(empty, NULL), 0);
    }
    goro_chan_unref(empty);
    finish_all();
    return 0;
}

TEST_ONCE(without_signals_only_goro_calls_preempt)
{
    set_procs(1);
    set_debug("asyncpreemptoff=1");
    IN_GOROUTINE(hog_then_cooperate);
}
