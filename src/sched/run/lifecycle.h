#pragma once

#include "sched/state/machine.h"

/* Outside the runtime: frees what a goroutine holds from malloc. */
void goroutine_drop_belongings(Goroutine *g);

/* The outermost C function of every goroutine. */
_Noreturn void goroutine_entry(Goroutine *self);
