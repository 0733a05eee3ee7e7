/* Spinning, sleeping, and waking an idle P.
 *
 * A thread that has a P and looks for work in other Ps' queues is spinning. New work wakes an idle
 * P only if nobody spins, and a spinner that finds work wakes the next if there is more. No wake-up
 * is lost, because both sides write, fence, then read:
 *
 *     producer                           spinner
 *     queues the goroutine               makes its P idle, and decrements sched.spinning
 *     fence                              fence
 *     reads spinning and idle_count      reads the queues again
 *
 * A brisk P skips its half for a short queue, which it is about to run itself. If it stops being
 * brisk, its next checkpoint or sysmon offers the work.
 *
 * While a P is idle, one sleeping thread wakes for the earliest timer, and one waits in the poller;
 * often they are the same. While none is idle, the running Ps and sysmon see to both. */
#pragma once

#include "base/jitter.h"
#include "sched/state/sched.h"

/* Starts a spinner on an idle P, unless there is a spinner already. */
void idle_wake_proc(void);

/* The producer's half. */
ALWAYS_INLINE void idle_offer_work(void)
{
    jitter();
    /* Partner: the fences in sched/procs/idle.c that come before a look at the queues. */
    atomic_thread_fence(memory_order_seq_cst);
    if (LOAD_RELAXED(&sched.idle_count) && !LOAD_RELAXED(&sched.spinning))
        idle_wake_proc();
}

/* For a P that has a new earliest timer, and may now run something long. A spinner is about to
 * either watch the timers or leave them to sysmon; without one, sysmon is told at once. */
void idle_offer_timer(int64_t deadline);

/* For a thread that was counted as spinning or may have been watching the timers, and will not
 * watch them now. Unless a cached thread wakes for the earliest, sysmon is told of it. */
void idle_leave_timers(void);

/* Returns whether m is now spinning; too many spinners only burn CPU. */
bool idle_start_spinning(Machine *m);
/* For a spinner that has found work, or is giving its P away. */
void idle_stop_spinning(Machine *m);

/* Makes m's P idle. Returns false, with the P kept, if shared work has turned up. */
bool idle_release(Machine *m);

/* Sleeps until m has a P. Returns false if the thread should retire instead. */
bool idle_until_work(Machine *m);

/* For a thread that made a P idle, or changed what is waited for, and will not itself go idle: has
 * others see to the work, timers and descriptors that remain. */
void idle_recheck(void);

/* Whether some P's queue is worth a thief's visit. */
bool idle_sees_local_work(void);

/* Under sched.lock: a sleeping thread to give a P to, or NULL. */
Machine *idle_take_spare(void);
/* The same, but it prefers one that sleeps on this CPU; see handoff_take_preempted. */
Machine *idle_take_spare_on(int cpu);

/* Moves the stacks and records that idle Ps keep to the shared pools. Takes sched.lock. */
void flush_idle_caches(void);

/* Under sched.lock: whether no goroutine runs or is runnable. */
bool all_procs_idle(void);
