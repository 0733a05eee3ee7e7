#include "sched/procs/checkpoint.h"

#include "os/clock.h"
#include "sched/procs/idle.h"
#include "sched/procs/steal.h"
#include "sched/procs/usage.h"
#include "sched/procs/watch.h"
#include "sched/state/driver.h"

/* A window is GLOBAL_PERIOD switches. Its length tells whether p makes short runs. */
static void end_window(Proc *p)
{
    bool were_short = proc_makes_short_runs(p);
    int64_t limit = were_short ? SHORT_RUN : SHORT_RUN_WITH_THIEVES;
    bool are_short = p->now - p->window_start < p->window_switches * limit;
    p->window_start = p->now;
    p->window_switches = 0;
    p->global_due = ALL_WORK;
    if (are_short != were_short)
        STORE_RELAXED(&p->short_runs, are_short);

    /* Short runs keep a short queue from the idle Ps. Offer it if they have ended, or if it has not
     * moved in this window. */
    uint32_t heads = run_queue_progress(&p->queue);
    bool neglected = heads == p->seen_heads && p->now - p->offered_at >= OFFER_PERIOD;
    if (were_short && LOAD_RELAXED(&sched.idle_count) && run_queue_length(&p->queue) > 0 &&
        (!are_short || neglected)) {
        p->offered_at = p->now;
        idle_wake_proc(proc_local_work(p));
    }
    p->seen_heads = heads;
}

bool checkpoint(Proc *p, Goroutine *self)
{
    if (driver->decides_every_step) {
        p->until_checkpoint = p->checkpoint_interval = 1;
        return true;
    }
    Machine *m = LOAD_RELAXED(&p->m);
    usage_end_run(m, p, self, os_now());
    if (p->checkpoint_interval > 1) /* the fast path has served p's own queue since */
        p->global_went_last &= ~WORK_SET(proc_serving(p));
    p->window_switches += p->checkpoint_interval;
    if (p->window_switches >= GLOBAL_PERIOD)
        end_window(p);
    if (UNLIKELY(LOAD_RELAXED(&p->long_run_at) == p->now))
        steal_for_balance(m);

    bool on_reserve = m->on_reserve || sched_has_trouble(TROUBLE_RESERVE_IN_USE);
    bool unhindered = !LOAD_RELAXED(&p->lender) && sched_starts() != STARTS_CLOSED;
    p->until_checkpoint = p->checkpoint_interval =
        proc_makes_short_runs(p) && unhindered ? GLOBAL_PERIOD : 1;
    return on_reserve || timer_heap_earliest(&p->timers) <= p->now || proc_is_removed(p) ||
           watch_poll_is_due(p->now);
}

Goroutine *checkpoint_and_pick(Proc *p, Goroutine *self)
{
    if (checkpoint(p, self) || !pick_class(p) || pick_is_global(p))
        return NULL;
    return pick_local(p);
}
