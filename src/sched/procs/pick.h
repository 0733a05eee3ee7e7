/* Taking the next goroutine. sched/policy/shares.h chooses the class. Within a class the order is
 * Go's: `next`, then the P's ring, with a turn for the global queue now and then. */
#pragma once

#include "sched/state/sched.h"

/* Chooses the class that p serves next. Returns false if there is no work, or p is on loan and has
 * to go back. */
bool pick_class(Proc *p);

/* Whether the next of that class comes from its global queue. */
bool pick_is_global(const Proc *p);

/* The next of that class from p's own queue. NULL if thieves have been quicker. */
Goroutine *pick_local(Proc *p);

/* Under sched.lock: takes the next suspended thread of a class off its queue. */
Machine *pick_thread_of(WorkClass work_class);

/* Under sched.lock: if the next of that class is a suspended thread, takes it off its queue. */
Machine *pick_thread(Proc *p);

/* Under sched.lock: takes p's share of that class's global goroutines. */
GoroutineList pick_global_share(Proc *p);

/* Returns the first of that share, or NULL, and queues the rest on p. */
Goroutine *pick_from_share(Proc *p, GoroutineList *share);

/* Between checkpoints, once p->ring is empty: a goroutine of any class, or NULL. */
COLD Goroutine *pick_from_other_ring(Proc *p);
