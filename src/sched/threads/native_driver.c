#include "sched/threads/native_driver.h"

#include "sched/procs/handoff.h"
#include "sched/procs/idle.h"
#include "sched/procs/resize.h"
#include "sched/run/dispatch.h"
#include "sched/threads/sysmon.h"

static void no_setup(void)
{
}

static void ignore_goroutine(Goroutine *self)
{
    (void)self;
}

static void ignore_thread(Machine *m)
{
    (void)m;
}

const Driver native_driver = {
    .step_in = ignore_thread,
    .step_out = ignore_thread,
    .setup = no_setup,
    .run_worker = schedule,
    .run_sysmon = sysmon_run,
    .handoff = handoff,
    .regain = handoff_regain,
    .is_idle = all_procs_idle,
    .maxprocs = resize_by_user,
    .note_yield = ignore_goroutine,
    .note_thread_waits = ignore_goroutine,
    .note_thread_exits = ignore_thread,
};
