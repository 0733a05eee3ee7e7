/* goro_yield. The caller waits behind the new goroutines, unless it has used much CPU: a long job
 * is busy, however often it yields. */
#include "os/thread.h"
#include "sched/run/dispatch.h"
#include "sched/run/gate.h"
#include "sched/run/pin.h"
#include "sched/state/driver.h"
#include "sched/state/quiet.h"

#include <goro/goroutine.h>

ALWAYS_INLINE WorkClass class_after_yield(const Goroutine *self)
{
    return LOAD_RELAXED(&self->debt) < DEBT_MAX ? WORK_NEW : WORK_BUSY;
}

static void queue_yielder(Machine *m, Proc *p, Goroutine *self, bool pinned)
{
    /* A goroutine that has just started others waits behind them, or a loop of spawn and yield
     * would grow the queue without bound. */
    WorkClass work_class = m->has_spawned ? WORK_NEW : class_after_yield(self);
    /* But it has started, and must not be held up with those that wait for a thread. */
    if (pinned || LOAD_RELAXED(&sched.threads_exhausted) || sched_has_trouble(TROUBLE_CONVOY)) {
        if (work_class == WORK_NEW)
            shares_give_way(&p->shares, WORK_BUSY);
        work_class = WORK_BUSY;
    }
    bool global_has_others = sched_pending() & WORK_SET(work_class);
    if (!global_has_others && !(proc_local_work(p) & WORK_SET(work_class)))
        shares_give_way(&p->shares, work_class);

    m->has_spawned = false;
    goroutine_ready(p, self, G_RUNNING);
    /* As in Go, busy ones go to the global queue, so that they share all the Ps evenly. */
    if (global_has_others || (work_class == WORK_BUSY && !proc_makes_short_runs(p)))
        queue_put_global(work_class, self);
    else
        queue_put_in(p, work_class, self);
}

static NOINLINE void yield_slowly(Machine *m, Proc *p, Goroutine *self)
{
    driver->note_yield(self);
    if (!p) {
        os_thread_yield();
        return;
    }
    if (world_is_stopped_by(m))
        return;
    if (run_queue_is_empty(&p->queue) && !sched_pending() && !LOAD_RELAXED(&p->lender) &&
        (--p->until_checkpoint > 0 || !checkpoint(p, self))) {
        ADD_RELAXED(&m->runs, 1);
        return;
    }
    bool keeps_thread = pin_is_needed(m);
    queue_yielder(m, p, self, keeps_thread && (!m->in_main || machine_is_pinned(m)));
    proc_force_checkpoint(p);
    if (keeps_thread) {
        pin_park(self);
        return;
    }
    switch_to_successor(m, p, self);
}

void goro_yield(void)
{
    Goroutine *self = runtime_enter();
    Machine *m = self->m;
    Proc *p = machine_proc(m);
    WorkClass work_class = class_after_yield(self);
    if (UNLIKELY(!p || !proc_makes_short_runs(p) || ring_is_empty(&p->queue.rings[work_class]) ||
                 m->has_spawned || sched_starts() != STARTS_OPEN || pin_is_needed(m))) {
        yield_slowly(m, p, self);
    } else {
        goroutine_ready(p, self, G_RUNNING);
        queue_put_in(p, work_class, self);
        Goroutine *next = successor(m, p, self);
        if (LIKELY(next != self))
            switch_away(m, self, next);
    }
    runtime_leave(self);
}
