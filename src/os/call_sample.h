/* The system call that another thread is blocked in, as /proc shows it. */
#pragma once

#include "base/compiler.h"

enum {
    CALL_ARGUMENTS = 6
};

typedef struct CallSample {
    long number;
    long arguments[CALL_ARGUMENTS];
    uintptr_t sp;
    uintptr_t pc; /* just past the call */
} CallSample;

/* Returns false if the thread is not blocked in a call, or if the kernel will not say, as in a
 * process that has dropped privileges. */
bool os_call_sample(int tid, CallSample *sample);
