#include "sync/mutex.h"

#include "core/clock.h"
#include "core/sanitizer/sanitizer.h"

#define STARVATION_TIME MILLISECOND

enum {
    SPIN_ROUNDS = 4,
    PAUSES_PER_ROUND = 30
};

typedef struct MutexWaiter {
    Waiter link;
    int64_t since;
    bool woken;       /* it has been woken before, and so owns MUTEX_WOKEN */
    bool handed_over; /* the unlock left the mutex locked for it */
} MutexWaiter;

static bool is_starving(const MutexWaiter *waiter)
{
    return clock_now() - waiter->since > STARVATION_TIME;
}

/* Takes the mutex if it is free or soon becomes so. */
static bool spin_for(Goroutine *self, Mutex *mutex, uint32_t flags_to_clear)
{
    for (unsigned round = 0;; round++) {
        uint32_t state = LOAD_RELAXED(&mutex->state);
        /* Acquire: as in mutex_try_acquire. */
        if (!(state & MUTEX_LOCKED) &&
            atomic_compare_exchange_strong_explicit(&mutex->state, &state,
                                                    (state | MUTEX_LOCKED) & ~flags_to_clear,
                                                    memory_order_acquire, memory_order_relaxed))
            return true;
        if (round == SPIN_ROUNDS || (state & MUTEX_STARVING) || !spin_is_worthwhile(self))
            return false;
        for (unsigned pause = 0; pause < PAUSES_PER_ROUND; pause++)
            cpu_relax();
    }
}

/* With the queue's lock held. Either marks the caller as a waiter and returns true, or finds the
 * mutex free after all and takes it. */
static bool announce_waiter(Mutex *mutex, uint32_t flags_to_set, uint32_t flags_to_clear)
{
    uint32_t state = LOAD_RELAXED(&mutex->state);
    uint32_t next;
    /* Acquire: as in mutex_try_acquire. */
    do
        next = (state | ((state & MUTEX_LOCKED) ? flags_to_set : MUTEX_LOCKED)) & ~flags_to_clear;
    while (!atomic_compare_exchange_weak_explicit(&mutex->state, &state, next, memory_order_acquire,
                                                  memory_order_relaxed));
    return state & MUTEX_LOCKED;
}

void mutex_acquire_contended(Goroutine *self, Mutex *mutex, WaitReason reason)
{
    MutexWaiter waiter = {0};
    while (!waiter.handed_over) {
        uint32_t flags_to_clear = waiter.woken ? MUTEX_WOKEN : 0;
        if (spin_for(self, mutex, flags_to_clear))
            return;
        uint32_t flags_to_set = MUTEX_QUEUED;
        if (!waiter.woken)
            waiter.since = clock_now();
        else if (is_starving(&waiter))
            flags_to_set |= MUTEX_STARVING;

        lock_acquire(&mutex->lock, RANK_OBJECT);
        if (!announce_waiter(mutex, flags_to_set, flags_to_clear)) {
            lock_release(&mutex->lock, RANK_OBJECT);
            return;
        }
        wait_begin(self, reason, (uintptr_t)mutex, 0);
        if (waiter.woken)
            wait_queue_prepend(&mutex->waiters, &waiter.link, self);
        else
            wait_queue_append(&mutex->waiters, &waiter.link, self);
        lock_release(&mutex->lock, RANK_OBJECT);
        wait_park(self, NEVER);
        waiter.woken = true;
    }
}

/* The caller holds the mutex, nobody is woken, and it takes the lock: so nobody else can change the
 * state, and a store will do. */
Goroutine *mutex_release_to_waiter(Mutex *mutex)
{
    lock_acquire(&mutex->lock, RANK_OBJECT);
    uint32_t state = LOAD_RELAXED(&mutex->state);
    Waiter *first = wait_queue_claim(&mutex->waiters);
    if (!first || !(state & MUTEX_LOCKED))
        fatal("unlock of an unlocked mutex");
    MutexWaiter *waiter = CONTAINER_OF(first, MutexWaiter, link);
    uint32_t next = wait_queue_first(&mutex->waiters) ? MUTEX_QUEUED : 0;
    if (state & MUTEX_STARVING) {
        waiter->handed_over = true;
        if (next == MUTEX_QUEUED && is_starving(waiter))
            next |= MUTEX_STARVING;
        next |= MUTEX_LOCKED;
    } else {
        next |= MUTEX_WOKEN;
    }
    /* Release: pairs with whatever sets MUTEX_LOCKED next. */
    STORE_RELEASE(&mutex->state, next);
    lock_release(&mutex->lock, RANK_OBJECT);
    return first->goroutine;
}

static NOINLINE void lock_slowly(Mutex *mutex)
{
    Goroutine *self = runtime_enter();
    mutex_acquire_contended(self, mutex, WAIT_MUTEX);
    runtime_leave(self);
}

static NOINLINE void unlock_slowly(Mutex *mutex)
{
    Goroutine *self = runtime_enter();
    wake(self, mutex_release_to_waiter(mutex));
    runtime_leave(self);
}

/* The calls of runtime_poll lie outside the critical section, so that a preemption there holds
 * nobody up. */

void goro_mutex_lock(goro_mutex *mutex)
{
    runtime_poll();
    if (UNLIKELY(!mutex_try_acquire((Mutex *)mutex)))
        lock_slowly((Mutex *)mutex);
    edge_acquire(mutex);
}

bool goro_mutex_trylock(goro_mutex *mutex)
{
    runtime_poll();
    bool locked = mutex_try_acquire((Mutex *)mutex);
    if (locked)
        edge_acquire(mutex);
    return locked;
}

void goro_mutex_unlock(goro_mutex *mutex)
{
    edge_release(mutex);
    if (LIKELY(mutex_try_release((Mutex *)mutex)))
        runtime_poll();
    else
        unlock_slowly((Mutex *)mutex);
}
