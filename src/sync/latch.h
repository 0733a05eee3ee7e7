/* Something that happens once, and that others wait for. Used inside the runtime. */
#pragma once

#include "sync/guard.h"

/* Zeroed is shut. Its guard covers it. */
typedef struct Latch {
    WaitQueue waiters;
    bool open;
} Latch;

/* Returns as guard_wait does. After 0, the caller may free the latch. */
static inline int latch_wait(Goroutine *self, Latch *latch, WaitReason reason, unsigned flags)
{
    guard_acquire(latch);
    if (!latch->open)
        return guard_wait(self, latch, &latch->waiters, reason, flags);
    guard_release(latch);
    return 0;
}

static inline void latch_open(Goroutine *self, Latch *latch)
{
    GoroutineList woken = {0};
    guard_acquire(latch);
    latch->open = true;
    wait_queue_claim_all(&latch->waiters, &woken);
    guard_release(latch);
    wake_list(self, &woken);
}
