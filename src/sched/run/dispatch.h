/* Switching between goroutines.
 *
 * A goroutine that stops running switches straight to the next one, and goes through its thread's
 * own stack (g0) only for chores or to look for work. It publishes itself first, so it may be woken
 * and queued while it is still on its thread. Its saved frame is the flag that it has left: a
 * thread that takes a goroutine whose frame is not there yet waits for it on g0, where it cannot
 * itself be waited for. */
#pragma once

#include "base/jitter.h"
#include "core/observe.h"
#include "sched/procs/checkpoint.h"
#include "sched/procs/queue.h"
#include "sched/run/stack_ready.h"

/* Runs goroutines on the calling worker's g0 until the thread should retire. */
void schedule(Machine *m);

/* Starts `to`, which has never run, and suspends the caller into `from`. */
void switch_to_new(Machine *m, Context *from, Goroutine *to);

COLD void release_dead_stack(Machine *m);

ALWAYS_INLINE void set_current(Machine *m, Goroutine *g)
{
    g->m = m;
    STORE_RELAXED(&m->current, g);
    ADD_RELAXED(&m->runs, 1);
    m->has_spawned = false;
    m->fork_credit = 0;
}

/* Whether g can be switched to now: it is not on another thread, or pinned to one. */
ALWAYS_INLINE bool can_switch_to(const Goroutine *g)
{
    /* Acquire: pairs with the store in context_switch. */
    return LOAD_ACQUIRE(&g->context.frame) || !g->stack;
}

ALWAYS_INLINE void transfer_unobserved(Machine *m, Context *from, Goroutine *to)
{
    SwitchFrame *frame = LOAD_RELAXED(&to->context.frame);
    set_current(m, to);
    jitter();
    if (LIKELY(frame)) {
        STORE_RELAXED(&to->context.frame, NULL);
        stack_before_run(to);
        context_switch(from, frame);
    } else {
        switch_to_new(m, from, to);
    }
}

/* In place of transfer_unobserved, and first thing on a new goroutine's stack, while is_observed.
 * For a goroutine that has ended, `from` is &m->discarded. */
COLD void transfer_observed(Machine *m, Context *from, Goroutine *to);
COLD void first_run_observed(Goroutine *self);

ALWAYS_INLINE void transfer(Machine *m, Context *from, Goroutine *to)
{
    if (is_observed())
        transfer_observed(m, from, to);
    else
        transfer_unobserved(m, from, to);
}

/* Returns when `self` is resumed, perhaps on another thread, with its errno and C++ exceptions. */
ALWAYS_INLINE void switch_away(Machine *m, Goroutine *self, Goroutine *to)
{
    int saved_errno = *m->errno_location;
    ExceptionState exceptions = *m->exceptions;

    transfer(m, &self->context, to);

    m = self->m;
    *m->errno_location = saved_errno;
    *m->exceptions = exceptions;
    if (UNLIKELY(m->dead_stack))
        release_dead_stack(m);
}

void switch_to_g0(Machine *m, Goroutine *self);

/* The goroutine to run after `self`, now running, or the thread's g0. It may be `self`, if that has
 * been queued. The thread is not bound. */
ALWAYS_INLINE Goroutine *successor(Machine *m, Proc *p, Goroutine *self)
{
    Goroutine *next = pick_next(p, self);
    if (LIKELY(next && (can_switch_to(next) || next == self))) {
        goroutine_run(p, next);
        return next;
    }
    m->handed = next;
    return &m->g0;
}

/* For a caller that has queued itself. If it is picked again, that counts as a new run. */
ALWAYS_INLINE void switch_to_successor(Machine *m, Proc *p, Goroutine *self)
{
    Goroutine *next = successor(m, p, self);
    if (next != self)
        switch_away(m, self, next);
    else
        ADD_RELAXED(&m->runs, 1);
}
