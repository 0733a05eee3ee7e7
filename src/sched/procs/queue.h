/* Putting runnable goroutines on the run queues, and taking them off the shared ones. */
#pragma once

#include "sched/procs/idle.h"
#include "sched/state/delay.h"

COLD void queue_overflow(Proc *p, Goroutine *g);

ALWAYS_INLINE void queue_back(Proc *p, Goroutine *g)
{
    if (UNLIKELY(!run_queue_push(&p->queue, g)))
        queue_overflow(p, g);
}

/* Ahead of the ring, on the current time slice. */
void queue_front(Proc *p, Goroutine *g);

/* After adding to p's queue: has an idle P come for it, unless p will get there sooner. */
ALWAYS_INLINE void queue_offer(Proc *p)
{
    if (!proc_is_brisk(p))
        idle_offer_work();
    else if (LOAD_RELAXED(&sched.idle_count) && run_queue_length(&p->queue) >= SHORT_QUEUE)
        idle_wake_proc();
}

/* p's next goroutine, or NULL. */
ALWAYS_INLINE Goroutine *queue_take(Proc *p)
{
    Goroutine *g = run_queue_take_next(&p->queue);
    if (g)
        return g;
    g = run_queue_pop(&p->queue);
    if (!g)
        return NULL;
    p->slices += g->place != PLACE_JUMPED;
    g->place = PLACE_IN_TURN;
    return g;
}

/* These take sched.lock, wake an idle P, and empty the list. */
void queue_global(Goroutine *g);
void queue_global_list(GoroutineList *list);
void queue_urgent(GoroutineList *list);

/* For goroutines that a timer or the poller woke: a few go to the front of p's queue, and more than
 * that to the back. It empties the list. */
void queue_prompt(Proc *p, GoroutineList *list);

/* Moves up to `most` from the global queue to the back of p's, and never more than p's share. */
void queue_take_global(Proc *p, size_t most);
void queue_take_urgent(Proc *p);

/* Under sched.lock: empties p's queue. */
void queue_move_to_global(Proc *p);

/* From any thread, as a thief: moves `next` and half of p's ring to the global queue. */
void queue_rescue(Proc *p);

/* Makes runnable each goroutine in a list that a waker has claimed or prepared. Plain threads among
 * them are woken, and leave the list. p is the caller's, or NULL. */
void make_runnable(Proc *p, GoroutineList *list);

/* Counts a goroutine of the program's as live. */
ALWAYS_INLINE void count_spawned(Proc *p, const Goroutine *g)
{
    if (UNLIKELY(g->flags & G_SYSTEM))
        return;
    if (LIKELY(p))
        ADD_RELAXED(&p->counters.spawned, 1);
    else
        atomic_fetch_add_explicit(&sched.spawned_without_p, 1, memory_order_relaxed);
}
