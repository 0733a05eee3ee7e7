/* A system call that SIGURG has cut short, seen from the handler.
 *
 * The kernel treats a blocked call in one of three ways when a handler runs. It steps back to
 * restart it (read, accept, an untimed futex); it returns the bytes moved so far (write); or it
 * returns EINTR (poll, the sleeps, anything with a timeout). The first leaves the whole call in the
 * registers. In the others the result has replaced one value, which comes from the stopper's sample
 * of /proc or else from the code before the call.
 *
 * The handler can then give the call another result, or finish it by making it itself. Only there
 * can a timeout be kept: the kernel holds the deadline of a poll or a sleep until the handler
 * returns, and the program's registers must come back unchanged. A further SIGURG during that call
 * jumps back to the first handler, so handlers do not pile up. Nothing outside that handler's frame
 * depends on the call, so one of the program's handlers may longjmp out of it. */
#pragma once

#include "os/call_rules.h"
#include "os/call_sample.h"

#include <signal.h>

typedef struct CutCall {
    ucontext_t *context;
    SystemCall call;
    const CallRule *rule;  /* NULL if the call is unknown */
    bool complete;         /* `call` has every argument */
    bool will_restart;     /* the context is before the call, which may not even have begun */
    bool seen_waiting;     /* it is known to have been blocked */
    int times_before_call; /* that a further signal found it there */
    long moved;            /* bytes, if it was cut part of the way */
    int64_t deadline;      /* its own */
    OpenCall open;
    siginfo_t next_signal;
    bool signalled;
    bool stays_cut; /* see cut_call_leave */
} CutCall;

/* Last in a handler whose signal the program should notice; it blocks SIGURG. One that is pending
 * as the handler returns finds the same registers as if it had cut the call itself. To finish the
 * call then would lose the program's wake-up, so it asks cut_call_was_left. */
void cut_call_leave(const ucontext_t *context);
bool cut_call_was_left(const ucontext_t *context);

/* After one of the program's handlers: if it came just as cut_call_resume was about to make the
 * call again, cuts that. To the program the call has been under way all along. */
void cut_call_forestall(ucontext_t *context);

/* First in the handler. It does not return if the signal has found cut_call_resume waiting. */
void cut_call_catch(const siginfo_t *info, const ucontext_t *context);

/* Returns false if no call was cut, or none that needs the handler. `sample` may be NULL; the call
 * that it shows began no later than `sample_began`. A call that the kernel will restart counts only
 * if it matches the sample, or with `even_restarted`. */
bool cut_call_find(CutCall *cut, ucontext_t *context, const CallSample *sample,
                   int64_t sample_began, bool even_restarted);

/* Whether it waits for a descriptor or for time. */
bool cut_call_may_fail(const CutCall *cut);

/* Has it return `result`. If it has moved bytes, they are added, and take the place of an error. */
void cut_call_finish(CutCall *cut, long result);

/* Whether a call that has moved bytes would have gone on, but for a signal. */
bool cut_call_stopped_early(const CutCall *cut);

/* For such a call: the one that moves the rest, or of a vector the rest of one part. */
SystemCall cut_call_rest(const CutCall *cut);

/* Goes on with the call, and returns true if it is still unfinished. Otherwise the context is ready
 * to return to. Either way `signalled` says whether another SIGURG, `next_signal`, has come. */
bool cut_call_resume(CutCall *cut);
