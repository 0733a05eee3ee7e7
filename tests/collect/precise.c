/* Safe points, pins, local storage of stopped goroutines, and markers. */
#include "support.h"

#include <signal.h>

#include <pthread.h>

enum {
    WORKERS = 6
};

/* Odd between two safe points. */
static atomic_long steps[WORKERS];

static void step_between_safe_points(void *counter)
{
    atomic_long *step = counter;
    CHECK(!goro_safepoints_only(true));
    const volatile uint32_t *pending = goro_safepoint();
    while (!finishing) {
        ++*step;
        for (volatile int i = 0; i < 2000; i++) {
        }
        ++*step;
        bool sleeps = step != steps && *step % 512 == 0; /* the first only polls */
        if (sleeps)
            goro_sleep(10 * GORO_US);
        if (sleeps || *pending)
            pending = goro_safepoint();
    }
    CHECK(goro_safepoints_only(false));
}

TEST(a_polling_goroutine_stops_only_at_safe_points)
{
    for (int i = 0; i < WORKERS; i++)
        start(step_between_safe_points, &steps[i]);
    start(spinner, NULL);
    for (int i = 0; i < WORKERS; i++)
        AWAIT(steps[i]);
    for (int round = 0; round < 50; round++) {
        goro_stop_world();
        for (int i = 0; i < WORKERS; i++)
            CHECK_EQ(steps[i] % 2, 0);
        goro_start_world();
    }
    finish_all();
}

static int outlast_a_slice(void *arg UNUSED)
{
    static atomic_bool other_ran;
    goro_safepoints_only(true);
    start(set_flag, &other_ran);
    uint64_t before = stats_now().preemptions;
    bool ran_before = other_ran;
    burn(40 * GORO_MS);
    CHECK_EQ(other_ran, ran_before);
    while (!other_ran)
        goro_safepoint();
    CHECK(ran_before || stats_now().preemptions > before || stats_now().handoffs > 0);
    join_all();
    return 0;
}

TEST_ONCE(a_polling_goroutine_is_preempted_only_at_safe_points)
{
    set_procs(1);
    IN_GOROUTINE(outlast_a_slice);
}

/* No lock guards these: ThreadSanitizer checks that a pin orders them. */
static long per_proc[GORO_PIN_IDS];
static atomic_long pinned_steps;

static void count_pinned(int worker)
{
    int id = goro_proc_pin();
    CHECK(id >= 0 && id < GORO_PIN_IDS);
    long seen = per_proc[id];
    if (worker == 1 && seen % 4096 == 0)
        block_for(GORO_MS); /* loses the P, but not the id */
    CHECK_EQ(goro_proc_pin(), id);
    goro_proc_unpin(id);
    per_proc[id] = seen + 1;
    goro_proc_unpin(id);
    pinned_steps++;
}

static void *count_pinned_on_thread(void *arg UNUSED)
{
    for (int i = 0; i < 20000; i++)
        count_pinned(0);
    return NULL;
}

TEST(nobody_shares_a_pinned_id)
{
    pthread_t threads[2];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, count_pinned_on_thread, NULL), 0);
    under_preemption(count_pinned);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    long total = 0;
    for (int id = 0; id < GORO_PIN_IDS; id++)
        total += per_proc[id];
    CHECK_EQ(total, pinned_steps);
    CHECK_EQ(per_proc[GORO_PIN_IDS - 1], 40000);
}

static int wake_up[2];
static atomic_bool is_pinned, has_unpinned;

static void block_while_pinned(void *arg UNUSED)
{
    int id = goro_proc_pin();
    is_pinned = true;
    char byte;
    CHECK_EQ(read(wake_up[0], &byte, 1), 1);
    has_unpinned = true;
    goro_proc_unpin(id);
}

static void pin_afterwards(void *started)
{
    set_flag(started);
    int id = goro_proc_pin();
    CHECK_EQ(id, 0);
    CHECK(has_unpinned);
    goro_proc_unpin(id);
}

TEST_ONCE(a_blocked_pin_holds_up_only_other_pins)
{
    static atomic_bool started, other_ran;
    set_procs(1);
    CHECK_EQ(pipe(wake_up), 0);
    start(block_while_pinned, NULL);
    AWAIT(is_pinned);
    start(pin_afterwards, &started);
    AWAIT(started);
    start(set_flag, &other_ran);
    AWAIT(other_ran);
    CHECK_EQ(write(wake_up[1], "x", 1), 1);
    join_all();
}

static void unpin_unpinned(void)
{
    goro_proc_unpin(0);
}

static void pin_and_return(void *arg UNUSED)
{
    (void)goro_proc_pin();
}

static void return_pinned(void)
{
    set_procs(1);
    start_many(2, pin_and_return);
    join_all();
}

TEST_ONCE(misused_pins_are_fatal)
{
    CHECK_FATAL(unpin_unpinned, "goro_proc_unpin of 0");
    CHECK_FATAL(return_pinned, "ended between goro_proc_pin and goro_proc_unpin");
}

static const goro_local key, other_key;
static goro_wg ready, proceed;

static void keep_own_id(void *arg UNUSED)
{
    CHECK_EQ(goro_local_set(&other_key, &ready), 0);
    CHECK_EQ(goro_local_set(&key, (void *)(uintptr_t)goro_id()), 0);
    goro_wg_done(&ready);
    goro_wg_wait(&proceed);
    CHECK_EQ((uintptr_t)goro_local_get(&key), 2 * goro_id());
}

static void double_value(uint64_t goroutine, void **value, void *visits)
{
    CHECK_EQ((uintptr_t)*value, goroutine);
    *value = (void *)(uintptr_t)(2 * goroutine);
    ++*(int *)visits;
}

TEST(one_key_of_every_goroutine_can_be_read_and_changed)
{
    int visits = 0;
    goro_wg_add(&ready, 100);
    goro_wg_add(&proceed, 1);
    start_many(100, keep_own_id);
    goro_wg_wait(&ready);
    CHECK_EQ(goro_visit_locals(&key, double_value, &visits), -EPERM);
    goro_stop_world();
    CHECK_EQ(goro_visit_locals(NULL, double_value, &visits), -EINVAL);
    CHECK_EQ(goro_visit_locals(&key, NULL, NULL), -EINVAL);
    CHECK_EQ(goro_visit_locals(&key, double_value, &visits), 0);
    goro_start_world();
    CHECK_EQ(visits, 100);
    goro_wg_done(&proceed);
    join_all();
}

typedef struct Meeting {
    atomic_int arrived;
    int calls[4];
} Meeting;

/* Returns only if all the markers are in it at once. */
static void meet(int index, int count, void *arg)
{
    Meeting *meeting = arg;
    meeting->calls[index]++;
    for (meeting->arrived++; meeting->arrived < count;)
        block_for(50 * GORO_US);
}

static int run_meetings(void *arg UNUSED)
{
    Meeting meeting = {0};
    for (int round = 1; round <= 10; round++) {
        meeting.arrived = 0;
        goro_stop_world();
        CHECK_EQ(goro_run_markers(meet, &meeting), 0);
        goro_start_world();
        for (int i = 0; i < 4; i++)
            CHECK_EQ(meeting.calls[i], round);
    }
    return 0;
}

TEST(markers_run_together_while_the_world_is_stopped)
{
    Meeting alone = {0};
    CHECK_EQ(goro_run_markers(meet, &alone), -EPERM);
    CHECK_EQ(goro_start_markers(-1), -EINVAL);
    CHECK_EQ(goro_start_markers(1025), -EINVAL);
    goro_stop_world();
    CHECK_EQ(goro_start_markers(2), -EPERM);
    CHECK_EQ(goro_run_markers(NULL, NULL), -EINVAL);
    CHECK_EQ(goro_run_markers(meet, &alone), 0);
    goro_start_world();
    CHECK_EQ(alone.arrived, 1);

    CHECK_EQ(goro_start_markers(4), 4);
    CHECK_EQ(goro_start_markers(2), 4);
    start(spinner, NULL);
    run_meetings(NULL);
    IN_GOROUTINE(run_meetings);
    finish_all();
}

static void deadlock_beside_markers(void)
{
    CHECK_EQ(goro_start_markers(3), 3);
    goro_wg_add(&proceed, 1);
    goro_wg_wait(&proceed);
}

TEST_ONCE(markers_do_not_hide_a_deadlock)
{
    test_needs_deadlock_reports();
    CHECK_FATAL(deadlock_beside_markers, "deadlock");
}

static _Thread_local int wrapped;

static void count_wrapping(void (*run)(void *), void *arg)
{
    wrapped++;
    run(arg);
    wrapped--;
}

static NOINLINE void check_wrapped(void *arg UNUSED)
{
    CHECK_EQ(wrapped, 1);
    block_for(GORO_MS); /* so that the others need more threads */
}

static int start_checkers(void *arg)
{
    check_wrapped(arg);
    start_many(8, check_wrapped);
    join_all();
    return 0;
}

TEST(every_goroutine_runs_inside_the_wrapper)
{
    CHECK_EQ(goro_wrap_threads(NULL, 0), -EINVAL);
    CHECK_EQ(goro_wrap_threads(count_wrapping, 2), -EINVAL);
    CHECK_EQ(goro_wrap_threads(count_wrapping, 0), 0);
    CHECK_EQ(goro_wrap_threads(count_wrapping, 0), -EBUSY);
    IN_GOROUTINE(start_checkers);
    CHECK_EQ(wrapped, 0);
}

static atomic_int signals_handled, wrappers_left;

static void count_signal(int number UNUSED)
{
    signals_handled++;
}

static void take_a_signal(void)
{
    sigset_t signals, old_mask;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_UNBLOCK, &signals, &old_mask);
    int before = signals_handled;
    CHECK_EQ(raise(SIGUSR1), 0);
    while (signals_handled == before) /* ThreadSanitizer delivers it late */
        block_for(GORO_MS);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
}

static void wrap_in_signals(void (*run)(void *), void *arg)
{
    take_a_signal();
    run(arg);
    take_a_signal();
    wrappers_left++;
}

static void end_thread(void *arg UNUSED)
{
    goro_lock_thread();
}

/* A collector suspends a thread that it has registered, while that waits for its lock. */
TEST_ONCE(a_wrapper_gets_its_signals)
{
    CHECK(signal(SIGUSR1, count_signal) != SIG_ERR);
    CHECK_EQ(goro_wrap_threads(wrap_in_signals, 0), 0);
    start(end_thread, NULL);
    join_all();
    AWAIT(wrappers_left);
}

TEST_ONCE(a_wrapper_is_refused_once_a_goroutine_has_run)
{
    static atomic_bool ran;
    start(set_flag, &ran);
    join_all();
    CHECK_EQ(goro_wrap_threads(count_wrapping, 0), -EBUSY);
}

static void spin_undisturbed(void *counter)
{
    goro_safepoints_only(true);
    goro_preempt_disable();
    while (!finishing)
        ++*(atomic_long *)counter;
    goro_preempt_enable();
}

TEST_ONCE(a_freeze_stops_those_who_defer_a_stop)
{
    start(spin_undisturbed, &steps[0]);
    AWAIT(steps[0]);
    goro_freeze_world();
    long frozen_at = steps[0];
    block_for(5 * GORO_MS);
    CHECK_EQ(steps[0], frozen_at);
    goro_thaw_world();
    AWAIT(steps[0] > frozen_at);
    finish_all();
}
