#pragma once

#include "sched/state/machine.h"

/* Starts the runtime if need be, and gives a plain thread its record. */
COLD Machine *machine_adopt(void);

/* Has the end of the calling thread noticed, or with NULL no longer. It may call malloc, and fail.
 */
bool machine_watch_exit(Machine *m);
