#include "os/fault.h"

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
    if (!recurs(number, info))
        os_signal_thread((int)os_syscall(SYS_gettid), number);
}

void os_fault_pass_on(int number, siginfo_t *info, ucontext_t *context)
{
    /* The kernel lets a program ignore only a signal that was sent to it. */
    if (shared_signal_get(number).handler.plain == SIG_IGN && info->si_code <= 0)
        return;
    if (!shared_signal_pass_on(number, info, context))
        die_by_default(number, info);
}
