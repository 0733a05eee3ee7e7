/* Moving bytes in bulk: from several buffers, from a file, and between descriptors.
 *
 * These calls treat descriptors, scopes and SIGPIPE as goro_read and goro_write do. */
#ifndef GORO_STREAM_H
#define GORO_STREAM_H

#include <goro/io.h>

#include <sys/uio.h>

/* As goro_read, filling the parts in order. It gives -EINVAL if n is negative or above IOV_MAX, or
 * if the sizes add up to more than SSIZE_MAX. */
GORO_API ssize_t goro_readv(int fd, const struct iovec *parts, int n);

/* As goro_write, for all the parts in order; on a datagram socket they are one datagram. n may
 * exceed IOV_MAX. It gives -EINVAL if n is negative, or the sizes add up to more than SSIZE_MAX. */
GORO_API ssize_t goro_writev(int fd, const struct iovec *parts, int n);

/* Writes `size` bytes of the file `from`, starting at `offset`, or as many as it has. The kernel
 * does the copying where it can, and the file's position is left alone. Returns the count. One that
 * is short of the file's end is a failure, as for goro_write. A negative offset gives -EINVAL, and
 * a pipe or a socket as `from` gives -ESPIPE. */
GORO_API ssize_t goro_sendfile(int to, int from, int64_t offset, size_t size);

/* Reads `from` and writes `to`, up to the end of the file or `limit` bytes; SIZE_MAX is no limit.
 * Returns 0 or a negative errno value. Either way *copied, unless NULL, is the bytes written; after
 * a failure, more may have been read. Once data pours in for a socket or a pipe, it goes by splice
 * without leaving the kernel, through a pipe that takes two descriptors until the call returns. */
GORO_API int goro_copy(int to, int from, size_t limit, size_t *copied);

#endif
