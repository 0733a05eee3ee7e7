#include "os/signal.h"

#include "arch/context.h"
#include "base/fatal.h"
#include "os/disposition.h"
#include "os/sanitizer/sanitizer_api.h"
#include "os/sanitizer/tsan_signal.h"
#include "os/syscall.h"

#include <string.h>

enum {
    FIRST_REALTIME_SIGNAL = 32,
    ACTION_HAS_RESTORER = 0x04000000,
};

#define FAULT_SIGNALS                                                                              \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL) |          \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

/* libc keeps the first few real-time signals. setuid, for one, waits until every thread has handled
 * one of them. */
static SignalMask blockable_signals(void)
{
    return ~(SIGNAL_BIT(SIGRTMIN) - SIGNAL_BIT(FIRST_REALTIME_SIGNAL));
}

SignalMask os_signal_mask(void)
{
    SignalMask mask = 0;
    os_syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    return mask;
}

void os_signal_set_mask(SignalMask mask)
{
    os_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

void os_signal_block_all(void)
{
    os_signal_set_mask(blockable_signals());
}

SignalMask os_signal_interrupted_mask(const ucontext_t *context)
{
    SignalMask mask;
    memcpy(&mask, &context->uc_sigmask, sizeof mask);
    return mask;
}

static SignalHandler *share_with_tsan(SignalHandler *handler)
{
    tsan_signal_register();
    return tsan_signal_wrap(handler, os_disposition(SIGURG).handler.with_info);
}

void os_signal_take(int number, void (*handler)(int, siginfo_t *, void *))
{
    if (number == SIGURG && under_tsan())
        handler = share_with_tsan(handler);
    Disposition action = {
        .handler.with_info = handler,
        .flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART,
        .mask = blockable_signals() & ~FAULT_SIGNALS,
    };
#if defined(__x86_64__)
    action.flags |= ACTION_HAS_RESTORER;
    action.restorer = signal_restorer;
#endif
    int error = os_disposition_set(number, &action);
    if (error)
        fatal("cannot handle signal %d: error %d", number, -error);
}

bool os_signal_take_if_unused(int number, void (*handler)(int, siginfo_t *, void *))
{
    SignalHandler *present = os_disposition(number).handler.with_info;
    if (!present)
        os_signal_take(number, handler);
    return !present || present == handler;
}

void os_signal_restore_default(int number)
{
    (void)os_disposition_set(number, &(Disposition){0});
}

void os_signal_thread(int tid, int number)
{
    os_syscall(SYS_tgkill, os_syscall(SYS_getpid), tid, number);
}
