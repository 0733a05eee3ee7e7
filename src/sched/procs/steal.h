#pragma once

#include "sched/state/proc.h"

/* For a spinner with an empty queue: moves work from another P to its own, and returns true, or
 * gives up after some microseconds. It also returns true as soon as there is shared work. */
bool steal_work(Machine *m);

/* Fires the due timers of `owner`, and queues what they wake on p. Returns whether there was any.
 */
bool run_timers(Proc *p, Proc *owner, int64_t now);
