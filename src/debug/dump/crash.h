/* What follows the first line of a fatal error. Nothing here calls malloc, or needs more than a few
 * hundred bytes of the caller's stack. */
#pragma once

#include "core/goroutine.h"

#include <ucontext.h>

/* See Hooks.fatal_begins. */
void crash_begin(void);

/* See Hooks.fatal. It leaves the world stopped, for the core file. */
void crash_report(void);

/* For the calling thread's coming fatal error: show g, as the signal found it, not the caller. */
void crash_blame(const Goroutine *g, const ucontext_t *context);

/* Likewise: show every goroutine. */
void crash_blame_everyone(void);
