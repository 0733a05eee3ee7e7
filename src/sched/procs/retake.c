#include "sched/procs/retake.h"

#include "base/jitter.h"
#include "base/settings.h"
#include "os/cpu_alarm.h"
#include "sched/procs/handoff.h"
#include "sched/procs/idle.h"
#include "sched/state/fence.h"
#include "sched/state/mailbox.h"

#include <errno.h>

bool retake_begin(Machine *m, Proc *p)
{
    /* Acquire: pairs with the previous taker's machine_clear_request. */
    if (LOAD_RELAXED(&m->in_runtime) ||
        atomic_fetch_or_explicit(&m->requests, REQUEST_RETAKE, memory_order_acquire) &
            REQUEST_RETAKE)
        return false;
    gate_fence_others();
    jitter();
    /* Under the lock, since the record may have passed to a new worker, which begins inside the
     * runtime without coming through the gate. Acquire: pairs with the store in runtime_leave. */
    sched_lock();
    if (machine_proc(m) == p && !LOAD_ACQUIRE(&m->in_runtime) && !LOAD_RELAXED(&m->stops_world))
        return true;
    sched_unlock();
    machine_clear_request(m, REQUEST_RETAKE);
    return false;
}

void retake_end(Machine *m)
{
    sched_unlock();
    machine_clear_request(m, REQUEST_RETAKE);
}

void retake_arm_alarms(Machine *m)
{
    /* A declared blocking call ends at goro_block_end, which waits for a P anyway. */
    if (!settings.async_preempt || LOAD_RELAXED(&m->blocking))
        return;
    int timer = LOAD_RELAXED(&m->cpu_timer);
    if (timer >= 0)
        (void)cpu_timer_arm(timer);

    int alarm = LOAD_RELAXED(&m->perf_alarm);
    if (alarm < 0) {
        alarm = perf_alarm_create(LOAD_RELAXED(&m->tid));
        STORE_RELAXED(&m->perf_alarm, alarm);
        if (alarm == -EAGAIN)
            spawner_request_perf_alarms();
    }
    if (alarm >= 0)
        perf_alarm_arm(alarm);
}

bool retake(Machine *m, Proc *p)
{
    if (!retake_begin(m, p))
        return false;
    bool went_idle = handoff_from_blocked(p);
    sched_unlock();
    thread_signals_note_blocked(&m->signals, LOAD_RELAXED(&m->tid));
    retake_arm_alarms(m);
    machine_clear_request(m, REQUEST_RETAKE);
    if (went_idle)
        idle_recheck();
    return true;
}
