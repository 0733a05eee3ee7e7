/* Passing a P from one thread to another.
 *
 * A P only ever goes to a thread that already exists, because making one needs malloc, whose lock a
 * suspended thread may hold. The policy chooses a class, as at any switch. If the next of that
 * class is a suspended thread, which was preempted or is back from a blocking call, that gets the
 * P; else a spare thread does. No thread stays suspended while a P is idle, except a lender until
 * sysmon's next round. */
#pragma once

#include "sched/state/sched.h"

/* All under sched.lock. */

/* Finds a holder for a P that has none. Returns true if it found none; then call idle_recheck once
 * the lock is released. */
bool handoff(Proc *p);

/* As handoff, for a P whose thread has blocked and now goes on without one. */
bool handoff_from_blocked(Proc *p);

/* The thread that should have p next, taken off its list, or NULL. */
Machine *handoff_take_successor(Proc *p);

/* With no spare thread to be had: one whose pinned goroutine is runnable, or NULL. */
Machine *handoff_take_pinned(void);

/* Attaches p to a thread that is asleep, and wakes it. */
void handoff_give(Proc *p, Machine *m);

/* Gives a suspended thread an idle P and returns true, or else queues it. */
bool handoff_resume_or_queue(Machine *m, WorkClass work_class);

/* The rest is for the calling thread itself, inside the runtime. */

/* Gives its P up and goes to state `to`. */
void handoff_release(Machine *m, MachineState to);

/* Gives its P up before a call that will block. */
void handoff_for_blocking(Machine *m);

/* Gives its P up as its pinned goroutine parks: to `next`, if that is not NULL. */
void handoff_for_pinned(Machine *m, Machine *next);

/* Gives its P away and joins the preempted threads. Returns false if it is to carry on instead. */
bool handoff_preempted(Machine *m);

/* Answers REQUEST_LOST: returns with a P. */
void handoff_regain(Machine *m);

/* Answers REQUEST_REVIEW. */
void handoff_review(Machine *m);

/* Sleeps until it is given a P, which begins a time slice. */
void machine_await_proc(Machine *m);
