/* Locks for objects that lie in the program's memory, in a table indexed by address.
 *
 * The program may free such an object as soon as its waiters have been released, but a waiter whose
 * scope ended its wait has yet to take itself out of the queue. It can still take this lock. If it
 * is in the queue then, the object is alive; whoever released the others dropped it otherwise. And
 * a releaser's last touch of the object may be the very store that lets somebody free it.
 *
 * Unrelated objects share guards, so hold one at a time. */
#pragma once

#include "base/hash.h"
#include "core/lock.h"
#include "sync/wait_queue.h"

enum {
    GUARD_BITS = 9,
    GUARD_COUNT = 1 << GUARD_BITS
};

typedef struct Guard {
    _Alignas(CACHE_LINE) Lock lock;
} Guard;

INTERNAL Guard guards[GUARD_COUNT];

static inline size_t guard_index(const void *object)
{
    return hash_bucket((uintptr_t)object, GUARD_BITS);
}

static inline void guard_acquire(const void *object)
{
    lock_acquire(&guards[guard_index(object)].lock, RANK_OBJECT);
}

static inline void guard_release(const void *object)
{
    lock_release(&guards[guard_index(object)].lock, RANK_OBJECT);
}

/* With the object's guard held, which it releases: waits at the back of the object's queue. Returns
 * 0 once woken, or the scope's reason, having left the queue. */
int guard_wait(Goroutine *self, const void *object, WaitQueue *queue, WaitReason reason,
               unsigned flags);
