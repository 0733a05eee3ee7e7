/* Where a stopped goroutine's registers are. */
#pragma once

#include "sched/state/machine.h"

/* At most one of the two is set; neither if the goroutine has not started, or did not stop. */
typedef struct StoppedAt {
    const ucontext_t *interrupted;
    const SwitchFrame *frame;
    uintptr_t sp; /* where it resumes */
    bool is_copy; /* it runs on, and `frame` is from its goro_block_begin */
} StoppedAt;

/* While the world is stopped, for any goroutine but the caller. */
StoppedAt goroutine_stopped_at(const Goroutine *g);
