#include "sched/state/mailbox.h"

#include "os/clock.h"

SysmonMailbox sysmon;
SpawnerMailbox spawner;

static void count_activity(void)
{
    /* Partner: the same order on `dormant` and `activity` in go_dormant. */
    atomic_fetch_add_explicit(&sched.activity, 1, memory_order_seq_cst);
}

static bool end_dormancy(void)
{
    return atomic_load_explicit(&sysmon.dormant, memory_order_seq_cst) &&
           atomic_exchange_explicit(&sysmon.dormant, false, memory_order_relaxed);
}

void sysmon_note_activity(void)
{
    count_activity();
    if (end_dormancy())
        sched_ring_later(&sysmon.doorbell);
}

static void note_activity_unlocked(void)
{
    count_activity();
    if (end_dormancy())
        doorbell_ring(&sysmon.doorbell);
}

void sysmon_note_thread_ends(void)
{
    note_activity_unlocked();
}

void sysmon_note_wait_for_good(Machine *m)
{
    /* It may have just woken a thread that a search for deadlock has already passed. Release: pairs
     * with machine_waits_for_good, so that such a search sees the count move. */
    count_activity();
    STORE_RELEASE(&m->endless_wait, true);
    note_activity_unlocked();
}

void sysmon_wake_by(int64_t time)
{
    int64_t planned = LOAD_RELAXED(&sysmon.wake_at);
    while (time < planned) {
        if (atomic_compare_exchange_weak_explicit(&sysmon.wake_at, &planned, time,
                                                  memory_order_relaxed, memory_order_relaxed)) {
            doorbell_ring(&sysmon.doorbell);
            return;
        }
    }
}

void sysmon_expect(int64_t deadline)
{
    if (time_after(deadline, SYSMON_TICK) < LOAD_RELAXED(&sysmon.wake_at) &&
        !LOAD_RELAXED(&sysmon.dormant))
        sysmon_wake_by(deadline);
}

void sysmon_hurry(void)
{
    sysmon_wake_by(0);
}

void sysmon_hint_blocking(void)
{
    if (LOAD_RELAXED(&sysmon.takes_hints) &&
        atomic_exchange_explicit(&sysmon.takes_hints, false, memory_order_relaxed))
        sysmon_wake_by(os_now() + SYSMON_FAST_TICK);
}

bool thread_is_wanted(void)
{
    return !sched.cached && sched.threads_starting == 0;
}

void spawner_request_thread(void)
{
    /* While threads are exhausted it tries again by itself. */
    if (thread_is_wanted() && !sched.threads_exhausted)
        sched_ring_later(&spawner.doorbell);
}

void spawner_request_perf_alarms(void)
{
    if (!atomic_exchange_explicit(&spawner.perf_wanted, true, memory_order_relaxed))
        doorbell_ring(&spawner.doorbell);
}
