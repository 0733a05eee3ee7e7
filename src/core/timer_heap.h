/* Timers, ordered by deadline. Each P has a heap. No operation holds its lock for long, however
 * many timers there are: firing and moving work in batches.
 *
 * A crowd of timers with nearly one deadline takes long to sort and fire, and in strict order every
 * later timer would wait for all that. So those that find their slot crowded go to a second wheel.
 * The two are fired in one order, until the crowd falls a millisecond behind; then the others pass.
 */
#pragma once

#include "core/lock.h"
#include "core/timer_wheel.h"

/* The lock guards everything. */
struct TimerHeap {
    Lock lock;
    uint32_t arrivals;
    _Atomic int64_t earliest; /* NEVER if empty; written under the lock, read anywhere */
    _Atomic bool abandoned;   /* written while the process has one thread */
    TimerWheel main;
    TimerWheel crowd;
};

void timer_heap_init(TimerHeap *heap);

/* Adds a stopped timer with deadline and fire set. Returns true if `earliest` moved. */
bool timer_heap_add(TimerHeap *heap, Timer *timer);

bool timer_remove_from(TimerHeap *heap, Timer *timer);

/* Returns true if the timer was still pending. Either way, on return its fire function is not
 * running and no heap touches it again. */
static inline bool timer_remove(Timer *timer)
{
    /* Acquire: pairs with the stores of NULL in timer_heap.c, each a heap's last touch. */
    TimerHeap *heap = LOAD_ACQUIRE(&timer->heap);
    return heap && timer_remove_from(heap, timer);
}

/* Fires the timers due at `now`, earliest first, and equal ones in the order of adding. It does a
 * bounded amount of work, so the lock is held briefly: more may be due, even if none fired, for as
 * long as timer_heap_earliest is not past `now`. Goroutines go on `woken`, but those of the few
 * timers that passed a crowd are returned: they are no part of its backlog. */
GoroutineList timer_heap_fire(TimerHeap *heap, int64_t now, GoroutineList *woken);

/* Moves a batch of timers, and returns whether more remain. Those can still be fired and removed.
 */
bool timer_heap_move_some(TimerHeap *from, TimerHeap *to);

/* In the child of a fork, for a heap of the parent's, whose lock may be held for good: its timers
 * count as stopped. */
static inline void timer_heap_abandon(TimerHeap *heap)
{
    STORE_RELAXED(&heap->abandoned, true);
}

/* When to call timer_heap_fire: the first deadline, or that of a timer since removed. */
static inline int64_t timer_heap_earliest(const TimerHeap *heap)
{
    return LOAD_RELAXED(&heap->earliest);
}
