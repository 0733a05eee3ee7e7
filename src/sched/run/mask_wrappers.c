/* libc's calls that block signals or wait for them. Programs often give these every signal. A
 * goroutine that blocked goro's could not be stopped or have its overflow reported, and one that
 * waited for them would get a world stop's SIGURG. So in a goroutine the set goes without them. */
#include "os/shared_signal.h"
#include "os/wrap.h"
#include "sched/state/machine.h"

#include <string.h>

/* Returns `set`, or `copy` filled in. A signal that is blocked already, as in a handler, stays. */
static const sigset_t *without_goros(const sigset_t *set, sigset_t *copy)
{
    const Machine *m = machine_current();
    if (!set || !m || LOAD_RELAXED(&m->current) == &m->g0)
        return set;
    SignalMask wanted;
    memcpy(&wanted, set, sizeof wanted);
    SignalMask kept_open = wanted & MACHINE_SIGNALS;
    if (!kept_open)
        return set;
    if (disposition_has_handler(shared_signal_get(SIGURG))) /* the program means it */
        kept_open &= ~SIGNAL_BIT(SIGURG);
    wanted &= ~kept_open | os_signal_mask();
    sigemptyset(copy);
    memcpy(copy, &wanted, sizeof wanted);
    return copy;
}

LIBC_WRAPPER(int, pthread_sigmask, int how, const sigset_t *set, sigset_t *old)
{
    sigset_t copy;
    return WRAPPED(pthread_sigmask)(how, how == SIG_UNBLOCK ? set : without_goros(set, &copy), old);
}

LIBC_WRAPPER(int, sigprocmask, int how, const sigset_t *set, sigset_t *old)
{
    sigset_t copy;
    return WRAPPED(sigprocmask)(how, how == SIG_UNBLOCK ? set : without_goros(set, &copy), old);
}

LIBC_WRAPPER(int, sigsuspend, const sigset_t *set)
{
    sigset_t copy;
    return WRAPPED(sigsuspend)(without_goros(set, &copy));
}

LIBC_WRAPPER(int, sigwait, const sigset_t *set, int *number)
{
    sigset_t copy;
    return WRAPPED(sigwait)(without_goros(set, &copy), number);
}

LIBC_WRAPPER(int, sigwaitinfo, const sigset_t *set, siginfo_t *info)
{
    sigset_t copy;
    return WRAPPED(sigwaitinfo)(without_goros(set, &copy), info);
}

LIBC_WRAPPER(int, sigtimedwait, const sigset_t *set, siginfo_t *info, const struct timespec *limit)
{
    sigset_t copy;
    return WRAPPED(sigtimedwait)(without_goros(set, &copy), info, limit);
}
