#pragma once

#include "sched/state/machine.h"

/* Parks a goroutine that is waiting or queued, on a bound thread. */
void pin_park(Goroutine *self);
