/* Urgent wakes: a goroutine woken by a timer or a descriptor does not wait out a hog's time slice.
 *
 * sysmon takes the hog's P with no signal and lends it to a spare thread, which runs the urgent
 * goroutines and whatever they wake. The P then goes back to the same hog, whose slice continues:
 * were it to go to another, both would run until the first one's alarm rang. Loans get at most half
 * of a P's time; beyond that, urgent goroutines wait for the end of the slice. */
#pragma once

#include "sched/state/sched.h"

/* sysmon: borrows p from m. */
bool loan_start(Machine *m, Proc *p, int64_t now);

/* sysmon: if p is on loan while another P is idle, its lender need not wait for it. */
void loan_review(Proc *p);

/* The borrower: its next goroutine, or NULL if it is time to give the P back. */
Goroutine *loan_next(Proc *p);

/* All under sched.lock. */
bool loan_is_outstanding(const Machine *lender);
/* Gives a P that has no holder back to its lender. */
void loan_repay(Proc *p);
/* Ends the loan; the lender gets an idle P, or waits for any. */
void loan_forgive(Proc *p);
