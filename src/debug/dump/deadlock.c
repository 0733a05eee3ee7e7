/* Deadlock is certain when the scheduler has stalled and every thread of the process is goro's, or
 * waits in goro with no deadline. Any other thread could still wake somebody. */
#include "debug/dump/deadlock.h"

#include "base/settings.h"
#include "core/goroutine_pool.h"
#include "debug/dump/crash.h"
#include "debug/dump/sigquit.h"
#include "debug/trace/trace.h"
#include "os/thread.h"
#include "sched/state/sched.h"
#include "sched/threads/sysmon.h"

#define FIRST_RECHECK (100 * MILLISECOND)

static bool cannot_wake_anybody(int tid)
{
    if (tid == LOAD_RELAXED(&sched.sysmon_tid) || tid == LOAD_RELAXED(&sched.spawner_tid) ||
        sigquit_owns_thread(tid) || trace_is_writer(tid))
        return true;
    for (const Machine *m = machine_first(); m; m = m->all_next) {
        if (machine_state(m) != M_DEAD && LOAD_RELAXED(&m->tid) == tid)
            return machine_state(m) != M_PLAIN || machine_waits_for_good(m);
    }
    return false;
}

/* Whether a thread of the program's waits in goro, be it in goro_main with its goroutine pinned. */
static bool a_thread_waits(void)
{
    for (const Machine *m = machine_first(); m; m = m->all_next) {
        if (machine_waits_for_good(m) || (m->in_main && machine_state(m) == M_SUSPENDED))
            return true;
    }
    return false;
}

int64_t deadlock_check(void)
{
    /* Only sysmon comes here. */
    static uint64_t last_activity;
    static int64_t recheck = FIRST_RECHECK;

    uint64_t activity = atomic_load_explicit(&sched.activity, memory_order_seq_cst);
    if (!settings.report_deadlocks)
        return NEVER;
    GoroutineCursor cursor = {0};
    bool thread_waits = a_thread_waits();
    /* Stalled before the listing too: a P that was busy as `activity` was read could wake a thread
     * that the listing has passed, and be idle again by the end. */
    if ((thread_waits || goroutine_next(&cursor)) && sched_is_stalled() &&
        os_threads_all(cannot_wake_anybody) == 1 && sched_is_stalled() &&
        atomic_load_explicit(&sched.activity, memory_order_seq_cst) == activity) {
        crash_blame_everyone();
        fatal("deadlock: every goroutine and thread waits, and nothing can wake any");
    }

    /* A thread that never called goro may end without a word, so look again, ever more seldom. */
    recheck = activity == last_activity ? time_after(recheck, recheck) : FIRST_RECHECK;
    last_activity = activity;
    return thread_waits ? recheck : NEVER;
}
