/* One attempt to read or write a descriptor of any kind. Both need it reserved, and may leave it
 * unreserved. They give -EAGAIN if access_wait should follow, and -EINTR if access_continue should.
 * `count` is at most IOV_MAX, and the caller keeps a stream socket's attempt within ACCESS_CHUNK.
 */
#pragma once

#include "io/access.h"

#include <sys/uio.h>

ssize_t transfer_read(Access *access, const struct iovec *parts, int count);
ssize_t transfer_write(Access *access, const struct iovec *parts, int count);
