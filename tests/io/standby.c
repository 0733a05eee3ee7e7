/* goro_go_when_ready. */
#include "support.h"

typedef struct Call {
    goro_wg done;
    int result;
    int cancelled;
} Call;

static void record(int result, void *argument)
{
    Call *call = argument;
    CHECK(goro_id() != 0);
    call->result = result;
    call->cancelled = goro_cancelled();
    goro_wg_done(&call->done); /* a second run would be fatal */
}

static void stand_by(Call *call, int fd, int64_t timeout)
{
    *call = (Call){0};
    goro_wg_add(&call->done, 1);
    CHECK_EQ(goro_go_when_ready(fd, POLLIN, timeout, record, call), 0);
}

static int outcome(Call *call)
{
    goro_wg_wait(&call->done);
    CHECK_EQ(call->cancelled, 0);
    return call->result;
}

static void end_in_every_way(void)
{
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    Pair pairs[] = {connect_pair("tcp"), {ends[0], ends[1]}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        Pair pair = pairs[i];
        Call call;
        stand_by(&call, pair.near, 0);
        CHECK_EQ(outcome(&call), -EAGAIN);
        int64_t start = goro_now();
        stand_by(&call, pair.near, 10 * GORO_MS);
        CHECK_EQ(outcome(&call), -EAGAIN);
        CHECK_OP(goro_now() - start, >=, 10 * GORO_MS);

        stand_by(&call, pair.near, 100 * GORO_SEC);
        send_text(pair.far, "x");
        CHECK_EQ(outcome(&call), POLLIN);
        stand_by(&call, pair.near, 0); /* the byte is still there */
        CHECK_EQ(outcome(&call), POLLIN);
        expect_text(pair.near, "x");

        stand_by(&call, pair.near, GORO_FOREVER);
        CHECK_EQ(goro_release(pair.near), 0);
        CHECK_EQ(outcome(&call), -EBADF);
        stand_by(&call, pair.near, GORO_FOREVER);
        close_pair(pair);
        CHECK_EQ(outcome(&call), -EBADF);
    }
}

TEST(it_starts_on_data_a_timeout_a_release_or_a_close)
{
    both_ways(end_in_every_way);
}

TEST(it_outlives_a_cancelled_scope)
{
    Pair pair = connect_pair("unix");
    Call call;
    goro_scope scope;
    goro_scope_begin(&scope, GORO_FOREVER);
    goro_scope_cancel(&scope);
    stand_by(&call, pair.near, GORO_FOREVER);
    CHECK_EQ(goro_scope_end(&scope), 0);
    send_text(pair.far, "x");
    CHECK_EQ(outcome(&call), POLLIN);
}

static void never(UNUSED int result, UNUSED void *unused)
{
    CHECK(false);
}

TEST_ONCE(after_an_error_it_never_starts)
{
    Pair pair = connect_pair("unix");
    CHECK_EQ(goro_go_when_ready(pair.near, POLLOUT, 0, NULL, NULL), -EINVAL);
    CHECK_EQ(goro_go_when_ready(pair.near, 1 << 20, 0, never, NULL), -EINVAL);
    close_pair(pair);
    CHECK_EQ(goro_go_when_ready(pair.near, POLLIN, 0, never, NULL), -EBADF);
    CHECK_EQ(goro_go_when_ready(-1, POLLIN, 0, never, NULL), -EBADF);
    let_others_run();
}

TEST(it_waits_on_when_woken_for_nothing)
{
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    Call call;
    stand_by(&call, ends[0], GORO_FOREVER);
    CHECK_EQ(goro_adopt(ends[0]), 0); /* which wakes every waiter */
    AWAIT(goro_count() == 0);
    send_text(ends[1], "x");
    CHECK_EQ(outcome(&call), POLLIN);
}

static int race(UNUSED void *unused)
{
    Pair pair = connect_pair("unix");
    for (long round = test_scaled(2000); round > 0; round--) {
        Call call;
        stand_by(&call, pair.near, round % 40 * GORO_US / 2);
        if (round % 3)
            goro_yield();
        send_text(pair.far, "x");
        int result = outcome(&call);
        CHECK(result == POLLIN || result == -EAGAIN);
        expect_text(pair.near, "x");
    }
    return 0;
}

TEST(data_and_the_timeout_race_and_it_starts_once)
{
    IN_GOROUTINE(race);
}

static goro_wg idlers;

static void note_closed(int result, UNUSED void *unused)
{
    CHECK_EQ(result, -EBADF);
    goro_wg_done(&idlers);
}

TEST_ONCE(each_takes_under_512_bytes)
{
    if (test_is_slow())
        test_skip("the tool has memory of its own");
    enum {
        COUNT = 100000,
        OWN_RECORD = 64 /* what a descriptor each would add */
    };
    Pair pair = connect_pair("unix");
    let_others_run();
    goro_wg_add(&idlers, COUNT);
    long before = read_number("/proc/self/status", "RssAnon:");
    for (int i = 0; i < COUNT; i++)
        CHECK_EQ(goro_go_when_ready(pair.near, POLLIN, 100 * GORO_SEC, note_closed, NULL), 0);
    long each = (read_number("/proc/self/status", "RssAnon:") - before) * 1024 / COUNT;
    printf("%ld bytes each\n", each + OWN_RECORD);
    CHECK_OP(each + OWN_RECORD, <=, 512);
    CHECK_EQ(goro_count(), 0);
    close_pair(pair);
    goro_wg_wait(&idlers);
}
