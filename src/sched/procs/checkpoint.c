#include "sched/procs/checkpoint.h"

#include "core/clock.h"
#include "poll/poller.h"
#include "sched/procs/handoff.h"
#include "sched/procs/idle.h"
#include "sched/state/driver.h"
#include "sched/state/mailbox.h"

bool checkpoint_poll_due(int64_t now)
{
    return poller_has_waiters() && !LOAD_RELAXED(&sched.poll_watcher) &&
           now - LOAD_RELAXED(&sched.polled_at) >= POLL_PERIOD;
}

static void end_window(Proc *p)
{
    bool was_brisk = proc_is_brisk(p);
    bool brisk = p->now - p->window_start < p->window_switches * BRISK_RUN;
    p->window_start = p->now;
    p->window_switches = 0;
    p->global_turn = true;
    if (brisk != was_brisk)
        STORE_RELAXED(&p->brisk, brisk);
    if (brisk && !was_brisk)
        sysmon_expect(p->now); /* it must notice if we stall */

    /* What a brisk P kept to itself, and has not got round to, is for others after all. */
    uint64_t head = LOAD_RELAXED(&p->queue.head);
    bool neglected = head == p->seen_head && p->now - p->offered_at >= OFFER_PERIOD;
    if (was_brisk && LOAD_RELAXED(&sched.idle_count) && run_queue_length(&p->queue) > 0 &&
        (!brisk || neglected)) {
        p->offered_at = p->now;
        idle_wake_proc();
    }
    p->seen_head = head;
}

bool checkpoint(Proc *p)
{
    if (driver->decides_every_step)
        return true;
    p->now = os_now();
    /* Cut short, the interval's true length is unknown. */
    p->window_switches += p->until_checkpoint == 0 ? p->checkpoint_interval : 1;
    if (p->window_switches >= GLOBAL_PERIOD)
        end_window(p);
    if (p->now - p->global_seen_at >= TIME_SLICE)
        p->global_turn = true;

    if (p->slices != p->seen_slices || run_queue_length(&p->queue) == 0) {
        p->seen_slices = p->slices;
        p->chain_start = p->now;
    } else if (p->now - p->chain_start >= CHAIN_SLICE) {
        p->chain_over = true;
    }

    unsigned pending = sched_pending();
    if (p->global_turn && !(pending & PENDING_GLOBAL)) {
        p->global_turn = false;
        p->global_seen_at = p->now;
    }
    bool lent = LOAD_RELAXED(&p->lender) != NULL;
    p->until_checkpoint = p->checkpoint_interval = proc_is_brisk(p) && !lent ? GLOBAL_PERIOD : 1;

    bool chores = lent || p->global_turn || p->chain_over || (pending & PENDING_URGENT) ||
                  handoff_suspended_due(p, pending) || timer_heap_earliest(&p->timers) <= p->now ||
                  proc_is_removed(p) || checkpoint_poll_due(p->now);
    if (!chores)
        handoff_end_turn(p); /* the queues are having their turn */
    return chores;
}
