/* goro_readv and goro_writev. */
#include "support.h"

#include <limits.h>

enum {
    PARTS_MAX = 3 * IOV_MAX
};

/* Cuts `size` bytes of the pattern into parts: empty ones, small ones, and the rest. */
static void cut_pattern(struct iovec *parts, int count, size_t size)
{
    size_t at = 0;
    for (int i = 0; i < count; i++) {
        size_t length = i == count - 2 ? size - at : i == count - 1 ? 0 : (size_t)(i % 7);
        parts[i] = (struct iovec){length ? pattern + at : NULL, length};
        at += length;
    }
}

static long write_parts(Task *task)
{
    struct iovec parts[PARTS_MAX];
    cut_pattern(parts, PARTS_MAX, FLOOD_SIZE);
    return goro_writev(task->fd, parts, PARTS_MAX);
}

static void write_over_each_link(void)
{
    for (Link link = 0; link < LINK_COUNT; link++) {
        Pair pair = open_link(link);
        Task writers[2] = {{.call = write_parts, .fd = pair.near},
                           {.call = write_parts, .fd = pair.near}};
        task_start(&writers[0]);
        task_start(&writers[1]);
        expect_pattern(pair.far, 0, FLOOD_SIZE);
        expect_pattern(pair.far, 0, FLOOD_SIZE);
        CHECK_EQ(task_join(&writers[0]), FLOOD_SIZE);
        CHECK_EQ(task_join(&writers[1]), FLOOD_SIZE);
        close_pair(pair);
    }
}

TEST(writes_are_whole_and_do_not_interleave)
{
    both_ways(write_over_each_link);
}

static long read_in_parts(Task *task)
{
    static char bytes[FLOOD_SIZE];
    for (size_t at = 0; at < FLOOD_SIZE;) {
        size_t first = (FLOOD_SIZE - at) % 100;
        struct iovec parts[] = {
            {NULL, 0}, {bytes + at, first}, {bytes + at + first, FLOOD_SIZE - at - first}};
        ssize_t count = goro_readv(task->fd, parts, 3);
        CHECK_OP(count, >, 0);
        at += (size_t)count;
    }
    CHECK_EQ(memcmp(bytes, pattern, FLOOD_SIZE), 0);
    return goro_readv(task->fd, &(struct iovec){bytes, 1}, 1);
}

TEST(reads_fill_the_parts_in_order)
{
    for (Link link = 0; link < LINK_COUNT; link++) {
        Pair pair = open_link(link);
        Task writer = {.call = write_pattern, .fd = pair.near};
        task_start(&writer);
        CHECK_EQ(read_in_parts(&(Task){.fd = pair.far}), 0);
        CHECK_EQ(task_join(&writer), 0);
        goro_close(pair.far);
    }
}

TEST_ONCE(files_work_too)
{
    Task file = {.fd = new_file()};
    CHECK_EQ(write_parts(&file), FLOOD_SIZE);
    CHECK_EQ(lseek(file.fd, 0, SEEK_SET), 0);
    CHECK_EQ(read_in_parts(&file), 0);
}

TEST_ONCE(the_parts_of_a_datagram_stay_together)
{
    Pair pair = connect_pair("unixpacket");
    struct iovec parts[PARTS_MAX];
    static char bytes[20000];
    int counts[] = {5, PARTS_MAX};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        cut_pattern(parts, counts[i], 10000);
        CHECK_EQ(goro_writev(pair.near, parts, counts[i]), 10000);
        CHECK_EQ(goro_readv(pair.far, (struct iovec[]){{bytes, 10}, {bytes + 10, 19990}}, 2),
                 10000);
        CHECK_EQ(memcmp(bytes, pattern, 10000), 0);
    }
}

TEST(a_scope_ends_both_and_the_count_is_exact)
{
    for (Link link = 0; link < LINK_COUNT; link++) {
        Pair pair = open_link(link);
        Task writer = {.call = write_parts, .fd = pair.near, .scoped = true};
        task_start(&writer);
        CHECK_OP(goro_wait_fd(pair.far, POLLIN), >, 0);
        goro_scope_cancel(&writer.scope);
        long count = task_join(&writer);
        CHECK(count > 0 && count < (long)FLOOD_SIZE);
        expect_pattern(pair.far, 0, (size_t)count);

        goro_scope scope;
        goro_scope_begin(&scope, 2 * GORO_MS);
        CHECK_EQ(goro_readv(pair.far, &(struct iovec){&(char){0}, 1}, 1), -ETIMEDOUT);
        CHECK_EQ(write_parts(&writer), -ETIMEDOUT);
        CHECK_EQ(goro_scope_end(&scope), -ETIMEDOUT);
        close_pair(pair);
    }
}

TEST_ONCE(a_broken_link_raises_no_sigpipe)
{
    for (Link link = 0; link < LINK_COUNT; link++) {
        Pair pair = open_link(link);
        goro_close(pair.far);
        long result;
        while ((result = write_parts(&(Task){.fd = pair.near})) > 0)
            continue;
        CHECK(result == -EPIPE || result == -ECONNRESET);
        goro_close(pair.near);
    }
}

TEST_ONCE(bad_arguments)
{
    Pair pair = connect_pair("unix");
    struct iovec huge[] = {{pattern, SSIZE_MAX}, {pattern, 1}};
    CHECK_EQ(goro_writev(pair.near, huge, 2), -EINVAL);
    CHECK_EQ(goro_readv(pair.near, huge, 2), -EINVAL);
    CHECK_EQ(goro_writev(pair.near, huge, -1), -EINVAL);
    CHECK_EQ(goro_writev(pair.near, NULL, 1), -EINVAL);
    CHECK_EQ(goro_readv(pair.near, huge, IOV_MAX + 1), -EINVAL);
    CHECK_EQ(goro_writev(pair.near, NULL, 0), 0);
    CHECK_EQ(goro_readv(pair.near, NULL, 0), 0);
    CHECK_EQ(goro_writev(-1, huge + 1, 1), -EBADF);
    CHECK_EQ(goro_readv(-1, NULL, 0), -EBADF);
}
