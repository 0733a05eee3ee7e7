#pragma once

#include "sched/state/machine.h"

/* Around code that runs under a lock of libc's that no wrapper sees. */
void held_locks_enter(void);
void held_locks_leave(void);
