/* A system call that should not block, but has no flag to say so.
 *
 * accept, or a read of a terminal, blocks if another process gets in after poll said "ready". The
 * descriptor's flags are shared, and not ours to change. So a timer sends SIGURG to the thread, and
 * the handler has the call fail with -EINTR where the kernel would restart it. A call that has
 * moved some bytes returns their count, as after any signal. */
#pragma once

#include "base/compiler.h"

#include <signal.h>
#include <ucontext.h>

typedef struct BriefCall {
    int timer; /* negative if the kernel refused one; the call is then unguarded */
    bool signal_was_blocked;
} BriefCall;

/* Between the two, on one thread, any system call may fail with -EINTR; one that blocks does so
 * after `patience`. */
BriefCall os_brief_call_begin(int64_t patience);
void os_brief_call_end(BriefCall call);

/* For the handler of SIGURG. Returns whether the signal came from such a timer. */
bool os_brief_call_signal(const siginfo_t *info, ucontext_t *context);
