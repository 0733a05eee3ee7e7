/* A goroutine that yields waits among the new ones. If threads then run out, those may not start,
 * and it would be held up with them, although it may be the one that frees the threads. Later
 * yielders go elsewhere; sysmon moves those that are queued already. */
#pragma once

#include "sched/state/sched.h"

/* sysmon's own. Zeroed is no sweep. */
typedef struct Sweep {
    size_t left;     /* how many more to look at */
    int64_t next_at; /* a yield may have raced with the last sweep, so they repeat */
} Sweep;

/* Does a bounded step. Returns whether the sweep needs another. */
bool stranded_sweep(Sweep *sweep, int64_t now);
