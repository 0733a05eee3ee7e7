/* Scopes that reach into ordinary blocking calls, and so into any library. */
#ifndef GORO_INTERRUPTIBLE_H
#define GORO_INTERRUPTIBLE_H

#include <goro/common.h>

/* Between the two, the caller's innermost scope also reaches calls that block outside goro. Once it
 * is cancelled or has expired, a call that waits for a descriptor or for time fails with errno
 * ECANCELED or ETIMEDOUT, within about a millisecond: read, recv, write, send, connect, accept,
 * poll, select, epoll_wait, the sleeps and their kin, also from inside libc, as in fgets. That
 * counts as cut short for goro_scope_end. A call that has moved bytes returns their number. Locks,
 * waits for a child and disk I/O never fail, and neither does a call after goro_interruptible_end.
 *
 * The pair nests, leaves errno alone, and works on a plain thread. A goroutine keeps its thread
 * until the outermost end, even while it waits. Ending what has not begun is fatal, and so is
 * returning from a goroutine between the two. */
GORO_API void goro_interruptible_begin(void);
GORO_API void goro_interruptible_end(void);

#endif
