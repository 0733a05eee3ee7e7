/* Changing the number of Ps. Nothing stops for it. New Ps join the idle list. A P beyond the new
 * count is destroyed by whoever holds it next under sched.lock: the resizer if it is idle or can be
 * retaken, else its own thread as that leaves the runtime. Its goroutines go to the global queues,
 * and sysmon moves its timers, a few at a time. Its record stays valid, since thieves may still be
 * looking at it. */
#pragma once

#include "sched/state/proc.h"

/* Once: makes the first Ps. Returns 0 or -ENOMEM. */
int resize_setup(void);

/* Inside the runtime: sets the count unless it is 0, and returns the old one or -ENOMEM. */
int resize_by_user(int count);

/* sysmon: follows the affinity mask and the quota, unless the user chose the count. */
void resize_follow_default(void);

/* sysmon: moves some of the dead Ps' timers to live ones. Returns whether there are more. */
bool resize_move_timers(void);

/* Takes a removed P from its thread, or has the thread give it up. */
void resize_evict(Proc *p);

/* Under sched.lock: destroys a removed P that has no holder. */
void resize_destroy(Proc *p);
