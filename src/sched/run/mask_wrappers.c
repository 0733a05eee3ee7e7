/* libc's calls that block signals or wait for them. Programs often give these every signal. A
 * goroutine that blocked goro's could not be stopped or have its overflow reported, and one that
 * waited for them would get a world stop's SIGURG. So in a goroutine the set goes without them. */
#include "os/inherit.h"
#include "os/shared_signal.h"
#include "os/wrap.h"
#include "sched/state/machine.h"

#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>

static SignalMask mask_of(const sigset_t *set)
{
    SignalMask mask;
    memcpy(&mask, set, sizeof mask);
    return mask;
}

/* Returns `set`, or `copy` filled in. A signal that is blocked already, as in a handler, stays. */
static const sigset_t *without_goros(const sigset_t *set, sigset_t *copy)
{
    const Machine *m = machine_current();
    if (!set || !m || LOAD_RELAXED(&m->current) == &m->g0)
        return set;
    SignalMask wanted = mask_of(set);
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

LIBC_WRAPPER(int, signalfd, int fd, const sigset_t *set, int flags)
{
    sigset_t copy;
    return WRAPPED(signalfd)(fd, without_goros(set, &copy), flags);
}

/* For a call that waits with `set` as its mask. */
static const sigset_t *to_wait_under(const sigset_t *set, sigset_t *copy)
{
    if (set)
        os_note_signals_opened(~mask_of(set));
    return without_goros(set, copy);
}

/* For a call that takes one of `set`. */
static const sigset_t *to_wait_for(const sigset_t *set, sigset_t *copy)
{
    if (set)
        os_note_signals_opened(mask_of(set));
    return without_goros(set, copy);
}

LIBC_WRAPPER(int, sigsuspend, const sigset_t *set)
{
    sigset_t copy;
    return WRAPPED(sigsuspend)(to_wait_under(set, &copy));
}

LIBC_WRAPPER(int, ppoll, struct pollfd *fds, nfds_t count, const struct timespec *limit,
             const sigset_t *set)
{
    sigset_t copy;
    return WRAPPED(ppoll)(fds, count, limit, to_wait_under(set, &copy));
}

#ifdef __GLIBC__
/* What ppoll is under _FORTIFY_SOURCE. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
GLIBC_WRAPPER(int, __ppoll_chk, struct pollfd *fds, nfds_t count, const struct timespec *limit,
              const sigset_t *set, size_t size)
{
    sigset_t copy;
    return WRAPPED(__ppoll_chk)(fds, count, limit, to_wait_under(set, &copy), size);
}
#endif

LIBC_WRAPPER(int, pselect, int count, fd_set *reading, fd_set *writing, fd_set *urgent,
             const struct timespec *limit, const sigset_t *set)
{
    sigset_t copy;
    return WRAPPED(pselect)(count, reading, writing, urgent, limit, to_wait_under(set, &copy));
}

LIBC_WRAPPER(int, epoll_pwait, int fd, struct epoll_event *events, int count, int limit,
             const sigset_t *set)
{
    sigset_t copy;
    return WRAPPED(epoll_pwait)(fd, events, count, limit, to_wait_under(set, &copy));
}

LIBC_WRAPPER(int, sigwait, const sigset_t *set, int *number)
{
    sigset_t copy;
    return WRAPPED(sigwait)(to_wait_for(set, &copy), number);
}

LIBC_WRAPPER(int, sigwaitinfo, const sigset_t *set, siginfo_t *info)
{
    sigset_t copy;
    return WRAPPED(sigwaitinfo)(to_wait_for(set, &copy), info);
}

LIBC_WRAPPER(int, sigtimedwait, const sigset_t *set, siginfo_t *info, const struct timespec *limit)
{
    sigset_t copy;
    return WRAPPED(sigtimedwait)(to_wait_for(set, &copy), info, limit);
}
