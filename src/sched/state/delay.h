/* Timing a sample of the waits for a P. A timed goroutine carries G_TIMED in its state, so the
 * check that every switch makes anyway is what finds it. */
#pragma once

#include "sched/state/proc.h"

/* p is NULL for a caller with no P, whose goroutines are all timed. */
COLD void delay_begin(Proc *p, Goroutine *g);
COLD void delay_end(Proc *p, Goroutine *g);

/* Makes g runnable; the caller then queues it. */
ALWAYS_INLINE void goroutine_ready(Proc *p, Goroutine *g, GoroutineState from)
{
    goroutine_change(g, from, G_RUNNABLE);
    if (UNLIKELY(!p || --p->until_sample < 0))
        delay_begin(p, g);
}

/* For a goroutine taken off a queue, which is about to run on p. */
ALWAYS_INLINE void goroutine_run(Proc *p, Goroutine *g)
{
    if (UNLIKELY(LOAD_RELAXED(&g->state) != G_RUNNABLE))
        delay_end(p, g);
    STORE_RELEASE(&g->state, G_RUNNING); /* as in goroutine_change */
}
