#include "sched/threads/sysmon.h"

#include "base/hooks.h"
#include "base/settings.h"
#include "core/observe.h"
#include "os/clock.h"
#include "os/thread.h"
#include "poll/poller.h"
#include "sched/procs/idle.h"
#include "sched/procs/reserve.h"
#include "sched/procs/resize.h"
#include "sched/procs/spare.h"
#include "sched/procs/stranded.h"
#include "sched/procs/watch.h"
#include "sched/run/preempt.h"
#include "sched/state/driver.h"
#include "sched/state/mailbox.h"
#include "sched/threads/round.h"
#include "sched/threads/schedtrace.h"
#include "sched/threads/spawner.h"

/* What it remembers from round to round. */
typedef struct Monitor {
    Round round;
    int64_t fast_tick;  /* grows from SYSMON_FAST_TICK while no thread is found blocked */
    int64_t paid_until; /* the token bucket of ROUND_PRICE */
    uint64_t activity;  /* as of the last round */
    bool slept_through; /* it was dormant, and nobody had to wake it */
    Sweep sweep;
    bool chasing;
    int64_t chase_at;
    int64_t follow_at;
    int64_t retire_at;
    int64_t inspect_at; /* for a deadlock; 0 after any activity */
} Monitor;

static bool anything_is_watched_for(void)
{
    return sched_earliest_timer() != NEVER || poller_has_waiters();
}

bool sched_is_stalled(void)
{
    /* The timers are read outside the lock, so nothing may have run since. */
    uint64_t activity = atomic_load_explicit(&sched.activity, memory_order_seq_cst);
    sched_lock();
    bool idle_before = driver->is_idle();
    sched_unlock();
    if (!idle_before || anything_is_watched_for())
        return false;
    sched_lock();
    bool stalled = driver->is_idle() && sched.without_p == 0 && !watch_may_wake_somebody();
    sched_unlock();
    return stalled && atomic_load_explicit(&sched.activity, memory_order_seq_cst) == activity;
}

/* Without CPU-time timers, a thread without a P that runs again has to be found and signalled.
 * Returns whether there is any such thread. */
static bool chase_untimed_threads(void)
{
    if (!LOAD_RELAXED(&sched.lacks_cpu_timers))
        return false;
    bool any = false;
    for (Machine *m = machine_first(); m && settings.async_preempt; m = m->all_next) {
        if (machine_state(m) != M_WITHOUT_P || LOAD_RELAXED(&m->cpu_timer) >= 0 ||
            LOAD_RELAXED(&m->blocking))
            continue;
        any = true;
        int64_t used = os_thread_cpu_time(LOAD_RELAXED(&m->tid));
        if (used - m->preempt_cpu_time > SYSMON_TICK &&
            os_thread_activity(LOAD_RELAXED(&m->tid)) != THREAD_ASLEEP)
            preempt_request(m, LOAD_RELAXED(&m->runs) - 1);
        m->preempt_cpu_time = used;
    }
    return any;
}

static bool new_goroutines_wait(void)
{
    WorkSet work = LOAD_RELAXED(&sched.goroutines_pending);
    for (int id = sched_limit() - 1; id >= 0; id--)
        work |= proc_local_work(sched_proc(id));
    return work & WORK_SET(WORK_NEW);
}

static void review_convoy(int64_t elapsed)
{
    if (!sched_has_trouble(TROUBLE_CONVOY) || !new_goroutines_wait())
        return;
    sched_lock();
    convoy_review(&sched.convoy, elapsed);
    sched_unlock();
}

/* Each chore is short. Returns whether one of them needs the next round. */
static bool do_chores(Monitor *monitor)
{
    int64_t now = monitor->round.now;
    review_convoy(monitor->round.elapsed);
    reserve_readmit(RUN_QUEUE_SIZE / 4);
    monitor->retire_at = spare_retire(now);
    spawner_request_trim(false);
    if (now >= monitor->follow_at) {
        resize_follow_default();
        monitor->follow_at = now + DEFAULT_PROCS_PERIOD;
    }
    if (now >= monitor->chase_at) {
        monitor->chasing = chase_untimed_threads();
        monitor->chase_at = now + TIME_SLICE / 2;
    }
    bool sweeping = stranded_sweep(&monitor->sweep, now);
    return resize_move_timers() || monitor->chasing || sweeping;
}

/* Returns how soon to look again. */
static int64_t look_for_deadlock(void)
{
    /* A watcher with nothing left to wait for may hold goroutines that it has just woken, and only
     * by coming back does it show that it has none. */
    sched_lock();
    bool in_doubt = watch_may_wake_somebody();
    if (in_doubt)
        watch_interrupt();
    sched_unlock();
    if (in_doubt)
        return DEADLOCK_PATIENCE;
    return sched_is_stalled() ? hooks.stalled() : NEVER;
}

/* Returns when to come back for that, which is never while something could end a wait. */
static int64_t inspect(Monitor *monitor)
{
    int64_t now = monitor->round.now;
    if (anything_is_watched_for()) {
        monitor->inspect_at = 0;
        return NEVER;
    }
    if (!monitor->inspect_at)
        monitor->inspect_at = now + DEADLOCK_PATIENCE;
    else if (now >= monitor->inspect_at)
        monitor->inspect_at = time_after(now, look_for_deadlock());
    return monitor->inspect_at;
}

/* What was asked for during the round is put off a little, so that rounds never run back to back.
 */
static void plan_wake(int64_t time, int64_t now)
{
    int64_t asked = atomic_exchange_explicit(&sysmon.wake_at, time, memory_order_relaxed);
    sysmon_wake_by(time_max(asked, now + LOAN_PATIENCE));
}

static void sleep_as_planned(void)
{
    do
        note_sleep(&sysmon.note, LOAD_RELAXED(&sysmon.wake_at));
    while (os_now() < LOAD_RELAXED(&sysmon.wake_at));
}

/* Returns false if there is something to do, or has been since monitor->activity was read. */
static bool go_dormant(const Monitor *monitor)
{
    sched_lock();
    /* Stay awake to poll if no thread is left to: what that wakes may be pinned, and need none. */
    bool idle = driver->is_idle() && (LOAD_RELAXED(&sched.watcher_polls) || !poller_has_waiters());
    if (idle)
        atomic_store_explicit(&sysmon.dormant, true, memory_order_seq_cst);
    sched_unlock();
    return idle && atomic_load_explicit(&sched.activity, memory_order_seq_cst) == monitor->activity;
}

static void lie_dormant(Monitor *monitor)
{
    int64_t now = monitor->round.now;
    spawner_request_trim(true);
    /* Come a tick after the first timer, so that the thread which fires it need not wake sysmon. */
    int64_t until = time_min(time_after(sched_earliest_timer(), SYSMON_TICK), monitor->retire_at);
    until = time_min(time_min(until, inspect(monitor)), schedtrace_tick(now));
    until = time_max(until, now + SYSMON_TICK);
    plan_wake(until, now);
    if (!go_dormant(monitor))
        sysmon_wake_by(now + SYSMON_TICK);
    sleep_as_planned();
    STORE_RELAXED(&sysmon.dormant, false);
    monitor->slept_through = LOAD_RELAXED(&sysmon.wake_at) == until;
}

static int64_t next_round(Monitor *monitor)
{
    const Round *round = &monitor->round;
    int64_t now = round->now;
    monitor->fast_tick =
        round->retook ? SYSMON_FAST_TICK : time_min(2 * monitor->fast_tick, SYSMON_TICK);
    monitor->paid_until = time_min(time_max(monitor->paid_until, now - ROUND_ALLOWANCE), now) +
                          (round->retook || round->lent ? -ROUND_PRICE : ROUND_PRICE);
    STORE_RELAXED(&sysmon.takes_hints, monitor->paid_until < now);
    int64_t early = time_min(round->look_at, now + monitor->fast_tick);
    return time_min(now + SYSMON_TICK, time_max(early, monitor->paid_until));
}

void sysmon_run(void)
{
    Monitor monitor = {.round.now = os_now(), .fast_tick = SYSMON_TICK};
    Round *round = &monitor.round;
    monitor.follow_at = round->now + DEFAULT_PROCS_PERIOD;
    for (;;) {
        STORE_RELAXED(&sysmon.wake_at, NEVER);
        observe(EVENT_SYSMON_ROUND, NULL, 1);
        int64_t now = os_now();
        round->elapsed = time_min(now - round->now, SYSMON_TICK * 2);
        round->now = now;
        uint64_t activity = atomic_load_explicit(&sched.activity, memory_order_seq_cst);
        bool was_quiet = activity == monitor.activity;
        monitor.activity = activity;
        if (!was_quiet)
            monitor.inspect_at = 0;

        bool has_chores = do_chores(&monitor);
        round_over_procs(round);
        observe(EVENT_SYSMON_ROUND, NULL, 0);

        if (!round->busy && !has_chores && (was_quiet || monitor.slept_through)) {
            lie_dormant(&monitor);
        } else {
            monitor.slept_through = false;
            plan_wake(time_min(next_round(&monitor), schedtrace_tick(now)), now);
            sleep_as_planned();
        }
    }
}

static void sysmon_main(Machine *unused)
{
    (void)unused;
    os_thread_set_name("goro-sysmon");
    STORE_RELAXED(&sched.sysmon_tid, os_thread_id());
    os_thread_set_prompt();
    os_thread_set_punctual();
    driver->run_sysmon();
}

int sysmon_start(void)
{
    return os_thread_start(sysmon_main, NULL);
}
