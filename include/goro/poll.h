/* poll, for code that is being ported. */
#ifndef GORO_POLL_H
#define GORO_POLL_H

#include <goro/common.h>

#include <poll.h>

/* As poll, but it parks only its goroutine, and its timeout is in nanoseconds. It sets each revents
 * and returns how many are not 0; 0 after the timeout. As for poll, a negative fd is ignored and a
 * negative timeout never ends. A descriptor that goro_close closes meanwhile gets POLLNVAL.
 *
 * Unless the timeout is 0, inside a cancelled or expired scope it returns what goro_cancelled does.
 * It gives -EINVAL if n is above the limit on descriptors, and may give -ENOMEM. */
GORO_API int goro_poll(struct pollfd *fds, size_t n, int64_t timeout);

#endif
