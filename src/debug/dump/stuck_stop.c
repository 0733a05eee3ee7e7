/* Reporting a world stop that goroutines inside goro_preempt_disable keep waiting.
 *
 * It is a deadlock for certain when only the stoppers run, nothing is timed, and every thread that
 * is in the program's code waits for another with no time limit, as in pthread_mutex_lock. Threads
 * are looked at one by one, so that must hold twice with no CPU time used in between. While other
 * work goes on nothing is certain, and there is only a warning. */
#include "base/settings.h"
#include "debug/common/wait_reason.h"
#include "debug/dump/crash.h"
#include "debug/dump/deadlock.h"
#include "os/call_rules.h"
#include "os/thread.h"
#include "poll/poller.h"
#include "sched/procs/watch.h"
#include "sched/run/admission.h"
#include "sched/run/world.h"
#include "sched/state/driver.h"
#include "sched/state/sched.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/syscall.h>

#define WARN_AFTER (2 * SECOND)

enum {
    NAMES_SHOWN = 6,
    NAMES_SIZE = 512,
    FUTEX_PRIVATE = 128,
    FUTEX_TIMEOUT_ARGUMENT = 3
};

static bool is_deferrer(const Machine *m)
{
    return machine_disables_stops(m) && !world_is_stopped_by(m);
}

/* The world runs, so this is only as good as a glance. Records are never unmapped. */
static const char *activity_of(const Machine *m, const Goroutine *g)
{
    if (goroutine_state(g) == G_WAITING)
        return wait_reason_name(g->wait_reason);
    return os_thread_activity(LOAD_RELAXED(&m->tid)) == THREAD_ASLEEP ? "blocked" : "running";
}

/* Returns how many there are. */
static unsigned name_deferrers(char names[NAMES_SIZE])
{
    unsigned count = 0;
    size_t length = 0;
    for (const Machine *m = machine_first(); m; m = m->all_next) {
        if (!is_deferrer(m) || count++ >= NAMES_SHOWN)
            continue;
        const Goroutine *g = LOAD_RELAXED(&m->current);
        length +=
            (size_t)snprintf(names + length, NAMES_SIZE - length, "%sgoroutine %" PRIu64 " [%.32s]",
                             length ? ", " : "", g->id, activity_of(m, g));
    }
    if (count > NAMES_SHOWN)
        (void)snprintf(names + length, NAMES_SIZE - length, " and %u more", count - NAMES_SHOWN);
    return count;
}

static bool scheduler_is_idle(void)
{
    sched_lock();
    bool idle = driver->is_idle() && sched_earliest_timer() == NEVER && !poller_has_waiters() &&
                !watch_may_wake_somebody();
    sched_unlock();
    return idle;
}

static bool awaits_another_thread(int tid)
{
    CallSample sample;
    return os_call_sample(tid, &sample) && sample.call.number == SYS_futex &&
           call_rule(&sample.call) && (sample.call.arguments[1] & FUTEX_PRIVATE) &&
           !sample.call.arguments[FUTEX_TIMEOUT_ARGUMENT];
}

/* The sum over the threads that is_stuck has found in the program's code. */
static _Thread_local int64_t cpu_time_seen;

static bool is_stuck(int tid)
{
    const Machine *m = machine_of_thread(tid);
    if (m && admission_is_awaited_by(m))
        return false; /* it will be admitted */
    if (m ? LOAD_RELAXED(&m->awaits_world) || machine_waits_for_good(m) ||
                (machine_state(m) != M_PLAIN && machine_state(m) != M_WITHOUT_P)
          : os_thread_is_own(tid))
        return true;
    cpu_time_seen += os_thread_cpu_time(tid);
    return awaits_another_thread(tid);
}

/* Returns the CPU time of the threads in the program's code, or -1 unless all are stuck. */
static int64_t survey(void)
{
    cpu_time_seen = 0;
    return scheduler_is_idle() && os_threads_all(is_stuck) == 1 ? cpu_time_seen : -1;
}

static bool nothing_can_move(void)
{
    uint64_t activity = atomic_load_explicit(&sched.activity, memory_order_seq_cst);
    int64_t first = survey();
    return first >= 0 && survey() == first && scheduler_is_idle() &&
           atomic_load_explicit(&sched.activity, memory_order_seq_cst) == activity;
}

/* Another stopper that is between two tries may yet succeed, and go on to wake somebody. It cannot
 * while a deferrer is stuck, and that is checked last. */
void deadlock_check_stop(int64_t waited_before, int64_t waited)
{
    char names[NAMES_SIZE];
    if (settings.report_deadlocks && nothing_can_move() && !program_awaits_signal() &&
        name_deferrers(names)) {
        crash_blame_everyone();
        fatal("deadlock: goro_stop_world waits for %s to call goro_preempt_enable, and nothing can "
              "wake any goroutine or thread",
              names);
    }
    if (waited_before < WARN_AFTER && waited >= WARN_AFTER && name_deferrers(names))
        warn(
            "possible deadlock: goro_stop_world has waited %d s for %s to call goro_preempt_enable",
            (int)(waited / SECOND), names);
}
