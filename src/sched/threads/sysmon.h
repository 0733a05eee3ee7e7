/* The monitor: a thread with no P that does what running goroutines cannot be trusted to. It takes
 * Ps from blocked threads, ends time slices, and sees to timers and descriptors that nobody else
 * has. It makes a round every SYSMON_TICK while a P runs, and is dormant while none does. */
#pragma once

#include "sched/state/machine.h"

/* From the spawner; 0 or a negative errno. */
int sysmon_start(void);

/* Its loop, which never returns. */
void sysmon_run(void);

/* Whether no goroutine runs, is runnable or is in a blocking call, no timer or descriptor is
 * waited for, and the watcher holds nobody. It takes sched.lock. */
bool sched_is_stalled(void);
