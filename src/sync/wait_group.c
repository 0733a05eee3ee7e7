/* Wait groups. The count and a flag for waiters share a word, so the one that takes the count to
 * zero learns in the same step whether anyone waits. If nobody does, it has finished with the
 * group; if somebody does, the group lives at least until that one is woken. */
#include "core/lock.h"
#include "core/sanitizer/sanitizer.h"
#include "sched/api/spawn.h"
#include "sync/wait_queue.h"

#include <goro/sync.h>

#include <limits.h>

enum {
    HAS_WAITERS = 1, /* changes under the lock */
    ONE_TASK = 2
};

typedef struct __attribute__((may_alias)) WaitGroup {
    _Atomic int64_t state;
    Lock lock;
    WaitQueue waiters;
} WaitGroup;
_Static_assert(sizeof(WaitGroup) <= sizeof(goro_wg), "the public size is frozen");

/* Returns true if the caller must release the waiters. */
ALWAYS_INLINE bool adjust(WaitGroup *group, int delta)
{
    int64_t change = (int64_t)delta * ONE_TASK;
    /* Release: pairs with the loads in goro_wg_wait. Acquire: the one that wakes the waiters passes
     * on what the others did. */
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
    lock_acquire(&group->lock, RANK_OBJECT);
    wait_queue_claim_all(&group->waiters, &woken);
    /* Release: pairs with the first load in goro_wg_wait. */
    atomic_fetch_and_explicit(&group->state, ~(int64_t)HAS_WAITERS, memory_order_release);
    lock_release(&group->lock, RANK_OBJECT);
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

/* With the lock held. Returns false if there is nothing to wait for. */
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

void goro_wg_wait(goro_wg *wg)
{
    WaitGroup *group = (WaitGroup *)wg;
    Goroutine *self = runtime_enter();
    /* Acquire: pairs with adjust, and with release_waiters, which must have unlocked as well before
     * the caller may free the group. */
    if (LOAD_ACQUIRE(&group->state) != 0 || LOAD_ACQUIRE(&group->lock.held)) {
        lock_acquire(&group->lock, RANK_OBJECT);
        if (announce_waiter(group)) {
            Waiter waiter;
            wait_begin(self, WAIT_GROUP, (uintptr_t)wg, 0);
            wait_queue_append(&group->waiters, &waiter, self);
            lock_release(&group->lock, RANK_OBJECT);
            wait_park(self, NEVER);
        } else {
            lock_release(&group->lock, RANK_OBJECT);
        }
    }
    edge_acquire(wg); /* goro_wg_go's tasks release it as they end */
    runtime_leave(self);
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
