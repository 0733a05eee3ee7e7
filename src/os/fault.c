#include "os/fault.h"

#include "arch/signal_context.h"
#include "os/memory.h"
#include "os/shared_signal.h"
#include "os/syscall.h"

void os_fault_take(SignalHandler *handler)
{
    shared_signal_take(SIGSEGV, handler);
    shared_signal_take(SIGBUS, handler);
}

bool os_fault_is_fatal(int number)
{
    return shared_signal_get(number).handler.plain == SIG_DFL;
}

static bool is_first_process(void)
{
    return os_syscall(SYS_getpid) == 1;
}

/* Whether returning from the handler runs the faulting instruction again. */
static bool recurs(int number, const siginfo_t *info)
{
    if (info->si_code <= 0 || info->si_code == SI_KERNEL)
        return false;
    if (number == SIGBUS)
        return info->si_code != BUS_MCEERR_AO;
    return info->si_code == SEGV_MAPERR || info->si_code == SEGV_ACCERR;
}

/* Either way the signal comes once our handler has returned, so a core shows the program's own
 * registers. */
static void die_by_default(int number, const siginfo_t *info)
{
    os_signal_restore_default(number);
    if (recurs(number, info))
        return;
    if (is_first_process() && info->si_code > 0)
        os_fault_exit_as(number);
    os_signal_thread((int)os_syscall(SYS_gettid), number);
}

bool os_fault_ends_abort(const siginfo_t *info, const ucontext_t *context)
{
#if defined(__x86_64__)
    enum {
        HALT = 0xf4
    };
    uintptr_t pc = signal_context_pc(context);
    return info->si_code == SI_KERNEL && is_first_process() && os_is_readable(pc) &&
           *(const uint8_t *)pc == HALT;
#else
    (void)info, (void)context;
    return false; /* glibc raises SIGTRAP there, which goro does not handle */
#endif
}

void os_fault_exit_as(int number)
{
    enum {
        SIGNALLED = 128
    };
    for (;;)
        os_syscall(SYS_exit_group, SIGNALLED + number);
}

void os_fault_pass_on(int number, siginfo_t *info, ucontext_t *context)
{
    /* The kernel lets a program ignore only a signal that was sent to it. */
    if (shared_signal_get(number).handler.plain == SIG_IGN && info->si_code <= 0)
        return;
    if (!shared_signal_pass_on(number, info, context))
        die_by_default(number, info);
}
