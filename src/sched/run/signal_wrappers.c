/* libc's calls that install signal handlers. For a signal that goro shares, they change only the
 * disposition that goro passes it on to (os/shared_signal.h). For most others they put
 * program_handler_run in front of the handler. Either way the program reads back what it set. */
#include "os/shared_signal.h"
#include "os/wrap.h"
#include "sched/run/program_handlers.h"
#include "sched/state/machine.h"

#include <string.h>

typedef void PlainHandler(int);

static void set_shared(int number, const struct sigaction *action, struct sigaction *old)
{
    shared_signal_reclaim(number);
    Disposition earlier = shared_signal_get(number);
    if (action) {
        Disposition wanted = {.handler.with_info = action->sa_sigaction,
                              .flags = (unsigned)action->sa_flags};
        memcpy(&wanted.mask, &action->sa_mask, sizeof wanted.mask);
        earlier = shared_signal_set(number, &wanted);
    }
    if (old) {
        *old = (struct sigaction){.sa_flags = (int)earlier.flags};
        old->sa_sigaction = earlier.handler.with_info;
        memcpy(&old->sa_mask, &earlier.mask, sizeof earlier.mask);
    }
}

static bool needs_wrapping(int number, SignalHandler *handler)
{
    return program_handler_is_wrapped(number) && handler != program_handler_run &&
           disposition_has_handler((Disposition){.handler.with_info = handler});
}

static ProgramHandler present_handler(int number)
{
    return program_handler_is_wrapped(number) ? program_handler_get(number) : (ProgramHandler){0};
}

LIBC_WRAPPER(int, sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
    if (signal_is_shared(number)) {
        set_shared(number, action, old);
        return 0;
    }
    ProgramHandler earlier = present_handler(number);
    struct sigaction wrapped;
    if (action && needs_wrapping(number, action->sa_sigaction)) {
        program_handler_set(number, (ProgramHandler){action->sa_sigaction, action->sa_flags});
        wrapped = *action;
        wrapped.sa_sigaction = program_handler_run;
        wrapped.sa_flags |= SA_SIGINFO;
        action = &wrapped;
    }
    int result = WRAPPED(sigaction)(number, action, old);
    if (result == 0 && old && old->sa_sigaction == program_handler_run) {
        old->sa_sigaction = earlier.function;
        old->sa_flags = (old->sa_flags & ~SA_SIGINFO) | (earlier.flags & SA_SIGINFO);
    }
    return result;
}

/* Each kind of `signal` chooses flags of its own: `flags`, unless siginterrupt has had a say. */
static PlainHandler *set_handler(PlainHandler *(*libcs)(int, PlainHandler *), int flags, int number,
                                 PlainHandler *handler)
{
    if (handler != SIG_ERR && signal_is_shared(number)) {
        struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
        set_shared(number, &action, &action);
        return action.sa_handler;
    }
    ProgramHandler earlier = present_handler(number);
    Disposition old = {.handler.plain = libcs(number, handler)};
    if (old.handler.plain == SIG_ERR)
        return SIG_ERR;
    Disposition present = os_disposition(number);
    if (needs_wrapping(number, present.handler.with_info)) {
        program_handler_set(number,
                            (ProgramHandler){present.handler.with_info, (int)present.flags});
        present.handler.with_info = program_handler_run;
        present.flags |= SA_SIGINFO;
        (void)os_disposition_set(number, &present);
    }
    if (old.handler.with_info == program_handler_run)
        old.handler.with_info = earlier.function;
    return old.handler.plain;
}

LIBC_WRAPPER(PlainHandler *, signal, int number, PlainHandler *handler)
{
    return set_handler(WRAPPED(signal), SA_RESTART, number, handler);
}

#ifdef __GLIBC__
/* What `signal` is in strict ISO C. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
GLIBC_WRAPPER(PlainHandler *, __sysv_signal, int number, PlainHandler *handler)
{
    return set_handler(WRAPPED(__sysv_signal), (int)(SA_RESETHAND | SA_NODEFER), number, handler);
}
#endif

/* A crash handler often brings a stack of SIGSTKSZ, on which goro could not stop the thread or
 * report an overflow. goro's larger one serves both, and the program's takes over when goro's is
 * removed. */
LIBC_WRAPPER(int, sigaltstack, const stack_t *stack, stack_t *old)
{
    Machine *m = machine_current();
    stack_t present;
    if (!stack || !m || !m->signal_stack.mapping || WRAPPED(sigaltstack)(NULL, &present) != 0 ||
        present.ss_flags != 0 || stack->ss_flags != 0 || stack->ss_size >= present.ss_size)
        return WRAPPED(sigaltstack)(stack, old);
    stack_t wanted = *stack;
    if (old)
        *old = present;
    m->signal_stack.previous = wanted;
    return 0;
}
