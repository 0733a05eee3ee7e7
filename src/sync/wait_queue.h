/* A queue of parked goroutines, one pointer in size. Its owner's lock guards it and its waiters,
 * which live on the stacks of those who wait. */
#pragma once

#include "sched/api/park.h"

typedef struct Waiter Waiter;
struct Waiter {
    Waiter *next;
    Waiter *previous; /* the first one's is the last one; NULL once it has left the queue */
    Goroutine *goroutine;
};

/* Zeroed is empty. `first` is atomic only so that it may be glanced at without the lock. */
typedef struct WaitQueue {
    _Atomic(Waiter *) first;
} WaitQueue;

ALWAYS_INLINE Waiter *wait_queue_first(const WaitQueue *queue)
{
    return LOAD_RELAXED(&queue->first);
}

ALWAYS_INLINE void wait_queue_append(WaitQueue *queue, Waiter *waiter, Goroutine *self)
{
    Waiter *first = wait_queue_first(queue);
    waiter->goroutine = self;
    waiter->next = NULL;
    if (first) {
        waiter->previous = first->previous;
        first->previous->next = waiter;
        first->previous = waiter;
    } else {
        waiter->previous = waiter;
        STORE_RELAXED(&queue->first, waiter);
    }
}

static inline void wait_queue_prepend(WaitQueue *queue, Waiter *waiter, Goroutine *self)
{
    Waiter *first = wait_queue_first(queue);
    waiter->goroutine = self;
    waiter->next = first;
    waiter->previous = first ? first->previous : waiter;
    if (first)
        first->previous = waiter;
    STORE_RELAXED(&queue->first, waiter);
}

static inline bool waiter_is_queued(const Waiter *waiter)
{
    return waiter->previous;
}

/* Does nothing, and does not touch the queue, if the waiter has left already. */
ALWAYS_INLINE void wait_queue_remove(WaitQueue *queue, Waiter *waiter)
{
    if (!waiter_is_queued(waiter))
        return;
    Waiter *first = wait_queue_first(queue);
    Waiter *next = waiter->next;
    if (waiter == first) {
        /* Release: pairs with the glance in chan_looks_ready. */
        STORE_RELEASE(&queue->first, next);
        if (next)
            next->previous = waiter->previous;
    } else {
        waiter->previous->next = next;
        (next ? next : first)->previous = waiter->previous;
    }
    waiter->previous = NULL;
}

/* Takes out the first waiter whose wait it can claim, and those before it, whose waits something
 * else has ended. Returns NULL if there is none. */
ALWAYS_INLINE Waiter *wait_queue_claim(WaitQueue *queue)
{
    for (Waiter *waiter; (waiter = wait_queue_first(queue));) {
        wait_queue_remove(queue, waiter);
        if (LIKELY(wait_claim(waiter->goroutine)))
            return waiter;
    }
    return NULL;
}

static inline void wait_queue_claim_all(WaitQueue *queue, GoroutineList *woken)
{
    for (Waiter *waiter; (waiter = wait_queue_claim(queue));)
        goroutine_list_push(woken, waiter->goroutine);
}

/* Wakes those on the list, if any. A lone one runs next on this P, while its data is in cache. */
static inline void wake_list(Goroutine *self, GoroutineList *woken)
{
    if (woken->length == 1)
        wake(self, woken->head);
    else if (woken->length > 1)
        wake_all(self, woken);
}
