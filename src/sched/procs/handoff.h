/* Passing a P from one thread to another.
 *
 * A P only ever goes to a thread that already exists, because making one needs malloc, whose lock a
 * suspended thread may hold. Three kinds compete for it: goroutines on run queues, which need a
 * spare thread; threads returning from a blocking call; and threads that were preempted. Returning
 * threads alternate with the queues. Preempted ones get every other time slice, and a sixteenth of
 * their number in extra turns for each newcomer, so that long jobs finish about as fast as they
 * start and threads stay few. No thread stays suspended while a P is idle. */
#pragma once

#include "sched/state/sched.h"

/* Under sched.lock: finds a holder for a P that has none. Returns true if it found none; then call
 * idle_recheck once the lock is released. */
bool handoff(Proc *p);

/* As handoff, for a P whose thread has blocked and now becomes a stray. */
bool handoff_from_blocked(Proc *p);

/* Under sched.lock: the suspended thread whose turn it is, taken off its list, or NULL. */
Machine *handoff_take_suspended(Proc *p, bool has_other_work);

/* Takes the first thread that sleeps on `cpu`, which the caller is about to leave: while all CPUs
 * are busy the kernel wakes a thread where it slept, and may take 10 ms to refill the vacated one.
 * Takes the oldest instead if that would pass more than `patience` threads, or one that has lost as
 * many places on balance. The list must not be empty. */
Machine *handoff_take_preempted(MachineList *list, int cpu, int patience);

/* Whether handoff_take_suspended would find one although there is other work. Needs no lock. */
bool handoff_suspended_due(const Proc *p, unsigned pending);

/* The turn on p passes from a suspended thread. What follows a preempted one is timed from here, as
 * on a busy machine that one's slice, or the wait for a core, may have lasted any time. */
static inline void handoff_end_turn(Proc *p)
{
    if (p->favoured_thread && p->favoured_preempted)
        p->preempted_turn_at = time_max(p->preempted_turn_at, p->now + TIME_SLICE / 2);
    p->favoured_thread = false;
}

/* Under sched.lock: attaches p to a thread that is asleep, and wakes it. */
void handoff_give(Proc *p, Machine *m);

/* Under sched.lock, with no spare thread to be had: a thread that has a runnable goroutine of its
 * own, taken off its list, or NULL. */
Machine *handoff_take_any_owner(void);

/* The rest is for the calling thread itself, inside the runtime. */

/* Gives its P up and goes to state `to`. */
void handoff_release(Machine *m, MachineState to);

/* Gives its P up before a call that will block, and becomes a stray. */
void handoff_for_blocking(Machine *m);

/* Gives its P away and joins the preempted threads. Returns false if nobody could take it. */
bool handoff_preempted(Machine *m);

/* Answers ATTEND_LOST: returns with a P. */
void handoff_regain(Machine *m);

/* Answers ATTEND_REVIEW. */
void handoff_review(Machine *m);

/* Sleeps until it is given a P, which begins a time slice. */
void machine_await_proc(Machine *m);
