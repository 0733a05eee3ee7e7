#include "sched/procs/resize.h"

#include "base/settings.h"
#include "os/cpus.h"
#include "os/memory.h"
#include "sched/procs/handoff.h"
#include "sched/procs/loan.h"
#include "sched/procs/queue.h"
#include "sched/procs/retake.h"

#include <errno.h>

static int allocate_procs(int count)
{
    for (int id = 0; id < count; id++) {
        if (sched_proc(id))
            continue;
        Proc *p = os_map(sizeof *p);
        if (!p)
            return -ENOMEM;
        p->id = id;
        timer_heap_init(&p->timers);
        Proc *none = NULL;
        /* Release: pairs with the load in sched_proc. */
        if (!atomic_compare_exchange_strong_explicit(&sched.procs[id], &none, p,
                                                     memory_order_release, memory_order_relaxed))
            os_unmap(p, sizeof *p);
    }
    return 0;
}

void resize_destroy(Proc *p)
{
    queue_move_to_global(p);
    while (timer_heap_move_some(&p->timers, &sched_proc(0)->timers)) {
    }
    stack_cache_flush(&p->stacks);
    goroutine_cache_flush(&p->records);
    STORE_RELAXED(&p->brisk, false);
    proc_change(p, P_RUNNING, P_DEAD);

    int limit = sched_limit();
    while (proc_state(sched_proc(limit - 1)) == P_DEAD)
        limit--;
    STORE_RELEASE(&sched.limit, limit); /* pairs with the load in sched_limit */

    if (LOAD_RELAXED(&p->lender))
        loan_forgive(p);
}

static void destroy_removed_idle_procs(void)
{
    for (Proc **link = &sched.idle_procs; *link;) {
        Proc *p = *link;
        if (proc_is_removed(p)) {
            *link = p->next_idle;
            ADD_RELAXED(&sched.idle_count, -1);
            proc_change(p, P_IDLE, P_RUNNING);
            resize_destroy(p);
        } else {
            link = &p->next_idle;
        }
    }
}

/* Under sched.lock, with the records allocated. */
static void set_count(int count)
{
    STORE_RELAXED(&sched.count, count);
    if (count > sched_limit())
        STORE_RELEASE(&sched.limit, count); /* pairs with the load in sched_limit */
    for (int id = count - 1; id >= 0; id--) {
        Proc *p = sched_proc(id);
        if (proc_state(p) != P_DEAD)
            continue;
        proc_change(p, P_DEAD, P_RUNNING);
        Machine *suspended = handoff_take_suspended(p, false);
        if (suspended)
            handoff_give(p, suspended);
        else
            idle_proc_put(p);
    }
    destroy_removed_idle_procs();
}

void resize_evict(Proc *p)
{
    Machine *m = LOAD_RELAXED(&p->m);
    if (!m || !proc_is_removed(p))
        return;
    machine_request(m, ATTEND_REVIEW);
    if (settings.async_preempt)
        (void)retake(m, p);
}

/* Returns the old count, or -ENOMEM. */
static int resize(int count, bool by_user)
{
    int error = allocate_procs(count);
    if (error)
        return error;
    sched_lock();
    int old = LOAD_RELAXED(&sched.count);
    sched.procs_chosen |= by_user;
    if (by_user || !sched.procs_chosen)
        set_count(count);
    sched_unlock();
    for (int id = sched_limit() - 1; id >= count; id--)
        resize_evict(sched_proc(id));
    if (old > 0)
        idle_recheck();
    return old;
}

static int default_count(void)
{
    int count = os_cpu_allowance();
    return count < MAX_PROCS ? count : MAX_PROCS;
}

int resize_setup(void)
{
    bool chosen = settings.maxprocs > 0;
    int result = resize(chosen ? settings.maxprocs : default_count(), chosen);
    return result < 0 ? result : 0;
}

void resize_follow_default(void)
{
    sched_lock();
    bool chosen = sched.procs_chosen;
    sched_unlock();
    int count = chosen ? 0 : default_count();
    if (count > 0 && count != LOAD_RELAXED(&sched.count))
        (void)resize(count, false);
}

int resize_by_user(int count)
{
    return count ? resize(count, true) : LOAD_RELAXED(&sched.count);
}
