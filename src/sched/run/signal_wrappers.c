/* libc's calls that install signal handlers. For a signal that goro shares, they change only the
 * disposition that goro passes it on to (os/shared_signal.h). For most others they put
 * program_handler_run in front of the handler. Either way the program reads back what it set. */
#include "os/shared_signal.h"
#include "os/wrap.h"
#include "sched/run/program_handlers.h"
#include "sched/state/machine.h"

#include <errno.h>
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

static ProgramHandler present_handler(int number)
{
    return program_handler_is_wrapped(number) ? program_handler_get(number) : (ProgramHandler){0};
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old);

LIBC_WRAPPER(int, sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
    return set_action(number, action, old);
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old)
{
    if (signal_is_shared(number)) {
        set_shared(number, action, old);
        return 0;
    }
    ProgramHandler earlier = present_handler(number);
    struct sigaction wrapped;
    if (action && program_handler_needs_wrapping(number, action->sa_sigaction)) {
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

/* The older calls all go through sigaction. libc's own would install the bare handler. */
static PlainHandler *set_handler(int number, PlainHandler *handler, int flags)
{
    if (handler == SIG_ERR) {
        errno = EINVAL;
        return SIG_ERR;
    }
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    struct sigaction old;
    return set_action(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

/* The signals for which siginterrupt has turned restarting off. It orders nothing. */
SURVIVES_FORK static _Atomic SignalMask interrupting;

LIBC_WRAPPER(int, siginterrupt, int number, int interrupts)
{
    struct sigaction action;
    if (set_action(number, NULL, &action) != 0)
        return -1;
    if (interrupts)
        atomic_fetch_or_explicit(&interrupting, SIGNAL_BIT(number), memory_order_relaxed);
    else
        atomic_fetch_and_explicit(&interrupting, ~SIGNAL_BIT(number), memory_order_relaxed);
    action.sa_flags = (action.sa_flags & ~SA_RESTART) | (interrupts ? 0 : SA_RESTART);
    return set_action(number, &action, NULL);
}

static PlainHandler *set_as_in_bsd(int number, PlainHandler *handler)
{
    bool interrupts =
        number >= 1 && number <= LAST_SIGNAL && (LOAD_RELAXED(&interrupting) & SIGNAL_BIT(number));
    return set_handler(number, handler, interrupts ? 0 : SA_RESTART);
}

LIBC_WRAPPER(PlainHandler *, signal, int number, PlainHandler *handler)
{
    return set_as_in_bsd(number, handler);
}

LIBC_WRAPPER(PlainHandler *, bsd_signal, int number, PlainHandler *handler)
{
    return set_as_in_bsd(number, handler);
}

LIBC_WRAPPER(PlainHandler *, sigset, int number, PlainHandler *handler)
{
    bool holds = handler == SIG_HOLD;
    struct sigaction old;
    if (set_action(number, holds ? NULL : &(struct sigaction){.sa_handler = handler}, &old) != 0)
        return SIG_ERR;
    bool was_held = os_signal_mask() & SIGNAL_BIT(number);
    if (holds)
        os_signal_block(SIGNAL_BIT(number));
    else
        (void)os_signal_unblock(SIGNAL_BIT(number));
    return was_held ? SIG_HOLD : old.sa_handler;
}

#ifdef __GLIBC__
#define SYSV_FLAGS ((int)(SA_RESETHAND | SA_NODEFER))

GLIBC_WRAPPER(PlainHandler *, sysv_signal, int number, PlainHandler *handler)
{
    return set_handler(number, handler, SYSV_FLAGS);
}

/* What `signal` is in strict ISO C. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
GLIBC_WRAPPER(PlainHandler *, __sysv_signal, int number, PlainHandler *handler)
{
    return set_handler(number, handler, SYSV_FLAGS);
}
#endif

/* A crash handler often brings a stack of SIGSTKSZ, and leaves the thread with none when it is
 * done. Either way goro could not stop the thread or report an overflow. goro's larger one serves
 * both, and the program's choice takes over when goro's is removed. */
LIBC_WRAPPER(int, sigaltstack, const stack_t *stack, stack_t *old)
{
    Machine *m = machine_current();
    if (!stack || !m || !m->signal_stack.mapping)
        return WRAPPED(sigaltstack)(stack, old);
    stack_t wanted = *stack;
    stack_t ours = os_signal_stack_extent(&m->signal_stack);
    bool disables = wanted.ss_flags == SS_DISABLE;
    bool restores = wanted.ss_flags == 0 && wanted.ss_sp == ours.ss_sp;
    if (!disables && !restores && (wanted.ss_flags != 0 || wanted.ss_size >= ours.ss_size))
        return WRAPPED(sigaltstack)(stack, old);
    int result = WRAPPED(sigaltstack)(&ours, old);
    if (result == 0)
        m->signal_stack.previous = restores ? m->signal_stack.original : wanted;
    return result;
}
