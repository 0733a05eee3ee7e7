/* The system call that another thread is blocked in, as /proc shows it. */
#pragma once

#include "arch/system_call.h"

typedef struct CallSample {
    SystemCall call;
    uintptr_t sp;
    uintptr_t pc; /* just past the call */
} CallSample;

/* Returns false if the thread is not blocked in a call, or if the kernel will not say, as in a
 * process that has dropped privileges. */
bool os_call_sample(int tid, CallSample *sample);
