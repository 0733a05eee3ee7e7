/* transfer_read and transfer_write for what is not a socket. Its flags are left alone. */
#pragma once

#include "io/access.h"

#include <sys/uio.h>

ssize_t file_transfer(Access *access, const struct iovec *parts, int count);

static inline size_t parts_size(const struct iovec *parts, int count)
{
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    return size;
}
