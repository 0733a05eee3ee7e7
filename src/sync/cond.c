/* Condition variables. A waiter queues before it unlocks the mutex, so it misses no signal. A
 * signal passes over waiters whose scope has claimed them, so none is wasted, and a waiter that a
 * signal has claimed or passed over never touches the variable again; see sync/guard.h. */
#include "core/cancel.h"
#include "core/sanitizer/sanitizer.h"
#include "sync/guard.h"
#include "sync/mutex.h"

typedef struct __attribute__((may_alias)) Cond {
    WaitQueue waiters;
} Cond;
_Static_assert(sizeof(Cond) <= sizeof(goro_cond), "the public size is frozen");

static int wait_for_signal(Goroutine *self, Cond *cond, Mutex *mutex)
{
    Waiter waiter;
    edge_release(mutex);
    guard_acquire(cond);
    wait_begin(self, WAIT_COND, (uintptr_t)cond, WAIT_CANCELLABLE);
    wait_queue_append(&cond->waiters, &waiter, self);
    guard_release(cond);
    Goroutine *next_holder = mutex_release(mutex);
    if (next_holder)
        wake(self, next_holder);

    int result = wait_park(self, NEVER);
    if (result != 0) {
        guard_acquire(cond);
        wait_queue_remove(&cond->waiters, &waiter);
        guard_release(cond);
    } else {
        edge_acquire(cond);
    }
    mutex_acquire(self, mutex, WAIT_MUTEX, 0);
    edge_acquire(mutex);
    return result;
}

int goro_cond_wait(goro_cond *cond, goro_mutex *mutex)
{
    Mutex *held = (Mutex *)mutex;
    Goroutine *self = runtime_enter();
    if (!(LOAD_RELAXED(&held->state) & MUTEX_LOCKED))
        fatal("goro_cond_wait with an unlocked mutex");
    int result = cancel_check(self);
    if (result == 0)
        result = wait_for_signal(self, (Cond *)cond, held);
    runtime_leave(self);
    return result;
}

/* The glance at the queue is safe: a waiter that the caller has to wake queued before an unlock
 * that the caller has since synchronised with. */

void goro_cond_signal(goro_cond *cond)
{
    Cond *variable = (Cond *)cond;
    Goroutine *self = runtime_enter();
    if (wait_queue_first(&variable->waiters)) {
        edge_release(cond);
        guard_acquire(variable);
        Waiter *waiter = wait_queue_claim(&variable->waiters);
        guard_release(variable);
        if (waiter)
            wake(self, waiter->goroutine);
    }
    runtime_leave(self);
}

void goro_cond_broadcast(goro_cond *cond)
{
    Cond *variable = (Cond *)cond;
    Goroutine *self = runtime_enter();
    if (wait_queue_first(&variable->waiters)) {
        GoroutineList woken = {0};
        edge_release(cond);
        guard_acquire(variable);
        wait_queue_claim_all(&variable->waiters, &woken);
        guard_release(variable);
        wake_list(self, &woken);
    }
    runtime_leave(self);
}
