/* Holding a signal back from a thread that is inside the runtime, where the program's handler must
 * not call goro; see sched/run/program_handlers.c. */
#pragma once

#include "base/compiler.h"

#include <signal.h>
#include <ucontext.h>

/* Around a sleep inside the runtime that may last, made with no lock held. The program's handlers
 * run during it. */
void os_rest_begin(void);
void os_rest_end(void);
bool os_is_resting(void);
/* For a handler that ended a rest, just before it returns to the sleep. */
void os_rest_resume(void);

/* From a handler: makes the signal pending again, and leaves it blocked on this thread until the
 * next rest or os_release_deferred_signals. Another thread may take it meanwhile. */
void os_defer_signal(const siginfo_t *info, ucontext_t *context);
void os_release_deferred_signals(void);

/* The same, from a handler that did not find the thread working inside the runtime. Its return
 * would otherwise block them again. */
void os_release_deferred_signals_in(ucontext_t *context);
