/* What scopes do for a caller between goro_interruptible_begin and _end. It watches only its
 * innermost scope. All of these run inside the runtime. */
#pragma once

#include "sched/state/machine.h"

COLD void interruptible_unwatch(Goroutine *self);
COLD void interruptible_watch(Goroutine *self);

/* How many pairs the caller has begun. */
static inline unsigned interruptible_depth(const Goroutine *self)
{
    const ThreadSignals *signals = &self->m->signals;
    return UNLIKELY(signals->interruptible_caller == self) ? signals->interruptible : 0;
}

/* Before the innermost scope closes. */
static inline void interruptible_leave_scope(Goroutine *self)
{
    if (interruptible_depth(self))
        interruptible_unwatch(self);
}

/* After a scope has opened or closed. */
static inline void interruptible_follow_scope(Goroutine *self)
{
    if (interruptible_depth(self))
        interruptible_watch(self);
}

/* Ends the pairs that a longjmp has skipped, until `depth` are left. */
void interruptible_unwind(Goroutine *self, unsigned depth);
