/* Taking a P from a thread that is running the program's code, or is blocked in it.
 *
 * The thread is not interrupted. The taker sets REQUEST_RETAKE and then looks at in_runtime, as
 * sched/run/gate.h describes: either the thread is inside and keeps its P, or it will wait at the
 * gate until the taker is done. It then runs on without a P until its next goro call, or until
 * an alarm on its own CPU time rings, and there waits for a P. */
#pragma once

#include "sched/state/proc.h"

/* On success the caller holds sched.lock, p is still m's, and m cannot enter the runtime until
 * retake_end. Called with no lock held. */
bool retake_begin(Machine *m, Proc *p);
/* Releases sched.lock too. */
void retake_end(Machine *m);

/* Takes p from m and passes it on. */
bool retake(Machine *m, Proc *p);

/* Has a thread without a P stopped once it runs. Called by the thread itself, or between the two
 * calls above. */
void retake_arm_alarms(Machine *m);
