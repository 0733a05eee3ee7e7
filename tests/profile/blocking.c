#include "support.h"

static goro_mutex mutex;

PLANTED void planted_lock(void *unused)
{
    (void)unused;
    CHECK_EQ(goro_label_set("table", "orders"), 0);
    goro_mutex_lock(&mutex);
    goro_mutex_unlock(&mutex);
    KEEP_FRAME();
}

PLANTED void planted_receive(void *channel)
{
    CHECK_EQ(goro_chan_recv(channel, NULL), -EPIPE);
}

PLANTED void planted_early(void *channel)
{
    planted_receive(channel);
    KEEP_FRAME();
}

PLANTED void planted_sleep(int64_t duration)
{
    CHECK_EQ(goro_sleep(duration), 0);
}

TEST(finds_who_waited_and_how_long)
{
    int profile = new_file();
    goro_wg all = {0};
    goro_chan *channel = goro_chan_new(0, 0);
    CHECK_EQ(goro_wg_go(&all, planted_early, channel), 0);
    await_state("chan receive", 1);

    int64_t start = goro_now();
    CHECK_EQ(goro_blocking_profile_start(profile, 0), 0);
    goro_mutex_lock(&mutex);
    CHECK_EQ(goro_wg_go(&all, planted_lock, NULL), 0);
    for (int i = 0; i < 5; i++)
        CHECK_EQ(goro_wg_go(&all, planted_receive, channel), 0);
    await_state("chan receive", 6);
    await_state("mutex", 1);
    planted_sleep(20 * GORO_MS);
    goro_mutex_unlock(&mutex);
    CHECK_EQ(goro_chan_close(channel), 0);
    goro_wg_wait(&all);
    int64_t elapsed = goro_now() - start;
    CHECK_EQ(goro_blocking_profile_stop(), 0);
    goro_chan_unref(channel);

    int64_t locked = pprof_nanoseconds(profile, "-focus=planted_lock -tagfocus=table=orders");
    CHECK_OP(locked, >=, 20 * GORO_MS);
    CHECK_OP(locked, <=, elapsed);
    CHECK_EQ(pprof_count(profile, "-focus=planted_receive -tagfocus='goro.state=chan receive'"), 5);
    CHECK_EQ(pprof_count(profile, "-focus='planted_sleep|planted_early|wait_park|transfer'"), 0);
}

static void drain(void *channel)
{
    while (goro_chan_recv(channel, NULL) == 0) {
    }
}

static int exchange(void *count)
{
    goro_wg done = {0};
    goro_chan *channel = goro_chan_new(0, 0);
    CHECK_EQ(goro_wg_go(&done, drain, channel), 0);
    for (long i = 0; i < *(long *)count; i++)
        CHECK_EQ(goro_chan_send(channel, NULL), 0);
    CHECK_EQ(goro_chan_close(channel), 0);
    goro_wg_wait(&done);
    goro_chan_unref(channel);
    return 0;
}

/* Each exchange on an unbuffered channel makes one side wait. */
TEST_ONCE(a_sample_stands_for_all_short_waits)
{
    goro_maxprocs(1);
    int profile = new_file();
    long count = test_scaled(200000);
    CHECK_EQ(goro_blocking_profile_start(profile, 10 * GORO_US), 0);
    CHECK_EQ(goro_main(exchange, &count), 0);
    CHECK_EQ(goro_blocking_profile_stop(), 0);
    int64_t estimate = pprof_count(profile, "");
    CHECK_OP(estimate, >, count / 2);
    CHECK_OP(estimate, <, count * 2);
}

/* The first at each place is unwound in full, and the rest by the rules that it left. */
TEST_ONCE(repeated_waits_keep_their_whole_stacks)
{
    goro_maxprocs(1);
    int profile = new_file();
    long count = 1000;
    CHECK_EQ(goro_blocking_profile_start(profile, 0), 0);
    CHECK_EQ(goro_main(exchange, &count), 0);
    CHECK_EQ(goro_blocking_profile_stop(), 0);
    int64_t all = pprof_count(profile, "");
    CHECK_OP(all, >=, count);
    CHECK_EQ(pprof_count(profile, "-focus='^(drain|exchange)$'"), all);
    CHECK_EQ(pprof_count(profile, "-focus=goroutine_entry"), all);
}

TEST_ONCE(a_long_period_records_next_to_nothing)
{
    int profile = new_file();
    long count = 1000;
    CHECK_EQ(goro_blocking_profile_start(profile, GORO_FOREVER), 0);
    CHECK_EQ(goro_main(exchange, &count), 0);
    CHECK_EQ(goro_blocking_profile_stop(), 0);
    CHECK_EQ(pprof_count(profile, ""), 0);
}
