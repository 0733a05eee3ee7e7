#pragma once

#include "sched/run/callbacks.h"
#include "sched/state/machine.h"

/* Whether the running goroutine must wait or yield by pin_park. */
ALWAYS_INLINE bool pin_is_needed(const Machine *m)
{
    return m->bound || callback_suspected();
}

/* Parks the running goroutine, which is waiting or queued; on its thread, if it is pinned. */
void pin_park(Goroutine *self);
