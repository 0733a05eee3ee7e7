/* Touching the stack of a goroutine that may be resumed at any moment: to take its guard away, or
 * to discard its unused pages. Go has the _Gscan bit for this, at the price of a CAS in every
 * switch. Here a switch pays one load while nobody watches.
 *
 * Whoever is about to run on a stack first says so, by clearing the goroutine's saved frame or by
 * setting the stack's owner, and then loads stack_watch. If that is not 0, it runs a fence and
 * looks for the watcher's mark (stack_make_ready, in sched/run/stack_ready.c).
 *
 * A watcher sets its bit in stack_watch and has the kernel fence every thread, once. For each stack
 * it then stores its mark, runs a fence, and asks stack_may_run. Either it sees that the stack runs
 * and leaves it alone, or the runner sees the mark and waits for the watcher to finish. */
#pragma once

#include "core/goroutine.h"
#include "core/stack.h"

enum {
    WATCH_GUARDS = 1 << 0,   /* for good; the mark is GUARD_LEAVING */
    WATCH_COLD = 1 << 1,     /* while pages are being discarded; the mark is stack_being_swept */
    WATCH_UNFENCED = 1 << 2, /* for good: the kernel cannot fence other threads */
};

INTERNAL _Atomic unsigned stack_watch;

/* Or NULL. Written by the sweeper. */
INTERNAL _Atomic(const Stack *) stack_being_swept;

static inline void stack_watch_begin(unsigned watch)
{
    atomic_fetch_or_explicit(&stack_watch, watch, memory_order_relaxed);
}

static inline void stack_watch_end(unsigned watch)
{
    /* Release: pairs with the load in stack_before_run. */
    atomic_fetch_and_explicit(&stack_watch, ~watch, memory_order_release);
}

/* Whether a thread may be on the stack now, or get back to it by a return or a longjmp. */
static inline bool stack_may_run(const Stack *stack)
{
    /* Acquire, both: they pair with the stores that a thread makes once it has left the stack. */
    const Goroutine *owner = LOAD_ACQUIRE(&stack->owner);
    /* A plain thread shows a frame while it sleeps, and wakes without a switch. */
    return owner && ((owner->flags & G_THREAD) || !LOAD_ACQUIRE(&owner->context.frame));
}
