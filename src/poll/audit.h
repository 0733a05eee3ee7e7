/* Checks that would cost each wait two system calls, made only on the waits that last.
 *
 * The program may have closed one of goro's descriptors with close, fclose or dup2, which goro does
 * not see: the next file with that number is then not registered, and its reader would never wake.
 * Or it may have set SO_RCVTIMEO or SO_SNDTIMEO. So a wait lists its descriptor, and every few
 * milliseconds the poller goes through some of the list, and looks at those that still have a
 * waiter. */
#pragma once

#include "poll/descriptor.h"

void audit_list_anew(Descriptor *descriptor, int fd);

/* Under the descriptor's lock. */
static inline void audit_list(Descriptor *descriptor, int fd)
{
    if (UNLIKELY(!descriptor->listed))
        audit_list_anew(descriptor, fd);
}

/* When audit_run has work next, on os_now's clock; or NEVER. */
int64_t audit_due(void);

/* With no lock held. It appends the waiters that it claims to `woken`. */
void audit_run(int64_t now, GoroutineList *woken);

/* Under the descriptor's lock: the socket's timeout, or NEVER. It brings `timed` up to date. */
int64_t audit_timeout(Descriptor *descriptor, int fd, Direction direction);
