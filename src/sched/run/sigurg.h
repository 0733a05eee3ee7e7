/* The SIGURG handler. One signal may stand for several, so each does all that may be due:
 *
 * 1. It passes a signal that is not goro's to the program's handler.
 * 2. It answers the thread's requests (sched/run/gate.c), which may freeze or preempt it.
 * 3. If the signal has cut a system call (os/cut_call.h), it fails that call where the caller is
 *    interruptible and its scope has ended, and otherwise finishes it as if no signal had come.
 * 4. While that scope has ended, it sets a timer to come back and look for the next call. */
#pragma once

#include "sched/state/machine.h"

/* Once: takes the signal. `answer` is step 2. */
void sigurg_setup(SignalHandler *answer);

/* By the holder of the world's turn: signals m, having noted which call that will cut. */
void sigurg_send_for_stop(Machine *m);

/* By whoever ends the scope of m's interruptible caller: begins step 4. */
void sigurg_start_ticks(Machine *m);

/* By the thread itself, inside the runtime: ends step 4; and goes on with it, after a signal that
 * found the thread in the runtime. */
void sigurg_stop_ticks(Machine *m);
void sigurg_resume_ticks(Machine *m);
