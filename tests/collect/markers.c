/* goro_start_markers and goro_run_markers. */
#include "support.h"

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
    static goro_wg proceed;
    CHECK_EQ(goro_start_markers(3), 3);
    goro_wg_add(&proceed, 1);
    goro_wg_wait(&proceed);
}

TEST_ONCE(markers_do_not_hide_a_deadlock)
{
    test_needs_deadlock_reports();
    CHECK_FATAL(deadlock_beside_markers, "deadlock");
}
