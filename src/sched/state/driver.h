/* The one seam at which deterministic mode (replay/) takes the place of the scheduler. */
#pragma once

#include "sched/state/machine.h"

typedef struct Driver {
    /* The driver picks who runs at every switch, and at every entry to and exit from the runtime.
     */
    bool decides_every_step;
    /* Those entries and exits. Both are inside the runtime, and return on the same thread. */
    void (*step_in)(Machine *m);
    void (*step_out)(Machine *m);

    /* Once, after the Ps are made and before any thread is. */
    void (*setup)(void);
    /* The life of a worker, and of sysmon. */
    void (*run_worker)(Machine *m);
    void (*run_sysmon)(void);
    /* See handoff and handoff_regain in sched/procs/handoff.h. */
    bool (*handoff)(Proc *p);
    void (*regain)(Machine *m);
    /* Under sched.lock: whether nothing runs or is runnable. */
    bool (*is_idle)(void);
    /* Inside the runtime: goro_maxprocs, with a valid count. */
    int (*maxprocs)(int count);

    /* The caller is about to yield; a plain thread is about to sleep in a wait, or to end. */
    void (*note_yield)(Goroutine *self);
    void (*note_thread_waits)(Goroutine *self);
    void (*note_thread_exits)(Machine *m);
} Driver;

/* Fixed as the runtime starts. */
INTERNAL const Driver *driver;
