/* The stacks that the calling thread has from libc and the kernel. */
#pragma once

#include "base/compiler.h"

/* From the first usable byte to just past the last. Zeroed is none. */
typedef struct StackRange {
    uintptr_t low, high;
} StackRange;

static inline bool stack_range_holds(StackRange range, uintptr_t address)
{
    return address - range.low < range.high - range.low;
}

/* Its own stack. A thread's first call may use malloc, and gives none if that fails. */
StackRange os_thread_stack(void);

/* By the last answer of os_thread_stack, so it is safe anywhere. */
bool os_thread_stack_is_known_to_hold(uintptr_t address);

/* The stack that its signal handlers run on. */
StackRange os_thread_signal_stack(void);
