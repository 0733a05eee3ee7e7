/* Goroutines that stop only at safe points, and the freeze that overrides that. */
#include "support.h"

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
