/* The rare side of the gate (sched/run/gate.h): one system call fences every thread, so that
 * entering the runtime needs no fence of its own. */
#pragma once

#include "base/compiler.h"

/* Once: chooses between os_barrier and a fence at every entry. */
void fence_setup(void);

/* Whether there is no os_barrier, so that each thread must fence as it enters. */
bool fence_is_per_entry(void);

/* The other half of runtime_enter: call it between storing a request and loading in_runtime. */
void gate_fence_others(void);
