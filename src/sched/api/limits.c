/* How many Ps and threads there may be. */
#include "sched/policy/tuning.h"
#include "sched/run/gate.h"
#include "sched/state/driver.h"
#include "sched/state/mailbox.h"

#include <goro/sched.h>

#include <errno.h>

int goro_maxprocs(int n)
{
    if (n < 0 || n > MAX_PROCS)
        return -EINVAL;
    Goroutine *self = runtime_enter();
    int old = driver->maxprocs(n);
    runtime_leave(self);
    return old;
}

int goro_max_threads(int n)
{
    if (n < 0 || n > HIGHEST_MAX_THREADS)
        return -EINVAL;
    Goroutine *self = runtime_enter();
    sched_lock();
    int old = (int)max_threads();
    if (n) {
        STORE_RELAXED(&chosen_max_threads, (unsigned)n);
        /* The spawner tries again at once, and sysmon retires spare threads beyond the limit. */
        STORE_RELAXED(&sched.threads_exhausted, false);
        sysmon_note_activity();
    }
    sched_unlock();
    runtime_leave(self);
    return old;
}
