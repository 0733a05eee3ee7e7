#include "sync/guard.h"

Guard guards[GUARD_COUNT];

int guard_wait(Goroutine *self, const void *object, WaitQueue *queue, WaitReason reason,
               unsigned flags)
{
    Waiter waiter;
    wait_begin(self, reason, (uintptr_t)object, flags);
    wait_queue_append(queue, &waiter, self);
    guard_release(object);
    int result = wait_park(self, NEVER);
    if (result != 0) {
        guard_acquire(object);
        wait_queue_remove(queue, &waiter);
        guard_release(object);
    }
    return result;
}
