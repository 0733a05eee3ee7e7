/* The weighted semaphore. Waiters are served strictly in order, so a large request is not starved
 * by small ones; whoever frees enough takes the units on the first waiter's behalf. */
#include "core/cancel.h"
#include "core/sanitizer/sanitizer.h"
#include "sync/guard.h"

#include <goro/sync.h>

/* Its guard covers it. */
typedef struct __attribute__((may_alias)) Semaphore {
    size_t size;
    size_t held; /* above `size` after that has shrunk */
    WaitQueue waiters;
} Semaphore;
_Static_assert(sizeof(Semaphore) <= sizeof(goro_sem), "the public size is frozen");

typedef struct SemaphoreWaiter {
    Waiter link;
    size_t weight;
    int result; /* set by whoever claims the wait */
} SemaphoreWaiter;

static bool has_room(const Semaphore *sem, size_t weight)
{
    return sem->held <= sem->size && weight <= sem->size - sem->held;
}

static bool try_take(Semaphore *sem, size_t weight)
{
    if (wait_queue_first(&sem->waiters) || !has_room(sem, weight))
        return false;
    sem->held += weight;
    return true;
}

/* Releases the guard. A waiter that no longer fits the size is refused when its turn comes. */
static void serve_waiters(Goroutine *self, Semaphore *sem)
{
    GoroutineList woken = {0};
    for (Waiter *first; (first = wait_queue_first(&sem->waiters));) {
        SemaphoreWaiter *waiter = CONTAINER_OF(first, SemaphoreWaiter, link);
        bool refused = waiter->weight > sem->size;
        if (!refused && !has_room(sem, waiter->weight))
            break;
        wait_queue_remove(&sem->waiters, first);
        if (!wait_claim(first->goroutine))
            continue;
        waiter->result = refused ? -EINVAL : 0;
        sem->held += refused ? 0 : waiter->weight;
        goroutine_list_push(&woken, first->goroutine);
    }
    guard_release(sem);
    wake_list(self, &woken);
}

static int acquire(Goroutine *self, Semaphore *sem, size_t weight)
{
    guard_acquire(sem);
    int result = weight > sem->size ? -EINVAL : 0;
    if (result != 0 || try_take(sem, weight)) {
        guard_release(sem);
        return result;
    }
    SemaphoreWaiter waiter = {.weight = weight};
    wait_begin(self, WAIT_SEMAPHORE, (uintptr_t)sem, WAIT_CANCELLABLE);
    wait_queue_append(&sem->waiters, &waiter.link, self);
    guard_release(sem);
    result = wait_park(self, NEVER);
    if (result == 0)
        return waiter.result;
    guard_acquire(sem);
    if (waiter_is_queued(&waiter.link)) {
        wait_queue_remove(&sem->waiters, &waiter.link);
        serve_waiters(self, sem); /* smaller requests may have been held back by this one */
    } else {
        guard_release(sem);
    }
    return result;
}

int goro_sem_acquire(goro_sem *sem, size_t n)
{
    Goroutine *self = runtime_enter();
    int result = sem ? cancel_check(self) : -EINVAL;
    if (result == 0)
        result = acquire(self, (Semaphore *)sem, n);
    if (result == 0)
        edge_acquire(sem);
    runtime_leave(self);
    return result;
}

bool goro_sem_try_acquire(goro_sem *sem, size_t n)
{
    Goroutine *self = runtime_enter();
    guard_acquire(sem);
    bool taken = try_take((Semaphore *)sem, n);
    guard_release(sem);
    if (taken)
        edge_acquire(sem);
    runtime_leave(self);
    return taken;
}

void goro_sem_release(goro_sem *sem, size_t n)
{
    Semaphore *semaphore = (Semaphore *)sem;
    Goroutine *self = runtime_enter();
    edge_release(sem);
    guard_acquire(sem);
    if (n > semaphore->held)
        fatal("release of more than a semaphore has given out");
    semaphore->held -= n;
    serve_waiters(self, semaphore);
    runtime_leave(self);
}

void goro_sem_resize(goro_sem *sem, size_t size)
{
    Semaphore *semaphore = (Semaphore *)sem;
    Goroutine *self = runtime_enter();
    edge_release(sem);
    guard_acquire(sem);
    semaphore->size = size;
    serve_waiters(self, semaphore);
    runtime_leave(self);
}
