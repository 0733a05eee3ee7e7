/* goro_readv and goro_writev. The caller's array goes to the kernel as it is, a run at a time. */
#include "core/sanitizer/sanitizer.h"
#include "io/attempt.h"
#include "io/transfer.h"
#include "os/socket.h"
#include "sched/api/spawn.h"

#include <goro/stream.h>

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* What is left of the parts. Unless none is, the first has bytes left. */
typedef struct Cursor {
    const struct iovec *parts;
    int count;
    size_t used;        /* of the first */
    struct iovec piece; /* the last run, if that was less than a whole part */
} Cursor;

static void advance(Cursor *cursor, size_t size)
{
    cursor->used += size;
    for (; cursor->count > 0 && cursor->used >= cursor->parts->iov_len; cursor->count--)
        cursor->used -= cursor->parts++->iov_len;
}

static Cursor cursor_at_start(const struct iovec *parts, int count)
{
    Cursor cursor = {.parts = parts, .count = count};
    advance(&cursor, 0);
    return cursor;
}

/* The parts for one system call, of at most `limit` bytes. */
static const struct iovec *next_run(Cursor *cursor, size_t limit, int *count)
{
    const struct iovec *parts = cursor->parts;
    size_t size = parts->iov_len - cursor->used;
    *count = 1;
    if (cursor->used > 0 || size > limit) {
        cursor->piece =
            (struct iovec){(char *)parts->iov_base + cursor->used, size < limit ? size : limit};
        return &cursor->piece;
    }
    while (*count < cursor->count && *count < IOV_MAX && (size += parts[*count].iov_len) <= limit)
        ++*count;
    return parts;
}

static ssize_t total_size(const struct iovec *parts, int count)
{
    if (count < 0 || (count > 0 && !parts))
        return -EINVAL;
    ssize_t total = 0;
    for (int i = 0; i < count; i++)
        if (__builtin_add_overflow(total, parts[i].iov_len, &total))
            return -EINVAL;
    return total;
}

static bool carries_messages(int fd)
{
    int type = os_socket_get(fd, SOL_SOCKET, SO_TYPE);
    return type >= 0 && type != SOCK_STREAM;
}

/* A datagram must stay whole, and a short read of a file would look like its end. */
static size_t run_limit(int fd, size_t total)
{
    bool splits = total > ACCESS_CHUNK && os_socket_get(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM;
    return splits ? ACCESS_CHUNK : total;
}

static COLD void note_received(int fd, const struct iovec *parts, size_t size, uintptr_t pc)
{
    sanitizer_received(fd);
    for (; size > 0; parts++) {
        size_t filled = size < parts->iov_len ? size : parts->iov_len;
        sanitizer_write(parts->iov_base, filled, pc);
        size -= filled;
    }
}

ssize_t goro_readv(int fd, const struct iovec *parts, int n)
{
    ssize_t total = n > IOV_MAX ? -EINVAL : total_size(parts, n);
    if (total <= 0)
        return total < 0 ? total : goro_read(fd, NULL, 0);
    Cursor cursor = cursor_at_start(parts, n);
    int count;
    const struct iovec *run = next_run(&cursor, run_limit(fd, (size_t)total), &count);

    Access access;
    ssize_t result = access_begin(&access, fd, READING);
    while (result == 0 && attempt_can_be_repeated(result = transfer_read(&access, run, count)))
        result = attempt_await_next(&access, result);
    access_end(&access);
    if (result == -ESHUTDOWN && access.shut_down)
        result = 0;
    if (is_sanitized() && result >= 0)
        note_received(fd, parts, (size_t)result, CALLER_PC());
    return result;
}

/* For what must be one write, but has more parts than the kernel takes. */
static COLD ssize_t write_joined(int fd, const struct iovec *parts, int count, size_t total)
{
    char *joined = malloc(total);
    if (!joined)
        return -ENOMEM;
    char *end = joined;
    for (int i = 0; i < count; i++)
        if (parts[i].iov_len > 0)
            end = mempcpy(end, parts[i].iov_base, parts[i].iov_len);
    ssize_t result = goro_write(fd, joined, total);
    free(joined);
    return result;
}

static COLD void note_sending(int fd, const struct iovec *parts, int count, uintptr_t pc)
{
    for (int i = 0; i < count; i++)
        sanitizer_read(parts[i].iov_base, parts[i].iov_len, pc);
    sanitizer_sending(fd);
}

ssize_t goro_writev(int fd, const struct iovec *parts, int n)
{
    ssize_t size = total_size(parts, n);
    if (size <= 0)
        return size < 0 ? size : goro_write(fd, "", 0);
    size_t total = (size_t)size;
    /* Up to PIPE_BUF bytes, a write to a pipe is whole even among other processes' writes. */
    if (n > IOV_MAX && (total <= PIPE_BUF || carries_messages(fd)))
        return write_joined(fd, parts, n, total);
    if (is_sanitized())
        note_sending(fd, parts, n, CALLER_PC());
    Cursor cursor = cursor_at_start(parts, n);
    size_t limit = run_limit(fd, total);
    size_t done = 0;

    Access access;
    int error = access_begin(&access, fd, WRITING);
    while (error == 0) {
        int count;
        const struct iovec *run = next_run(&cursor, limit, &count);
        ssize_t result = transfer_write(&access, run, count);
        if (result > 0) {
            if ((done += (size_t)result) == total)
                break;
            advance(&cursor, (size_t)result);
        }
        error = attempt_after_write(&access, result, done);
    }
    access_end(&access);
    return done > 0 ? (ssize_t)done : error;
}
