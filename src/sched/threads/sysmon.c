#include "sched/threads/sysmon.h"

#include "base/hooks.h"
#include "base/settings.h"
#include "os/clock.h"
#include "os/thread.h"
#include "poll/poller.h"
#include "sched/procs/idle.h"
#include "sched/procs/resize.h"
#include "sched/run/preempt.h"
#include "sched/state/driver.h"
#include "sched/state/mailbox.h"
#include "sched/threads/patrol.h"
#include "sched/threads/schedtrace.h"
#include "sched/threads/spawner.h"

/* A round costs some 20 us of CPU. Rounds ahead of the tick come out of an allowance that is topped
 * up at one per ROUND_PRICE, which keeps sysmon to a few percent of a core. A round that frees a P
 * has paid for itself. */
#define ROUND_PRICE (SYSMON_TICK * 3 / 4)
#define ALLOWANCE (200 * ROUND_PRICE)

#define DEFAULT_PROCS_PERIOD (1 * SECOND)

bool sched_is_stalled(void)
{
    sched_lock();
    bool stalled = driver->is_idle() && sched.strays == 0 && sched_earliest_timer() == NEVER &&
                   !poller_has_waiters() && !LOAD_RELAXED(&sched.poll_watcher);
    sched_unlock();
    return stalled;
}

/* Without CPU-time timers, a stray that runs again has to be found and signalled. Returns whether
 * there is any such stray. */
static bool chase_untimed_strays(void)
{
    bool any = false;
    for (Machine *m = machine_first(); m && settings.async_preempt; m = m->all_next) {
        if (machine_state(m) != M_STRAY || LOAD_RELAXED(&m->cpu_timer) >= 0 ||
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

/* Under sched.lock: whether there is a timer or a descriptor to watch, and no sleeping worker to do
 * it. One may never come, and yet a goroutine that has a thread of its own could run. */
static bool is_only_watcher(void)
{
    return !sched.cached && !LOAD_RELAXED(&sched.poll_watcher) &&
           (sched_earliest_timer() != NEVER || poller_has_waiters());
}

/* Returns false if something has happened since `activity` was read. */
static bool go_dormant(uint64_t activity)
{
    sched_lock();
    bool idle = driver->is_idle() && !is_only_watcher();
    if (idle)
        atomic_store_explicit(&sysmon.dormant, true, memory_order_seq_cst);
    sched_unlock();
    return idle && atomic_load_explicit(&sched.activity, memory_order_seq_cst) == activity;
}

/* Returns how soon to look again. */
static int64_t look_for_deadlock(void)
{
    /* A thread in the poller with nobody to wait for may hold goroutines that it has just woken,
     * and only by coming out does it show that it has none. */
    if (LOAD_RELAXED(&sched.poll_watcher) && !poller_has_waiters()) {
        poller_interrupt();
        return SYSMON_SLOW_TICK;
    }
    return sched_is_stalled() ? hooks.stalled() : NEVER;
}

/* Returns when there is activity again. */
static void lie_dormant(uint64_t activity)
{
    if (go_dormant(activity)) {
        idle_recheck();
        spawner_request_trim(true);
        int64_t inspect_at = 0;
        while (LOAD_RELAXED(&sysmon.dormant)) {
            if (os_now() >= inspect_at) {
                int64_t delay = look_for_deadlock();
                inspect_at = time_after(os_now(), delay);
            }
            doorbell_wait(&sysmon.doorbell, time_min(inspect_at, schedtrace_tick(os_now())));
        }
    }
    STORE_RELAXED(&sysmon.dormant, false);
}

/* A P may start just after the round has found it idle, so requests must count from here on. */
static void begin_round(void)
{
    STORE_RELAXED(&sysmon.wake_at, NEVER);
    /* Partner: the fences in idle_offer_timer and idle_leave_timers. */
    atomic_thread_fence(memory_order_seq_cst);
}

/* What was asked for during the round can wait for the next tick, but no longer. */
static void sleep_until(int64_t time, int64_t next_tick)
{
    int64_t asked = atomic_exchange_explicit(&sysmon.wake_at, time, memory_order_relaxed);
    sysmon_wake_by(time_max(asked, next_tick));
    do
        doorbell_wait(&sysmon.doorbell, LOAD_RELAXED(&sysmon.wake_at));
    while (os_now() < LOAD_RELAXED(&sysmon.wake_at));
}

typedef struct Pace {
    int64_t tick;
    int64_t fast_tick;
    int64_t paid_until;
} Pace;

static int64_t next_round(Pace *pace, const Patrol *round)
{
    int64_t now = round->now;
    pace->tick = round->busy ? SYSMON_TICK : time_min(2 * pace->tick, SYSMON_SLOW_TICK);
    pace->fast_tick =
        round->retook ? SYSMON_FAST_TICK : time_min(2 * pace->fast_tick, SYSMON_SLOW_TICK);
    pace->paid_until = time_min(time_max(pace->paid_until, now - ALLOWANCE), now) +
                       (round->retook ? -ROUND_PRICE : ROUND_PRICE);
    STORE_RELAXED(&sysmon.takes_hints, pace->paid_until < now);
    int64_t early = time_min(round->look_at, now + pace->fast_tick);
    return time_min(now + pace->tick, time_max(early, pace->paid_until));
}

void sysmon_run(void)
{
    Patrol round = {.now = os_now()};
    Pace pace = {.tick = SYSMON_TICK, .fast_tick = SYSMON_SLOW_TICK};
    int64_t follow_at = round.now + DEFAULT_PROCS_PERIOD;
    int64_t chase_at = 0;
    bool chasing = false;
    uint64_t seen_activity = 0;
    for (;;) {
        begin_round();
        int64_t now = os_now();
        round.elapsed = time_min(now - round.now, SYSMON_TICK * 2);
        round.now = now;
        patrol(&round);
        spawner_request_trim(false);
        if (now >= follow_at) {
            resize_follow_default();
            follow_at = now + DEFAULT_PROCS_PERIOD;
        }
        if (now >= chase_at) {
            chasing = chase_untimed_strays();
            chase_at = now + (chasing ? TIME_SLICE / 2 : SYSMON_SLOW_TICK);
        }

        uint64_t activity = LOAD_RELAXED(&sched.activity);
        if (!round.busy && !chasing && pace.tick == SYSMON_SLOW_TICK && activity == seen_activity) {
            lie_dormant(activity);
            pace.tick = SYSMON_TICK / 2;
            round.now = os_now();
        }
        seen_activity = activity;
        sleep_until(time_min(next_round(&pace, &round), schedtrace_tick(round.now)),
                    round.now + SYSMON_TICK);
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
