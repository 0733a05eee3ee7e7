#pragma once

#include "sched/state/proc.h"

/* For a spinner with an empty queue: moves work from another P to its own, and returns true, or
 * gives up after some microseconds, or a few naps. It also returns true as soon as there is global
 * work. */
bool steal_work(Machine *m);

/* For a thread that has made a long run. Its P may never run out of work, and so never spin, while
 * long jobs pile up on another. It takes half of one other P's ring, for each class that it lacks.
 */
void steal_for_balance(Machine *m);
