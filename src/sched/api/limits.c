/* How many Ps and threads there may be. */
#include "sched/run/gate.h"
#include "sched/state/driver.h"
#include "sched/state/tuning.h"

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
