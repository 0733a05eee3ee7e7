/* The runtime's own lock. It is held only inside the runtime, where goro preempts nobody, and only
 * briefly, so waiters spin at first. Unlocking is a single store: it costs no locked instruction,
 * and the next holder may free the lock at once. Zeroed is unlocked.
 *
 * A store wakes nobody, so if the kernel preempts the holder, somebody has to poll. One waiter
 * does. The others sleep on a futex, and each poller wakes the next as it leaves. */
#pragma once

#include "base/fatal.h"
#include "base/jitter.h"

/* A thread takes locks in rising rank; it may hold several of one rank only where noted, in
 * address order. GORO_CHECKED builds check this. */
typedef enum LockRank {
    RANK_SCHED,
    RANK_TIMERS, /* several */
    RANK_CANCEL, /* several, outer scope first */
    RANK_OBJECT, /* channels, locks, descriptors; several */
    RANK_POOL,   /* stacks and records */
    RANK_LEAF,
    RANK_COUNT
} LockRank;

typedef union Lock {
    struct {
        _Atomic uint8_t held;
        _Atomic uint8_t polling; /* see core/lock.c */
    };
    _Atomic uint32_t word; /* both, for the futex */
} Lock;

void lock_contended(Lock *lock);

#ifdef GORO_CHECKED
void lock_rank_push(LockRank rank);
void lock_rank_pop(LockRank rank);
#else
#define lock_rank_push(rank) ((void)(rank))
#define lock_rank_pop(rank) ((void)(rank))
#endif

ALWAYS_INLINE void lock_acquire(Lock *lock, LockRank rank)
{
    jitter();
    lock_rank_push(rank);
    /* Acquire: pairs with the store in lock_release. */
    if (UNLIKELY(atomic_exchange_explicit(&lock->held, 1, memory_order_acquire)))
        lock_contended(lock);
}

ALWAYS_INLINE void lock_release(Lock *lock, LockRank rank)
{
    lock_rank_pop(rank);
    STORE_RELEASE(&lock->held, 0);
    jitter();
}

/* One step of waiting for another thread that is about to finish something: it spins, then yields,
 * then sleeps. *round starts at 0. */
void back_off(unsigned *round);
