#include "sched/threads/patrol.h"

#include "base/settings.h"
#include "core/clock.h"
#include "os/thread.h"
#include "poll/poller.h"
#include "sched/procs/checkpoint.h"
#include "sched/procs/loan.h"
#include "sched/procs/queue.h"
#include "sched/procs/resize.h"
#include "sched/procs/retake.h"
#include "sched/run/preempt.h"

/* Long enough to tell a goroutine that is about to finish from one that is not. */
#define SECOND_LOOK (50 * MICROSECOND)

#define LONGEST_SLICE (5 * TIME_SLICE)

/* A thread that runs this long after being asked to stop has SIGURG blocked, or is in the kernel.
 */
#define DEAF_AFTER (4 * TIME_SLICE + 10 * MILLISECOND)

static void look_again(Patrol *round, int64_t at)
{
    round->look_at = time_min(round->look_at, at);
}

/* Whether m has run the same goroutine since the last round. */
static bool is_stalled(const Machine *m)
{
    return m && m->run_length > 0 && m->seen_run == LOAD_RELAXED(&m->runs);
}

static void note_progress(Patrol *round, Proc *p, Machine *m)
{
    uint32_t run = LOAD_RELAXED(&m->runs);
    if (proc_is_brisk(p) && (int64_t)(run - m->seen_run) * 2 * BRISK_RUN < round->elapsed) {
        STORE_RELAXED(&p->brisk, false);
        machine_request(m, ATTEND_REVIEW);
    }
    if (run != m->seen_run) {
        m->seen_run = run;
        m->run_length = 0;
        m->preempt_cpu_time = 0;
    } else {
        if (m->run_length < SYSMON_TICK && m->run_length + round->elapsed >= SYSMON_TICK)
            m->slice_cpu_time = os_thread_cpu_time(LOAD_RELAXED(&m->tid));
        m->run_length += round->elapsed;
    }
    if (m->run_length >= SYSMON_TICK)
        round->hogs_until = round->now + 2 * TIME_SLICE;
}

/* Running Ps fire their own timers, and a sleeping thread watches them while a P is idle. */
static void fire_neglected_timers(Patrol *round, Proc *p, GoroutineList *woken)
{
    int64_t earliest = timer_heap_earliest(&p->timers);
    if (earliest == NEVER)
        return;
    int64_t now = clock_now();
    bool watched =
        LOAD_RELAXED(&sched.idle_count) && LOAD_RELAXED(&sched.watched_until) <= earliest;
    const Machine *m = LOAD_RELAXED(&p->m);
    bool neglected = !watched && (!m || is_stalled(m));
    if (earliest <= (neglected ? now : now - SYSMON_TICK)) {
        timer_heap_fire(&p->timers, now, woken);
        earliest = timer_heap_earliest(&p->timers);
    }
    if (!watched && round->now < round->hogs_until)
        look_again(round, earliest > now ? earliest : now + SECOND_LOOK);
}

static bool is_blocked(const Machine *m)
{
    if (LOAD_RELAXED(&m->in_runtime))
        return false;
    /* A marked call is taken at its word, once it has lasted. */
    if (LOAD_RELAXED(&m->blocking) && is_stalled(m))
        return true;
    /* The CPU clock is a cheap filter, but cannot tell blocked from waiting for a core. */
    int tid = LOAD_RELAXED(&m->tid);
    int64_t used = os_thread_cpu_time(tid);
    if (os_thread_cpu_time(tid) != used)
        return false;
    if (LOAD_RELAXED(&m->blocking))
        return true;
    ThreadActivity activity = os_thread_activity(tid);
    return activity == THREAD_ASLEEP || (activity == THREAD_UNKNOWN && is_stalled(m));
}

static bool others_wait_for(const Proc *p)
{
    return !run_queue_is_empty(&p->queue) || sched_pending() || LOAD_RELAXED(&p->lender);
}

static void end_slice(Machine *m, Proc *p)
{
    int64_t used = os_thread_cpu_time(LOAD_RELAXED(&m->tid));
    /* Time spent waiting for a core is made up for, within reason. */
    if (used - m->slice_cpu_time < TIME_SLICE * 3 / 4 && m->run_length < LONGEST_SLICE)
        return;
    bool answered = !(LOAD_RELAXED(&m->attention) & ATTEND_PREEMPT);
    if (answered || !m->preempt_cpu_time)
        m->preempt_cpu_time = used;
    /* The other Ps are busy, and steal only when they have nothing to do. */
    bool immune = !settings.async_preempt || LOAD_RELAXED(&m->preempt_off);
    if (immune && !answered && LOAD_RELAXED(&sched.count) > 1)
        queue_rescue(p);
    if (used - m->preempt_cpu_time >= DEAF_AFTER && !immune)
        (void)retake(m, p);
    else
        preempt_request(m, m->seen_run);
}

static void watch_holder(Patrol *round, Proc *p, Machine *m)
{
    if (proc_is_removed(p)) {
        resize_evict(p);
        /* That leaves the P where it is if there are no signals to stop a running thread with. */
        if (!settings.async_preempt && is_blocked(m))
            round->retook |= retake(m, p);
        return;
    }
    loan_review(p);
    bool wanted = others_wait_for(p) && !LOAD_RELAXED(&sched.idle_count);
    bool slice_over = m->run_length >= TIME_SLICE;
    /* With nobody waiting, a blocked thread still loses its P in the end, so that we can sleep. */
    if ((wanted || slice_over) && !proc_is_brisk(p) && is_blocked(m))
        round->retook |= retake(m, p);
    else if (wanted && slice_over)
        end_slice(m, p);
}

static void lend_for_urgent(Patrol *round)
{
    if (!(sched_pending() & PENDING_URGENT) || LOAD_RELAXED(&sched.idle_count) ||
        !settings.async_preempt)
        return;
    bool undecided = false;
    for (int id = sched_limit() - 1; id >= 0; id--) {
        Proc *p = sched_proc(id);
        Machine *m = LOAD_RELAXED(&p->m);
        if (!is_stalled(m))
            undecided = true;
        else if (loan_start(m, p, round->now))
            return;
    }
    if (undecided)
        look_again(round, round->now + SECOND_LOOK);
}

void patrol(Patrol *round)
{
    round->busy = round->retook = false;
    round->look_at = NEVER;
    int limit = sched_limit();
    GoroutineList woken = {0};
    for (int id = 0; id < limit; id++) {
        Proc *p = sched_proc(id);
        Machine *m = LOAD_RELAXED(&p->m);
        round->busy |= proc_state(p) == P_RUNNING;
        if (m)
            note_progress(round, p, m);
        fire_neglected_timers(round, p, &woken);
    }
    if (checkpoint_poll_due(round->now + POLL_PERIOD / 2)) {
        STORE_RELAXED(&sched.polled_at, round->now);
        poller_poll(0, &woken);
    }
    make_runnable(NULL, &woken);
    queue_urgent(&woken);
    lend_for_urgent(round);

    for (int id = 0; id < limit; id++) {
        Proc *p = sched_proc(id);
        Machine *m = LOAD_RELAXED(&p->m);
        if (m && m->seen_run == LOAD_RELAXED(&m->runs))
            watch_holder(round, p, m);
    }
    if (round->busy && LOAD_RELAXED(&sched.idle_count) && !LOAD_RELAXED(&sched.spinning))
        idle_recheck();
}
