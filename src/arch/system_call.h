/* The system call that a signal has interrupted, as the saved registers show it. */
#pragma once

#include "base/compiler.h"

#include <ucontext.h>

enum {
    CALL_ARGUMENTS = 6,
    CALL_UNKNOWN = -1,
    /* The most code before the PC that context_recover_call reads. */
    CALL_CODE_REACH = 64
};

typedef struct SystemCall {
    long number;
    long arguments[CALL_ARGUMENTS];
} SystemCall;

/* Whether the next instruction makes a call. The kernel steps back to it in order to restart one.
 */
bool context_is_before_call(const ucontext_t *context);

/* Whether the last instruction made a call. */
bool context_is_after_call(const ucontext_t *context);

/* The call in the registers. After the call its result has taken the place of the number on x86-64,
 * and of the first argument on AArch64. */
SystemCall context_call(const ucontext_t *context);

/* After the call: finds that lost value from the instructions that set it up. Returns false where
 * it was passed to a stub that all calls share, as in musl, glibc 2.41 and syscall(). */
bool context_recover_call(const ucontext_t *context, SystemCall *call);

/* Whether the register that the result replaces is the number's. */
#if defined(__x86_64__)
#define RESULT_REPLACES_NUMBER true
#else
#define RESULT_REPLACES_NUMBER false
#endif

long context_call_result(const ucontext_t *context);
void context_set_call_result(ucontext_t *context, long result);

/* Before the call: moves past it. */
void context_skip_call(ucontext_t *context);

/* A call that a signal handler makes with signals unblocked. signal_stubs.S knows the layout. */
typedef struct OpenCall {
    SystemCall call;
    uint64_t open_mask;   /* during the call */
    uint64_t closed_mask; /* after it */
    long result;
    uintptr_t sp;
} OpenCall;
_Static_assert(offsetof(OpenCall, sp) == 80, "signal_stubs.S knows it");

void open_call_make(OpenCall *open);

/* From a second handler that has interrupted open_call_make: has that return at once. Neither the
 * signal mask nor the kernel's restart block changes, as they would if the handler returned. */
_Noreturn void open_call_abandon(OpenCall *open);

/* Labels in open_call_make: signals can arrive from the first to the last. */
INTERNAL const char open_call_opened[], open_call_returned[], open_call_closed[];

/* From before the call in open_call_make: goes to where it has returned. */
void context_skip_open_call(ucontext_t *context);

/* The argument of the open_call_make that was interrupted between those labels. */
OpenCall *context_open_call(const ucontext_t *context);
