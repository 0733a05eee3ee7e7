/* Virtual time. It jumps while all wait, and creeps forward at each step, so that a program that
 * never waits still reaches its deadlines. It changes only under sched.lock. */
#pragma once

#include "base/compiler.h"

/* Puts it behind clock_now. */
void replay_clock_setup(void);

int64_t replay_clock_now(void);

/* A step has been taken. On entering the runtime, a read of the clock since the last step was the
 * program's own. */
void replay_clock_step(bool entering);

/* Somebody yields; and somebody has been started or woken, other than by a timer or a descriptor.
 */
void replay_clock_note_yield(void);
void replay_clock_note_progress(void);

/* All wait until then. */
void replay_clock_jump(int64_t time);

/* Real time has passed in a blocking call or a wait for I/O. */
void replay_clock_flow(int64_t duration);
