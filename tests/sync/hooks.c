/* goro_time_left and goro_on_cancel. */
#include "support.h"

TEST(time_left_follows_the_nearest_deadline)
{
    goro_scope outer, inner;
    CHECK_EQ(goro_time_left(), GORO_FOREVER);
    goro_scope_begin(&outer, LONG_TIME);
    goro_scope_begin(&inner, 2 * LONG_TIME);
    CHECK(goro_time_left() > LONG_TIME / 2 && goro_time_left() <= LONG_TIME);
    goro_scope_cancel(&outer);
    CHECK_EQ(goro_time_left(), 0);
    CHECK_EQ(goro_scope_end(&inner), 0);
    goro_scope_begin_shielded(&inner, GORO_FOREVER);
    CHECK_EQ(goro_time_left(), GORO_FOREVER);
    CHECK(goro_scope_end(&inner) == 0 && goro_scope_end(&outer) == 0);

    goro_scope_begin(&outer, SHORT_TIME);
    outlast(goro_now() + SHORT_TIME);
    CHECK(goro_time_left() == 0 && goro_scope_end(&outer) == 0);
}

static void count_slowly(void *runs)
{
    CHECK(goro_id() != 0 && goro_time_left() == GORO_FOREVER);
    CHECK_EQ(goro_sleep(1), 0);
    ++*(int *)runs;
}

typedef enum Ending {
    CANCELLED_BEFORE,
    CANCELLED,
    OUTER_CANCELLED,
    EXPIRED,
    OUTER_EXPIRED,
    ENDINGS
} Ending;

TEST(a_hook_runs_once_however_its_scope_ends_and_needs_no_waiter)
{
    for (Ending ending = CANCELLED_BEFORE; ending < ENDINGS; ending++) {
        goro_scope outer, inner;
        goro_cancel_hook counter, flagger;
        int runs = 0;
        atomic_bool flag = false;
        goro_scope_begin(&outer, ending == OUTER_EXPIRED ? SHORT_TIME : LONG_TIME);
        goro_scope_begin(&inner, ending == EXPIRED ? SHORT_TIME : GORO_FOREVER);
        if (ending == CANCELLED_BEFORE)
            goro_scope_cancel(&inner);
        CHECK_EQ(goro_on_cancel(&counter, count_slowly, &runs), 0);
        CHECK_EQ(goro_on_cancel(&flagger, set_flag, &flag), 0);
        if (ending == CANCELLED || ending == OUTER_CANCELLED)
            goro_scope_cancel(ending == CANCELLED ? &inner : &outer);
        while (!flag)
            block_for(100 * GORO_US);
        goro_scope_cancel(&outer);
        CHECK(!goro_on_cancel_stop(&counter) && runs == 1);
        CHECK(!goro_on_cancel_stop(&flagger) && !goro_on_cancel_stop(&counter));
        CHECK(goro_scope_end(&inner) == 0 && goro_scope_end(&outer) == 0);
    }
}

TEST(a_hook_that_is_stopped_shielded_or_outside_every_scope_never_runs)
{
    goro_scope outer, shield;
    goro_cancel_hook hook = {0};
    int runs = 0;
    CHECK(goro_on_cancel_stop(&hook) && goro_on_cancel(&hook, NULL, NULL) == -EINVAL);
    CHECK_EQ(goro_on_cancel(NULL, count_slowly, &runs), -EINVAL);
    CHECK(goro_on_cancel(&hook, count_slowly, &runs) == 0 && goro_on_cancel_stop(&hook));
    goro_scope_begin(&outer, LONG_TIME);
    CHECK(goro_on_cancel(&hook, count_slowly, &runs) == 0 && goro_on_cancel_stop(&hook));
    goro_scope_begin_shielded(&shield, GORO_FOREVER);
    CHECK_EQ(goro_on_cancel(&hook, count_slowly, &runs), 0);
    goro_scope_cancel(&outer);
    CHECK(goro_sleep(SHORT_TIME) == 0 && goro_on_cancel_stop(&hook) && runs == 0);
    CHECK(goro_scope_end(&shield) == 0 && goro_scope_end(&outer) == 0);
}

static void race_with_deadline(void *count)
{
    uint64_t random = goro_id();
    for (int left = *(int *)count; left > 0; left--) {
        goro_scope scope;
        goro_cancel_hook hook;
        int runs = 0;
        goro_scope_begin(&scope, draw(&random, 20000));
        CHECK_EQ(goro_on_cancel(&hook, count_slowly, &runs), 0);
        bool expired = goro_sleep(left % 2 ? 0 : draw(&random, 20000)) != 0;
        bool stopped = goro_on_cancel_stop(&hook);
        CHECK(runs == !stopped && !(expired && stopped));
        goro_scope_end(&scope);
    }
}

TEST(a_stop_that_races_the_deadline_tells_the_truth)
{
    int count = rounds(200);
    start_peers(4, race_with_deadline, &count);
    join_peers();
}

static void stop_itself(void *hook)
{
    CHECK(!goro_on_cancel_stop(hook));
}

TEST(a_hook_does_not_wait_for_itself)
{
    goro_scope scope;
    goro_cancel_hook hook;
    goro_scope_begin(&scope, 0);
    CHECK(goro_on_cancel(&hook, stop_itself, &hook) == 0 && !goro_on_cancel_stop(&hook));
    CHECK_EQ(goro_scope_end(&scope), 0);
}

static void forget_to_stop(void)
{
    goro_scope scope;
    goro_cancel_hook hook;
    goro_scope_begin(&scope, GORO_FOREVER);
    goro_on_cancel(&hook, set_flag, NULL);
    goro_scope_end(&scope);
}

TEST_ONCE(ending_a_scope_with_a_hook_set_is_fatal)
{
    CHECK_FATAL(forget_to_stop, "goro_on_cancel_stop");
}
