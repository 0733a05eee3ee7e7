/* Holding a signal back from a thread that is inside the runtime, where the program's handler must
 * not call goro; see sched/run/program_handlers.c. */
#pragma once

#include "os/signal.h"

/* Around a sleep inside the runtime that may last, made with no lock held. The program's handlers
 * run during it. */
void os_rest_begin(void);
void os_rest_end(void);
bool os_is_resting(void);
/* For a handler that ended a rest, just before it returns to the sleep. */
void os_rest_resume(void);

/* Around the start of the runtime, when the thread has no record to be inside it with. The
 * program's handlers wait for the end, but new threads do not inherit that. */
void os_hold_signals_begin(void);
void os_hold_signals_end(void);
bool os_signals_are_held(void);

/* From a handler: makes the signal pending again, and leaves it blocked on this thread until the
 * next rest or os_release_deferred_signals. Another thread may take it meanwhile. */
void os_defer_signal(const siginfo_t *info, ucontext_t *context);
void os_release_deferred_signals(void);

/* The same, from a handler that did not find the thread working inside the runtime. Its return
 * would otherwise block them again. */
void os_release_deferred_signals_in(ucontext_t *context);

/* The thread's signal mask, less what is only held back. */
SignalMask os_lasting_signal_mask(void);
