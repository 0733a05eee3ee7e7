/* The scheduling fast path reads no clock and no shared line. Every so often a P stops at a
 * checkpoint that does: at each switch while its goroutines run long, and every GLOBAL_PERIOD
 * switches while it is brisk. */
#pragma once

#include "sched/state/proc.h"

/* Returns true if there are chores, for which the thread must go to g0 and find_work. It needs
 * little stack, since it runs on a goroutine's. */
bool checkpoint(Proc *p);

ALWAYS_INLINE bool checkpoint_has_chores(Proc *p)
{
    return UNLIKELY(--p->until_checkpoint <= 0) && checkpoint(p);
}

/* Whether it falls to a running P to poll. */
bool checkpoint_poll_due(int64_t now);
