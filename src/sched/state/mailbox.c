#include "sched/state/mailbox.h"

#include "base/fork.h"
#include "base/settings.h"
#include "os/clock.h"

SysmonMailbox sysmon;
SpawnerMailbox spawner;

static void count_activity(void)
{
    /* Partner: the same order on `dormant` and `activity` in go_dormant. */
    atomic_fetch_add_explicit(&sched.activity, 1, memory_order_seq_cst);
}

/* Returns whether sysmon must be woken. */
static bool end_dormancy(void)
{
    /* The load also makes the plan visible that sysmon made before it went dormant. */
    if (!atomic_load_explicit(&sysmon.dormant, memory_order_seq_cst) ||
        LOAD_RELAXED(&sysmon.wake_at) <= os_now() + SYSMON_TICK)
        return false;
    STORE_RELAXED(&sysmon.wake_at, 0);
    return true;
}

void sysmon_note_activity(void)
{
    count_activity();
    if (end_dormancy())
        sched_wake_later(&sysmon.note);
}

static void note_activity_unlocked(void)
{
    count_activity();
    if (end_dormancy())
        note_wake(&sysmon.note);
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
            note_wake(&sysmon.note);
            return;
        }
    }
}

void sysmon_hint_blocking(void)
{
    if (LOAD_RELAXED(&sysmon.takes_hints) &&
        atomic_exchange_explicit(&sysmon.takes_hints, false, memory_order_relaxed))
        sysmon_wake_by(os_now() + SYSMON_FAST_TICK);
}

SURVIVES_FORK _Atomic unsigned chosen_max_threads;

unsigned max_threads(void)
{
    unsigned chosen = LOAD_RELAXED(&chosen_max_threads);
    return chosen ? chosen : settings.max_threads ? settings.max_threads : DEFAULT_MAX_THREADS;
}

bool thread_is_wanted(void)
{
    return LOAD_RELAXED(&sched.spare_count) <= sched_reserve() && sched.threads_starting == 0;
}

void spawner_request_perf_alarms(void)
{
    if (!atomic_exchange_explicit(&spawner.perf_wanted, true, memory_order_relaxed))
        note_wake(&spawner.note);
}
