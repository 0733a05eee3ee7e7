#include "support.h"

char pattern[FLOOD_SIZE];

__attribute__((constructor)) static void fill_pattern(void)
{
    for (size_t i = 0; i < FLOOD_SIZE; i++)
        pattern[i] = (char)(i % 251);
}

int new_pattern_file(void)
{
    int fd = new_file();
    CHECK_EQ(pwrite(fd, pattern, FLOOD_SIZE, 0), FLOOD_SIZE);
    return fd;
}

void expect_pattern(int fd, size_t offset, size_t size)
{
    char bytes[30000];
    while (size > 0) {
        ssize_t count = goro_read(fd, bytes, size < sizeof bytes ? size : sizeof bytes);
        CHECK_OP(count, >, 0);
        CHECK_EQ(memcmp(bytes, pattern + offset, (size_t)count), 0);
        offset += (size_t)count;
        size -= (size_t)count;
    }
}

long read_pattern(Task *task)
{
    expect_pattern(task->fd, 0, FLOOD_SIZE);
    return 0;
}

long write_pattern(Task *task)
{
    CHECK_EQ(goro_write(task->fd, pattern, FLOOD_SIZE), FLOOD_SIZE);
    return goro_close(task->fd);
}

Pair open_link(Link link)
{
    if (link == LINK_TCP || link == LINK_UNIX)
        return connect_pair(link == LINK_TCP ? "tcp" : "unix");
    int ends[2];
    CHECK_EQ(link == LINK_BLOCKING_PIPE ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends),
             0);
    return (Pair){.near = ends[1], .far = ends[0]};
}
