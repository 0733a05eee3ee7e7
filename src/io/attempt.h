/* What follows one system call of a transfer that is not over. Both return 0 when it is time for
 * the next, or else why there will be none. */
#pragma once

#include "base/time.h"
#include "io/access.h"

#include <errno.h>
#include <sys/types.h>

/* The kernel tells only a connected sender when a Unix datagram socket has room again. */
#define FULL_RECEIVER_PAUSE MILLISECOND

static inline bool attempt_can_be_repeated(ssize_t result)
{
    return result == -EAGAIN || result == -EINTR;
}

/* After a result that can be repeated, or a count. */
static inline int attempt_await_next(Access *access, ssize_t result)
{
    return result == -EAGAIN ? access_wait(access) : access_continue(access);
}

/* After any result of a write, with `done` bytes written so far. */
static inline int attempt_after_write(Access *access, ssize_t result, size_t done)
{
    if (result > 0 || attempt_can_be_repeated(result))
        return attempt_await_next(access, result);
    int error = result ? (int)result : -EIO;
    /* A socket reports its error only once, and this call returns a count. */
    if (done > 0 && access->kind != DESCRIPTOR_FOREIGN && access->kind != DESCRIPTOR_FILE)
        access->write_error = error;
    return error;
}
