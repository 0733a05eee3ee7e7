/* Who runs next. This folder holds functions of plain data, with no locks, clocks or threads.
 *
 * Runnable work falls into four classes (sched/policy/debt.h), each served first come, first
 * served. So the length of one class's queue never matters to another, and all that is left to
 * decide is how a P divides its time between the classes.
 *
 * Light work goes first, out of a token bucket: it holds LIGHT_BURST, and fills as the other
 * classes run. Once it is empty, light work pauses until it is half full and the run in progress
 * has ended, and is repaid for all of that run. The other three get time by their weights,
 * new : busy : preempted = 2 : 1 : 1. The one that is furthest behind goes next, and a class with
 * nothing to run saves nothing up. The bounds follow:
 *
 * 1. Light work that wants less than half of the P never empties the bucket, so it is chosen at
 *    every switch. If no switch comes, it borrows the P (sched/procs/loan.h). If it wants more,
 *    heavy work keeps at least half of the P, and a pause can last until a heavy job's slice ends.
 * 2. Each new job that uses a whole slice lets the preempted ones have half a slice. So N endless
 *    jobs have all started after 1.5 N slices of P time, and from then on go round in one queue.
 * 3. A new goroutine that comes later is at most one slice ahead of the others, so it waits for the
 *    slice in progress and at most one more for each heavy class.
 *
 * Work that is chosen as light may turn out heavy. Such overruns have a share of their own, of
 * weight 1, so that a few of them neither pause light work nor cost another class its turn. Beyond
 * that share they empty the bucket.
 *
 * A preempted job holds a thread, and by 2 alone finite jobs would be started faster than they
 * finish. So while new goroutines wait and the preempted are a crowd, the job at the front stays
 * there for up to FINISH_EFFORT. If it finishes, that time becomes credit, with which a P puts off
 * starts. Jobs then start as fast as they finish. Endless jobs earn nothing, so they delay no
 * start. All Ps share the credit, since one may finish every job that the others have worked on. */
#pragma once

#include "sched/policy/debt.h"

/* One P's accounts. Zeroed is a fresh start. */
typedef struct Shares {
    int64_t light_spent; /* what is missing from the bucket; negative after a long pause */
    bool light_paused;
    int64_t lead[WORK_CLASSES]; /* weighted time ahead of the class that is furthest behind */
    int64_t overrun_lead;       /* the same for WORK_OVERRUN */
} Shares;

/* The class to serve, of those in `waiting`, which is not empty. Asking again gives the same. */
WorkClass shares_choose(Shares *shares, WorkSet waiting);

/* The P has spent `time` on one run of that class. */
void shares_charge(Shares *shares, WorkClass work_class, int64_t time);

/* The only goroutine of this class has yielded: each other class goes before it. */
void shares_give_way(Shares *shares, WorkClass work_class);

static inline bool shares_is_crowd(unsigned preempted_threads, unsigned procs)
{
    return preempted_threads > PREEMPTED_CROWD * procs;
}

/* While they are a crowd and new goroutines wait, for a job that has held a P for `time` and used
 * `cpu_time` since its first preemption: whether it stays at the front of the queue when preempted
 * again; and the credit when it waits or ends instead. The effort is limited in CPU time, or on a
 * busy machine every job would seem endless. */
static inline bool shares_job_stays_first(int64_t cpu_time)
{
    return cpu_time > 0 && cpu_time < FINISH_EFFORT;
}
int64_t shares_credit_for_job(int64_t time, int64_t cpu_time);

/* Spends as much of `credit` as puts preempted jobs before new ones, and returns the rest. */
int64_t shares_hold_starts(Shares *shares, int64_t credit);
