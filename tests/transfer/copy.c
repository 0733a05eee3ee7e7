/* goro_sendfile and goro_copy. */
#include "support.h"

#include <signal.h>

static int file;

static long send_whole_file(Task *task)
{
    return goro_sendfile(task->fd, file, 0, SIZE_MAX);
}

static void send_over_each_link(void)
{
    for (Link link = 0; link < LINK_COUNT; link++) {
        Pair pair = open_link(link);
        Task senders[2] = {{.call = send_whole_file, .fd = pair.near},
                           {.call = send_whole_file, .fd = pair.near}};
        task_start(&senders[0]);
        task_start(&senders[1]);
        expect_pattern(pair.far, 0, FLOOD_SIZE);
        expect_pattern(pair.far, 0, FLOOD_SIZE);
        CHECK_EQ(task_join(&senders[0]), FLOOD_SIZE);
        CHECK_EQ(task_join(&senders[1]), FLOOD_SIZE);
        close_pair(pair);
    }
}

TEST(files_are_sent_whole_and_do_not_interleave)
{
    file = new_pattern_file();
    both_ways(send_over_each_link);
    CHECK_EQ(lseek(file, 0, SEEK_CUR), 0);
}

TEST_ONCE(a_range_ends_with_the_file)
{
    file = new_pattern_file();
    Pair pair = connect_pair("tcp");
    CHECK_EQ(goro_sendfile(pair.near, file, 1000, 50), 50);
    expect_pattern(pair.far, 1000, 50);
    CHECK_EQ(goro_sendfile(pair.near, file, FLOOD_SIZE - 10, 50), 10);
    expect_pattern(pair.far, FLOOD_SIZE - 10, 10);
    CHECK_EQ(goro_sendfile(pair.near, file, FLOOD_SIZE + 10, 50), 0);
    CHECK_EQ(goro_sendfile(pair.near, file, 0, 0), 0);
    CHECK_EQ(goro_sendfile(pair.near, file, -1, 1), -EINVAL);
    CHECK_EQ(goro_sendfile(pair.near, -1, 0, 1), -EBADF);
    CHECK_EQ(goro_sendfile(-1, file, 0, 1), -EBADF);
    CHECK_EQ(goro_sendfile(pair.near, open_link(LINK_BLOCKING_PIPE).far, 0, 1), -ESPIPE);
}

/* The kernel will neither sendfile nor splice to such a file. */
TEST_ONCE(a_file_that_appends_is_written_by_hand)
{
    file = new_pattern_file();
    int log = new_file();
    CHECK_EQ(fcntl(log, F_SETFL, O_APPEND), 0);
    CHECK_EQ(goro_sendfile(log, file, 7, SIZE_MAX), FLOOD_SIZE - 7);
    size_t copied;
    CHECK_EQ(goro_copy(log, file, SIZE_MAX, &copied), 0);
    CHECK_EQ(copied, FLOOD_SIZE);
    CHECK_EQ(lseek(log, 0, SEEK_SET), 0);
    expect_pattern(log, 7, FLOOD_SIZE - 7);
    expect_pattern(log, 0, FLOOD_SIZE);

    Pair pair = connect_pair("unix");
    CHECK_EQ(fcntl(pair.near, F_SETFL, O_APPEND | O_NONBLOCK), 0);
    for (int by_sendfile = 0; by_sendfile <= 1; by_sendfile++) {
        Task reader = {.call = read_pattern, .fd = pair.far};
        task_start(&reader);
        CHECK_EQ(lseek(file, 0, SEEK_SET), 0);
        if (by_sendfile)
            CHECK_EQ(goro_sendfile(pair.near, file, 0, SIZE_MAX), FLOOD_SIZE);
        else
            CHECK_EQ(goro_copy(pair.near, file, SIZE_MAX, NULL), 0);
        CHECK_EQ(task_join(&reader), 0);
    }
}

static long copy_whole_file(Task *task)
{
    size_t copied;
    CHECK_EQ(lseek(file, 0, SEEK_SET), 0);
    int error = goro_copy(task->fd, file, SIZE_MAX, &copied);
    CHECK_EQ(error == 0, copied == FLOOD_SIZE);
    return copied > 0 ? (long)copied : error;
}

static long (*const both_calls[])(Task *) = {send_whole_file, copy_whole_file};

TEST(a_scope_ends_both_and_the_count_is_exact)
{
    file = new_pattern_file();
    for (int i = 0; i < 2 * LINK_COUNT; i++) {
        Pair pair = open_link((Link)(i / 2));
        Task sender = {.call = both_calls[i % 2], .fd = pair.near, .scoped = true};
        task_start(&sender);
        expect_pattern(pair.far, 0, 100000);
        goro_scope_cancel(&sender.scope);
        long count = task_join(&sender);
        CHECK_OP(count, <, FLOOD_SIZE);
        goro_close(pair.near);
        expect_pattern(pair.far, 100000, (size_t)count - 100000);
        CHECK_EQ(goro_read(pair.far, &(char){0}, 1), 0);
        goro_close(pair.far);
    }
}

TEST(a_link_that_breaks_midway_raises_no_sigpipe)
{
    file = new_pattern_file();
    for (int i = 0; i < 2 * LINK_COUNT; i++) {
        Pair pair = open_link((Link)(i / 2));
        Task sender = {.call = both_calls[i % 2], .fd = pair.near};
        task_start(&sender);
        expect_pattern(pair.far, 0, 100000);
        goro_close(pair.far);
        CHECK_OP(task_join(&sender), <, FLOOD_SIZE);
        long result = sender.call(&sender);
        CHECK(result == -EPIPE || result == -ECONNRESET);
        goro_close(pair.near);
    }
    sigset_t blocked;
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, NULL, &blocked), 0);
    CHECK(!sigismember(&blocked, SIGPIPE));
}

static int copy_between_each_two_links(UNUSED void *arg)
{
    int descriptors = settled_descriptor_count();
    for (int i = 0; i < LINK_COUNT * LINK_COUNT; i++) {
        Pair in = open_link((Link)(i / LINK_COUNT));
        Pair out = open_link((Link)(i % LINK_COUNT));
        Task writer = {.call = write_pattern, .fd = in.near};
        Task reader = {.call = read_pattern, .fd = out.far};
        task_start(&writer);
        task_start(&reader);
        size_t copied;
        CHECK_EQ(goro_copy(out.near, in.far, 1000003, &copied), 0);
        CHECK_EQ(copied, 1000003);
        CHECK_EQ(goro_copy(out.near, in.far, SIZE_MAX, &copied), 0);
        CHECK_EQ(copied, FLOOD_SIZE - 1000003);
        CHECK_EQ(task_join(&writer), 0);
        CHECK_EQ(task_join(&reader), 0);
        goro_close(in.far);
        close_pair(out);
    }
    CHECK_EQ(descriptor_count(), descriptors);
    return 0;
}

TEST(a_copy_stops_at_its_limit_or_the_end)
{
    IN_GOROUTINE(copy_between_each_two_links);
}

static int source;

static long copy_from_source(Task *task)
{
    return goro_copy(task->fd, source, SIZE_MAX, NULL);
}

TEST(only_a_copy_in_bulk_takes_a_pipe)
{
    Pair in = connect_pair("tcp");
    Pair out = connect_pair("tcp");
    int descriptors = settled_descriptor_count();
    source = in.far;
    Task chatty = {.call = copy_from_source, .fd = out.near};
    task_start(&chatty);
    send_text(in.near, "hello");
    expect_text(out.far, "hello");
    CHECK_EQ(descriptor_count(), descriptors);
    await_watched(source);
    CHECK_EQ(shutdown(in.near, SHUT_WR), 0);
    CHECK_EQ(task_join(&chatty), 0);

    source = new_pattern_file();
    Task bulk = {.call = copy_from_source, .fd = out.near};
    task_start(&bulk);
    expect_pattern(out.far, 0, 100000);
    CHECK_EQ(descriptor_count(), descriptors + 3);
    expect_pattern(out.far, 100000, FLOOD_SIZE - 100000);
    CHECK_EQ(task_join(&bulk), 0);
}

TEST(a_copy_never_writes_to_the_next_file_with_that_number)
{
    Pair in = connect_pair("unix");
    Pair out = connect_pair("unix");
    Pair other = connect_pair("unix");
    source = in.far;
    Task task = {.call = copy_from_source, .fd = out.near};
    task_start(&task);
    await_watched(source);
    goro_close(out.near);
    CHECK_EQ(dup2(other.near, out.near), out.near);
    send_text(in.near, "private");
    CHECK_EQ(task_join(&task), -EBADF);
    CHECK_EQ(recv(other.far, &(char){0}, 1, MSG_DONTWAIT), -1);
}

TEST_ONCE(a_copy_to_nowhere_takes_nothing)
{
    Pair pair = connect_pair("unix");
    send_text(pair.near, "kept");
    CHECK_EQ(goro_copy(-1, pair.far, SIZE_MAX, NULL), -EBADF);
    CHECK_EQ(goro_copy(pair.near, -1, SIZE_MAX, NULL), -EBADF);
    expect_text(pair.far, "kept");
}
