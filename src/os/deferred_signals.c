#include "os/deferred_signals.h"

#include "os/syscall.h"

/* All are shared with the thread's own signal handlers. */
static _Thread_local _Atomic bool resting SIGNAL_SAFE_TLS;
static _Thread_local _Atomic bool holding SIGNAL_SAFE_TLS;
static _Thread_local _Atomic SignalMask deferred SIGNAL_SAFE_TLS;

void os_rest_resume(void)
{
    STORE_RELAXED(&resting, true);
    atomic_signal_fence(memory_order_seq_cst); /* partner: the handler that defers */
}

void os_rest_begin(void)
{
    os_rest_resume();
    os_release_deferred_signals();
}

void os_rest_end(void)
{
    STORE_RELAXED(&resting, false);
    atomic_signal_fence(memory_order_seq_cst); /* likewise */
}

bool os_is_resting(void)
{
    return LOAD_RELAXED(&resting);
}

void os_hold_signals_begin(void)
{
    STORE_RELAXED(&holding, true);
    atomic_signal_fence(memory_order_seq_cst); /* partner: the handler that defers */
}

void os_hold_signals_end(void)
{
    atomic_signal_fence(memory_order_seq_cst); /* likewise, twice */
    STORE_RELAXED(&holding, false);
    atomic_signal_fence(memory_order_seq_cst);
    os_release_deferred_signals();
}

bool os_signals_are_held(void)
{
    return LOAD_RELAXED(&holding);
}

/* Only where that is certain, and where it does not matter which thread takes it. */
static bool was_sent_to_process(const siginfo_t *info)
{
    const SignalMask about_a_thread = SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ) |
                                      SIGNAL_BIT(SIGPROF) | SIGNAL_BIT(SIGVTALRM) |
                                      SIGNAL_BIT(SIGIO);
    return (info->si_code == SI_USER || info->si_code == SI_KERNEL ||
            (info->si_signo == SIGCHLD && info->si_code > 0)) &&
           !(about_a_thread & SIGNAL_BIT(info->si_signo));
}

void os_defer_signal(const siginfo_t *info, ucontext_t *context)
{
    SignalMask bit = SIGNAL_BIT(info->si_signo);
    os_signal_block(bit); /* it may have SA_NODEFER */
    os_signal_set_interrupted_mask(context, os_signal_interrupted_mask(context) | bit);
    atomic_fetch_or_explicit(&deferred, bit, memory_order_relaxed);
    /* The kernel takes any siginfo for a process that the sender names by its own thread id. */
    if (!was_sent_to_process(info) ||
        os_syscall(SYS_rt_sigqueueinfo, os_syscall(SYS_gettid), info->si_signo, info) != 0)
        os_signal_again(info);
}

void os_release_deferred_signals(void)
{
    if (LOAD_RELAXED(&deferred))
        (void)os_signal_unblock(atomic_exchange_explicit(&deferred, 0, memory_order_relaxed));
}

void os_release_deferred_signals_in(ucontext_t *context)
{
    SignalMask released = atomic_exchange_explicit(&deferred, 0, memory_order_relaxed);
    os_signal_set_interrupted_mask(context, os_signal_interrupted_mask(context) & ~released);
}

SignalMask os_lasting_signal_mask(void)
{
    /* In this order, since a signal may be held back in between. */
    SignalMask mask = os_signal_mask();
    return mask & ~LOAD_RELAXED(&deferred);
}
