/* The seed decides the order of things, and the API's promises hold whatever it decides. */
#include "support.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static goro_wg group;
static goro_mutex mutex;
static goro_chan *chans[3];

static long seeds(long count)
{
    return test_is_slow() ? 4 : count;
}

static long setting(const char *name)
{
    const char *text = getenv(name);
    CHECK(text);
    return atol(text);
}

static void go(void (*fn)(void *), int copies)
{
    for (int i = 0; i < copies; i++)
        CHECK_EQ(goro_wg_go(&group, fn, NULL), 0);
}

static void note(const char *what, long value)
{
    goro_mutex_lock(&mutex);
    printf("%d %s %ld\n", (int)goro_id(), what, value);
    goro_mutex_unlock(&mutex);
}

static int produce(void *chan)
{
    if (goro_id() % 3 == 0)
        goro_lock_thread();
    for (long i = 0; goro_chan_send(chan, &i) == 0; i++) {
        note("sent at", goro_now());
        goro_yield();
        (void)goro_sleep(i % 2 * GORO_MS);
    }
    return 0;
}

static int consume(void *unused)
{
    (void)unused;
    long value = 0;
    goro_case cases[] = {GORO_RECV(chans[0], &value), GORO_RECV(chans[1], &value),
                         GORO_RECV(chans[2], &value)};
    for (int index; (index = goro_select(cases, 3, GORO_FOREVER)) >= 0;)
        note("chose", index);
    return 0;
}

static int mixture(void *unused)
{
    (void)unused;
    goro_scope scope = {0};
    goro_scope_begin(&scope, 5 * GORO_MS);
    for (size_t i = 0; i < 3; i++) {
        chans[i] = goro_chan_new(sizeof(long), i);
        CHECK_EQ(goro_scope_go(&scope, produce, chans[i]), 0);
    }
    CHECK_EQ(goro_scope_go(&scope, consume, NULL), 0);
    consume(NULL);
    CHECK_EQ(goro_scope_end(&scope), -ETIMEDOUT);
    note("procs", goro_maxprocs(0));
    fflush(stdout);
    return 0;
}

static void mixture_on_plain_thread(void)
{
    goro_region region; /* the first goro call, and one that does more under a trace */
    goro_region_begin(&region, "mixture");
    mixture(NULL);
    goro_region_end(&region);
}

static void mixture_in_goroutine(void)
{
    IN_GOROUTINE(mixture);
}

TEST_ONCE(a_seed_repeats_its_run)
{
    CHECK_OP(check_repeats(seeds(12), mixture_on_plain_thread), >=, seeds(12) - 2);
    CHECK_OP(check_repeats(seeds(12), mixture_in_goroutine), >=, seeds(12) - 2);
}

TEST_ONCE(a_seed_repeats_its_run_under_load)
{
    check_repeats_under_load(1, mixture_on_plain_thread);
    check_repeats_under_load(2, mixture_in_goroutine);
}

static void select_among_ready(void)
{
    goro_case cases[2];
    for (int i = 0; i < 2; i++) {
        chans[i] = goro_chan_new(0, 0);
        goro_chan_close(chans[i]);
        cases[i] = (goro_case)GORO_RECV(chans[i], NULL);
    }
    for (int i = 0; i < 64; i++)
        printf("%d", goro_select(cases, 2, 0));
    fflush(stdout);
}

TEST_ONCE(the_seed_decides_select)
{
    CHECK_EQ(check_repeats(4, select_among_ready), 3);
}

static atomic_int running;

static void check_alone(void *unused)
{
    (void)unused;
    for (int round = 0; round < 20; round++) {
        CHECK_EQ(running++, 0);
        for (volatile int i = 0; i < 2000; i++) {
        }
        running--;
        (void)goro_id();
    }
}

static void crowd(void)
{
    CHECK_EQ(goro_maxprocs(8), 4);
    CHECK_EQ(goro_maxprocs(0), 8);
    go(check_alone, 4);
    check_alone(NULL);
    goro_wg_wait(&group);
}

TEST_ONCE(one_runs_at_a_time)
{
    check_quiet(seeds(10), crowd);
}

static atomic_long progress;
static atomic_long overtaken;

static void stay_on_thread(void *unused)
{
    (void)unused;
    long thread = syscall(SYS_gettid);
    for (int i = 0; i < 10; i++) {
        long before = ++progress;
        (void)goro_chan_try_send(chans[0], NULL);
        if (goro_mutex_trylock(&mutex))
            goro_mutex_unlock(&mutex);
        overtaken += progress != before;
        CHECK_EQ(syscall(SYS_gettid), thread);
    }
    goro_lock_thread();
    for (int i = 0; i < 5; i++) {
        goro_yield();
        (void)goro_sleep(GORO_SEC);
        CHECK_EQ(syscall(SYS_gettid), thread);
    }
    goro_unlock_thread();
}

static void threads_kept(void)
{
    chans[0] = goro_chan_new(0, 1);
    go(stay_on_thread, 5);
    goro_wg_wait(&group);
    bool uniform = setting("GORO_SEED") % 2;
    CHECK(!uniform || overtaken > 0);
}

TEST_ONCE(a_switch_keeps_the_thread)
{
    check_quiet(seeds(10), threads_kept);
}

static void exclude_others(void *unused)
{
    (void)unused;
    for (int i = 0; i < 6; i++) {
        (i % 2 ? goro_stop_world : goro_preempt_disable)();
        long before = ++progress;
        for (int call = 0; call < 10; call++)
            (void)goro_id();
        CHECK_EQ(progress, before);
        (i % 2 ? goro_start_world : goro_preempt_enable)();
    }
}

static void exclusion(void)
{
    go(exclude_others, 3);
    exclude_others(NULL);
    goro_wg_wait(&group);
}

TEST_ONCE(no_switch_with_preemption_off_or_the_world_stopped)
{
    check_quiet(seeds(10), exclusion);
}

static uint64_t order_hash;

static void count_under_lock(void *unused)
{
    (void)unused;
    goro_mutex_lock(&mutex);
    progress++;
    order_hash = order_hash * 31 + goro_id();
    goro_mutex_unlock(&mutex);
}

static void multitude(void)
{
    int count = test_is_slow() ? 300 : 5000;
    goro_preempt_disable();
    go(count_under_lock, count);
    goro_preempt_enable();
    goro_wg_wait(&group);
    CHECK_EQ(progress, count);
    goro_stats stats;
    CHECK_EQ(goro_read_stats(&stats, sizeof stats), 0);
    CHECK_OP(stats.threads, <, 200);
}

TEST_ONCE(many_goroutines_need_few_threads)
{
    check_quiet(2, multitude);
}

/* Without a seed, so many spawns in a row end their creator's time slice. */
static int flood(void *unused)
{
    (void)unused;
    go(count_under_lock, test_is_slow() ? 300 : 4500);
    goro_wg_wait(&group);
    printf("%" PRIu64 "\n", order_hash);
    return 0;
}

static void flood_in_goroutine(void)
{
    IN_GOROUTINE(flood);
}

TEST_ONCE(a_flood_of_spawns_repeats)
{
    CHECK_EQ(check_repeats(2, flood_in_goroutine), 1);
}

/* Without a seed, a declared call that lasts gives its P away. Here it lasts in some runs only. */
static void make_marked_calls(void *unused)
{
    (void)unused;
    bool lasts = setting("GORO_MAXPROCS") > 1;
    for (int i = 0; i < 4; i++) {
        goro_block_begin();
        if (lasts)
            usleep(1000);
        goro_block_end();
        note("returned at", goro_now());
    }
}

static void marked_calls(void)
{
    go(make_marked_calls, 3);
    goro_wg_wait(&group);
}

TEST_ONCE(how_long_a_brief_marked_call_takes_changes_nothing)
{
    CHECK_OP(check_repeats(4, marked_calls), >=, 2);
}

static void poll_for_the_rest(void *unused)
{
    (void)unused;
    progress++;
    while (progress < 4)
        (void)goro_chan_len(NULL);
}

static void pollers(void)
{
    go(poll_for_the_rest, 4);
    goro_wg_wait(&group);
}

TEST_ONCE(polling_starves_nobody)
{
    check_quiet(seeds(10), pollers);
}

static int receive_for_ever(void *unused)
{
    (void)unused;
    chans[0] = goro_chan_new(0, 0);
    (void)goro_sleep(HOUR);
    return goro_chan_recv(chans[0], NULL);
}

static void deadlock(void)
{
    goro_main(receive_for_ever, NULL);
}

TEST_ONCE(deadlock_is_reported)
{
    test_needs_deadlock_reports();
    setenv("GORO_SEED", "1", 1);
    CHECK_FATAL(deadlock, "deadlock");
}

static void start_only(void)
{
    (void)goro_id();
}

TEST_ONCE(a_bad_seed_is_ignored_with_a_warning)
{
    static const char *const bad[] = {"-1", "12x", "18446744073709551616"};
    for (size_t i = 0; i < 3; i++) {
        setenv("GORO_SEED", bad[i], 1);
        TestChild child = test_child(start_only, 20000);
        CHECK_EQ(child.status, 0);
        CHECK_CONTAINS(child.output, "goro: GORO_SEED: ignoring");
    }
    setenv("GORO_SEED", "18446744073709551615", 1);
    CHECK_EQ(strlen(test_child(start_only, 20000).output), 0);
}
