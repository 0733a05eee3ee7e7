/* goro_poll. */
#include "support.h"

static struct pollfd polled[2 * LINK_COUNT + 1];

static long poll_forever(UNUSED Task *task)
{
    return goro_poll(polled, COUNT_OF(polled), -1);
}

/* Each link twice, and an entry that is ignored. */
static void open_links(Pair pairs[LINK_COUNT])
{
    for (Link link = 0; link < LINK_COUNT; link++) {
        pairs[link] = open_link(link);
        polled[link] = polled[LINK_COUNT + link] = (struct pollfd){pairs[link].far, POLLIN, -1};
    }
    polled[COUNT_OF(polled) - 1] = (struct pollfd){-1, POLLIN, -1};
}

static void expect_only(int fd, int events)
{
    for (size_t i = 0; i < COUNT_OF(polled); i++)
        CHECK_EQ(polled[i].revents, polled[i].fd == fd ? events : 0);
}

static void wake_by_each_link(void)
{
    Pair pairs[LINK_COUNT];
    open_links(pairs);
    for (Link link = 0; link < LINK_COUNT; link++) {
        Task task = {.call = poll_forever};
        task_start(&task);
        let_others_run();
        send_text(pairs[link].near, "x");
        CHECK_EQ(task_join(&task), 2);
        expect_only(pairs[link].far, POLLIN);
        CHECK_EQ(goro_poll(polled, COUNT_OF(polled), 0), 2);
        expect_text(pairs[link].far, "x");
    }
    CHECK_EQ(goro_poll(polled, COUNT_OF(polled), GORO_MS), 0);
    expect_only(-2, 0);
    for (Link link = 0; link < LINK_COUNT; link++)
        close_pair(pairs[link]);
}

TEST(it_reports_all_that_is_ready)
{
    both_ways(wake_by_each_link);
}

TEST(a_close_gives_pollnval)
{
    Pair pairs[LINK_COUNT];
    open_links(pairs);
    Task task = {.call = poll_forever};
    task_start(&task);
    await_watched(pairs[LINK_TCP].far);
    goro_close(pairs[LINK_TCP].far);
    CHECK_EQ(task_join(&task), 2);
    expect_only(pairs[LINK_TCP].far, POLLNVAL);
}

TEST_ONCE(it_agrees_with_poll_on_odd_entries)
{
    Pair pair = open_link(LINK_BLOCKING_PIPE);
    struct pollfd never[] = {{new_file(), 0, 0}, {pair.far, (short)0xc000, 0}};
    int64_t start = goro_now();
    CHECK_EQ(goro_poll(never, 2, 2 * GORO_MS), 0);
    CHECK_EQ(goro_poll(NULL, 0, 2 * GORO_MS), 0);
    CHECK_OP(goro_now() - start, >=, 4 * GORO_MS);

    close(pair.near);
    struct pollfd ready[] = {{never[0].fd, POLLIN, 0}, {pair.far, 0, 0}, {pair.near, POLLIN, 0}};
    CHECK_EQ(goro_poll(ready, 3, GORO_FOREVER), 3);
    CHECK_EQ(ready[0].revents, POLLIN);
    CHECK_EQ(ready[1].revents, POLLHUP);
    CHECK_EQ(ready[2].revents, POLLNVAL);
    CHECK_EQ(goro_poll(ready, SIZE_MAX, 0), -EINVAL);
}

TEST_ONCE(a_scope_ends_it)
{
    Pair pair = open_link(LINK_UNIX);
    struct pollfd entry = {pair.far, POLLIN, 0};
    goro_scope scope;
    goro_scope_begin(&scope, 2 * GORO_MS);
    CHECK_EQ(goro_poll(&entry, 1, GORO_FOREVER), -ETIMEDOUT);
    entry.events = POLLOUT;
    CHECK_EQ(goro_poll(&entry, 1, GORO_SEC), -ETIMEDOUT);
    CHECK_EQ(goro_poll(&entry, 1, 0), 1);
    CHECK_EQ(goro_scope_end(&scope), -ETIMEDOUT);
}
