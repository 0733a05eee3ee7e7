/* The scheduling fast path reads no clock and no shared cache line. Every so often a P stops at a
 * checkpoint that does, and that asks the policy: at each switch, or every GLOBAL_PERIOD switches
 * while it makes short runs. */
#pragma once

#include "sched/procs/pick.h"

/* Charges the run of `self`, which is NULL if it has ended. Returns true if there are chores, for
 * which the thread must go to g0 and find_work. */
bool checkpoint(Proc *p, Goroutine *self);

/* The same, but it returns the next goroutine if there are no chores and p has that one itself. */
Goroutine *checkpoint_and_pick(Proc *p, Goroutine *self);

/* The goroutine to run after `self`, or NULL to go to g0. */
ALWAYS_INLINE Goroutine *pick_next(Proc *p, Goroutine *self)
{
    if (UNLIKELY(--p->until_checkpoint <= 0))
        return checkpoint_and_pick(p, self);
    Goroutine *g = run_queue_take_next(&p->queue);
    if (!g)
        g = ring_pop(p->ring);
    return LIKELY(g) ? g : pick_from_other_ring(p);
}
