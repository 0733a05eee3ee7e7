/* Wait groups. The count and a flag for waiters share a word, so the one that takes the count to
 * zero learns in the same step whether anyone waits. If nobody does, it has finished with the
 * group; if somebody does, the group lives at least until that one is woken. */
#include "core/cancel.h"
#include "core/sanitizer/sanitizer.h"
#include "sched/api/spawn.h"
#include "sync/guard.h"

#include <goro/sync.h>

#include <limits.h>

enum {
    HAS_WAITERS = 1, /* changes under the guard */
    ONE_TASK = 2
};

typedef struct __attribute__((may_alias)) WaitGroup {
    _Atomic int64_t state;
    WaitQueue waiters; /* under the guard */
} WaitGroup;
_Static_assert(sizeof(WaitGroup) <= sizeof(goro_wg), "the public size is frozen");

/* Returns true if the caller must release the waiters. */
ALWAYS_INLINE bool adjust(WaitGroup *group, int delta)
{
    int64_t change = (int64_t)delta * ONE_TASK;
    /* Release: pairs with the loads in wait_for_zero. Acquire: the one that wakes the waiters
     * passes on what the others did. */
    int64_t before = atomic_fetch_add_explicit(&group->state, change, memory_order_acq_rel);
    int64_t after = before + change;
    if (UNLIKELY(after < 0))
        fatal("negative wait group counter");
    if (UNLIKELY(after / ONE_TASK > INT_MAX))
        fatal("wait group counter overflow");
    if (UNLIKELY(before == HAS_WAITERS && delta > 0))
        fatal("wait group reused before its wait has returned");
    return after == HAS_WAITERS && delta != 0;
}

static NOINLINE void release_waiters(Goroutine *self, WaitGroup *group)
{
    GoroutineList woken = {0};
    guard_acquire(group);
    wait_queue_claim_all(&group->waiters, &woken);
    /* Release: pairs with the first load in wait_for_zero. */
    atomic_fetch_and_explicit(&group->state, ~(int64_t)HAS_WAITERS, memory_order_release);
    guard_release(group);
    wake_list(self, &woken);
}

/* Inside the runtime, so that a waiter is never held up by a preempted releaser. */
ALWAYS_INLINE void add(goro_wg *wg, int delta)
{
    Goroutine *self = runtime_enter();
    if (delta < 0)
        edge_release(wg);
    if (UNLIKELY(adjust((WaitGroup *)wg, delta)))
        release_waiters(self, (WaitGroup *)wg);
    runtime_leave(self);
}

void goro_wg_add(goro_wg *wg, int delta)
{
    add(wg, delta);
}

void goro_wg_done(goro_wg *wg)
{
    add(wg, -1);
}

/* With the guard held. Returns false if there is nothing to wait for. */
static bool announce_waiter(WaitGroup *group)
{
    /* Acquire: pairs with the addition in adjust. */
    int64_t state = LOAD_ACQUIRE(&group->state);
    while (state != 0) {
        if (atomic_compare_exchange_weak_explicit(&group->state, &state, state | HAS_WAITERS,
                                                  memory_order_acquire, memory_order_acquire))
            return true;
    }
    return false;
}

/* With the guard held. Returns false if the count has reached zero, so that a releaser is on its
 * way: HAS_WAITERS must then stay, or a later wait would let the group be freed under it. */
static bool try_withdraw(WaitGroup *group, Waiter *waiter)
{
    if (!waiter_is_queued(waiter))
        return true;
    bool alone = waiter == wait_queue_first(&group->waiters) && !waiter->next;
    wait_queue_remove(&group->waiters, waiter);
    int64_t state = LOAD_RELAXED(&group->state);
    while (state != HAS_WAITERS) {
        /* Release: pairs with the first load in wait_for_zero; this may be our last touch. */
        if (!alone ||
            atomic_compare_exchange_weak_explicit(&group->state, &state, state - HAS_WAITERS,
                                                  memory_order_release, memory_order_relaxed))
            return true;
    }
    wait_queue_append(&group->waiters, waiter, waiter->goroutine);
    return false;
}

static COLD void withdraw(WaitGroup *group, Waiter *waiter)
{
    for (unsigned round = 0;; back_off(&round)) {
        guard_acquire(group);
        bool left = try_withdraw(group, waiter);
        guard_release(group);
        if (left)
            return;
    }
}

ALWAYS_INLINE int wait_for_zero(Goroutine *self, WaitGroup *group, unsigned flags)
{
    /* Acquire: pairs with adjust and release_waiters. */
    if (LOAD_ACQUIRE(&group->state) != 0) {
        guard_acquire(group);
        if (announce_waiter(group)) {
            Waiter waiter;
            wait_begin(self, WAIT_GROUP, (uintptr_t)group, flags);
            wait_queue_append(&group->waiters, &waiter, self);
            guard_release(group);
            int result = wait_park(self, NEVER);
            if (flags && result != 0) {
                withdraw(group, &waiter);
                return result;
            }
        } else {
            guard_release(group);
        }
    }
    edge_acquire(group); /* goro_wg_go's tasks release it as they end */
    return 0;
}

void goro_wg_wait(goro_wg *wg)
{
    Goroutine *self = runtime_enter();
    wait_for_zero(self, (WaitGroup *)wg, 0);
    runtime_leave(self);
}

int goro_wg_wait_cancellable(goro_wg *wg)
{
    Goroutine *self = runtime_enter();
    int result = cancel_check(self);
    if (result == 0)
        result = wait_for_zero(self, (WaitGroup *)wg, WAIT_CANCELLABLE);
    runtime_leave(self);
    return result;
}

static void finish_task(Goroutine *self)
{
    WaitGroup *group = (WaitGroup *)self->owner.group;
    if (UNLIKELY(adjust(group, -1)))
        release_waiters(self, group);
}

int goro_wg_go(goro_wg *wg, void (*fn)(void *), void *arg)
{
    static const GoroutineKind task = {.finish = finish_task};
    if (!wg || !fn)
        return -EINVAL;
    adjust((WaitGroup *)wg, 1);
    int result = goroutine_spawn(&(SpawnRequest){
        .entry.plain = fn,
        .arg = arg,
        .kind = &task,
        .owner.group = wg,
        .creator_pc = CALLER_PC(),
    });
    if (UNLIKELY(result != 0))
        goro_wg_done(wg);
    return result;
}
