/* Plain threads that a collector's own signal suspends while they are on an added stack. */
#pragma once

#include "sched/state/machine.h"

/* The lowest address in use on m's innermost stack while it is inside goro_call_suspended; else 0.
 */
uintptr_t suspension_sp(const Machine *m);
