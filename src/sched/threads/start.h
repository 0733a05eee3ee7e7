/* The runtime starts in steps, each as late as it can.
 *
 *   The library is loaded       It prepares for fork and for the end of the main thread.
 *   A call enters the runtime   It reads the environment, takes its signals and makes the Ps.
 *   There is work, or a wait    It starts its threads. */
#pragma once

#include "sched/state/machine.h"

/* Takes the second step if need be, and gives a plain thread its record. */
COLD Machine *machine_adopt(void);

/* Takes the third step if need be. The caller may be inside the runtime, but holds no lock. */
void start_threads(void);

/* Has the end of the calling thread noticed, or with NULL no longer. It may call malloc, and fail.
 */
bool machine_watch_exit(Machine *m);
