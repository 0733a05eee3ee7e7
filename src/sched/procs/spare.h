/* Spare threads: workers with no P and no goroutine. Go calls them idle Ms. The one that has slept
 * least is used first, so that the surplus grows old and retires. */
#pragma once

#include "sched/state/sched.h"

/* All but the last are under sched.lock. */

/* Lists the calling thread, which is about to sleep on its note; and takes one off the list. */
void spare_put(Machine *m);
void spare_remove(Machine *m);

/* Whether spare_take would find one. */
bool spare_exists(void);

/* A thread to give a P to, or NULL. The watcher comes last, unless it is the caller. */
Machine *spare_take(void);

/* The same for a caller that is about to sleep; see NEIGHBOUR_SEARCH. */
Machine *spare_take_near(int core);

/* sysmon: tells a few of the surplus threads to end. Returns when there may be more, or NEVER. */
int64_t spare_retire(int64_t now);
