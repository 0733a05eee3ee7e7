/* A timer with a channel is ready once it is due, and is on a heap only for those who wait. */
#include "support.h"

static goro_timer *overdue(goro_timer *timer, int64_t duration)
{
    int64_t due = goro_now() + duration;
    SPIN_UNTIL(goro_now() >= due);
    return timer;
}

TEST(a_due_timer_is_ready_to_every_look)
{
    for (int round = 0; round < 20; round++) {
        int64_t duration = round * GORO_US + 1;
        goro_timer *timer = (round % 2 ? goro_ticker_new : goro_timer_new)(duration);
        goro_chan *ch = goro_timer_chan(overdue(timer, duration));
        CHECK(goro_chan_len(ch) == 1 && goro_chan_try_recv(ch, NULL) == 0);
        goro_timer_reset(timer, duration);
        overdue(timer, duration);
        CHECK_EQ(goro_select(&GORO_RECV(ch, NULL), 1, 0), 0);
        goro_timer_reset(timer, duration);
        CHECK(goro_timer_stop(overdue(timer, duration)));
        CHECK(goro_chan_len(ch) == 0 && goro_chan_try_recv(ch, NULL) == -EAGAIN);
        goro_timer_free(timer);
    }
}

TEST(a_due_timer_has_its_chance_beside_a_case_that_is_always_ready)
{
    goro_chan *closed = int_chan(0);
    goro_chan_close(closed);
    goro_timer *timer = goro_timer_new(0);
    goro_case cases[] = {GORO_RECV(closed, NULL), GORO_RECV(goro_timer_chan(timer), NULL)};
    int wins = 0;
    for (int round = 0; round < 400; round++) {
        goro_timer_reset(timer, 0);
        wins += goro_select(cases, 2, GORO_FOREVER);
    }
    CHECK(wins > 100 && wins < 300);
    goro_timer_free(timer);
    goro_chan_unref(closed);
}

TEST(the_value_is_the_time_that_was_due)
{
    goro_timer *timer = goro_ticker_new(SHORT_TIME);
    int64_t made = goro_now(), first, second;
    goro_sleep(4 * SHORT_TIME);
    CHECK_EQ(goro_chan_recv(goro_timer_chan(timer), &first), 0);
    CHECK_EQ(goro_chan_recv(goro_timer_chan(timer), &second), 0);
    CHECK_OP(first, <=, made + SHORT_TIME);
    CHECK(second >= made + 3 * SHORT_TIME && (second - first) % SHORT_TIME == 0);
    goro_timer_free(timer);
}

static void receive_ticks(void *timer)
{
    for (int i = 0; i < 5; i++) {
        goro_case tick = GORO_RECV(goro_timer_chan(timer), NULL);
        CHECK_EQ(i % 2 ? goro_chan_recv(tick.chan, NULL) : goro_select(&tick, 1, LONG_TIME), 0);
    }
}

TEST(a_ticker_serves_all_who_wait_and_wakes_again_after_a_pause)
{
    goro_timer *timer = goro_ticker_new(50 * GORO_US);
    for (int round = 0; round < 2; round++) {
        start_peers(4, receive_ticks, timer);
        join_peers();
        goro_sleep(SHORT_TIME);
    }
    goro_timer_free(timer);
}

TEST(a_timers_channel_may_outlive_it)
{
    goro_timer *timer = goro_ticker_new(1);
    goro_chan *ch = goro_chan_ref(goro_timer_chan(timer));
    CHECK_EQ(goro_chan_recv(ch, NULL), 0);
    goro_timer_free(timer);
    CHECK_EQ(goro_select(&GORO_RECV(ch, NULL), 1, SHORT_TIME), -EAGAIN);
    goro_chan_unref(ch);
}

/* A deadlock is reported only once no timer is on any heap. */
static void abandon_tickers(void)
{
    static goro_timer *tickers[2];
    tickers[0] = goro_ticker_new(SHORT_TIME);
    tickers[1] = goro_ticker_new(SHORT_TIME);
    goro_chan_recv(goro_timer_chan(tickers[1]), NULL);
    goro_sleep(GORO_FOREVER);
}

TEST_ONCE(tickers_that_nobody_reads_are_on_no_heap)
{
    test_needs_deadlock_reports();
    CHECK_FATAL(abandon_tickers, "deadlock");
}

static goro_timer *inherited;

static void find_it_stopped(void)
{
    goro_case tick = GORO_RECV(goro_timer_chan(inherited), NULL);
    CHECK(goro_select(&tick, 1, SHORT_TIME) == -EAGAIN && goro_timer_reset(inherited, 1) == 0);
    CHECK_EQ(goro_select(&tick, 1, LONG_TIME), 0);
}

TEST_ONCE(a_timer_that_is_on_no_heap_is_stopped_by_a_fork_too)
{
    if (test_is_under_tsan())
        test_skip("ThreadSanitizer allows no threads in the child of a fork");
    inherited = goro_ticker_new(1);
    output_of(find_it_stopped);
    goro_timer_free(inherited);
}
