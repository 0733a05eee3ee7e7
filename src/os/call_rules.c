#include "os/call_rules.h"

#include "os/syscall.h"

#include <fcntl.h>
#include <time.h>

/* The same on every architecture, and newer than some libcs. */
enum {
    NUMBER_OF_EPOLL_PWAIT2 = 441
};

#define READS(number, flags)                                                                       \
    {                                                                                              \
        number, AWAITS_INPUT, LIMIT_SOCKET, 0, flags, false                                        \
    }
#define WRITES(number, flags)                                                                      \
    {                                                                                              \
        number, AWAITS_OUTPUT, LIMIT_SOCKET, 0, flags, false                                       \
    }
#define WAITS(number, awaits)                                                                      \
    {                                                                                              \
        number, awaits, LIMIT_FIXED, 0, 0, false                                                   \
    }
#define TIMED(number, awaits, limit, index)                                                        \
    {                                                                                              \
        number, awaits, limit, index, 0, false                                                     \
    }
#define RESTARTED(number, limit, index)                                                            \
    {                                                                                              \
        number, AWAITS_EVENT, limit, index, 0, true                                                \
    }

static const CallRule rules[] = {
    READS(SYS_read, 0),
    READS(SYS_readv, 0),
    READS(SYS_preadv2, 0),
    READS(SYS_recvfrom, 3),
    READS(SYS_recvmsg, 2),
    READS(SYS_recvmmsg, 3),
    READS(SYS_accept, 0),
    READS(SYS_accept4, 0),
    WRITES(SYS_write, 0),
    WRITES(SYS_writev, 0),
    WRITES(SYS_pwritev2, 0),
    WRITES(SYS_sendto, 3),
    WRITES(SYS_sendmsg, 2),
    WRITES(SYS_sendmmsg, 3),
    WRITES(SYS_sendfile, 0),
    TIMED(SYS_connect, AWAITS_CONNECTION, LIMIT_SOCKET, 0),
    WAITS(SYS_splice, AWAITS_TRANSFER),
    WAITS(SYS_tee, AWAITS_TRANSFER),
    WAITS(SYS_vmsplice, AWAITS_TRANSFER),
    WAITS(SYS_mq_timedreceive, AWAITS_TRANSFER),
    WAITS(SYS_mq_timedsend, AWAITS_TRANSFER),

#ifdef SYS_poll
    RESTARTED(SYS_poll, LIMIT_MILLISECONDS, 2),
    TIMED(SYS_select, AWAITS_EVENT, LIMIT_TIMEVAL_LEFT, 4),
    TIMED(SYS_epoll_wait, AWAITS_EVENT, LIMIT_MILLISECONDS, 3),
    WAITS(SYS_pause, AWAITS_EVENT),
#endif
    TIMED(SYS_ppoll, AWAITS_EVENT, LIMIT_TIMESPEC_LEFT, 2),
    TIMED(SYS_pselect6, AWAITS_EVENT, LIMIT_TIMESPEC_LEFT, 4),
    TIMED(SYS_epoll_pwait, AWAITS_EVENT, LIMIT_MILLISECONDS, 3),
    TIMED(NUMBER_OF_EPOLL_PWAIT2, AWAITS_EVENT, LIMIT_TIMESPEC, 3),
    RESTARTED(SYS_nanosleep, LIMIT_TIMESPEC, 0),
    RESTARTED(SYS_clock_nanosleep, LIMIT_TIMESPEC, 2),
    WAITS(SYS_rt_sigsuspend, AWAITS_EVENT),
    TIMED(SYS_rt_sigtimedwait, AWAITS_EVENT, LIMIT_TIMESPEC, 2),

    WAITS(SYS_wait4, AWAITS_PEER),
    WAITS(SYS_waitid, AWAITS_PEER),
    WAITS(SYS_flock, AWAITS_PEER),
    WAITS(SYS_semop, AWAITS_PEER),
    TIMED(SYS_semtimedop, AWAITS_PEER, LIMIT_TIMESPEC, 3),
    WAITS(SYS_msgrcv, AWAITS_PEER),
    WAITS(SYS_msgsnd, AWAITS_PEER),
    TIMED(SYS_io_getevents, AWAITS_PEER, LIMIT_TIMESPEC, 4),
};

/* The kind of these depends on an argument. */
static const CallRule until_deadline = WAITS(SYS_clock_nanosleep, AWAITS_EVENT);
static const CallRule file_lock = WAITS(SYS_fcntl, AWAITS_PEER);
static const CallRule futex_until = WAITS(SYS_futex, AWAITS_PEER);
static const CallRule futex_for = {SYS_futex, AWAITS_PEER, LIMIT_TIMESPEC, 3, 0, true};

static const CallRule *futex_rule(long operation)
{
    enum {
        COMMAND = 0x7f,
        WAIT = 0,
        WAIT_BITSET = 9
    };
    long command = operation & COMMAND;
    return command == WAIT ? &futex_for : command == WAIT_BITSET ? &futex_until : NULL;
}

const CallRule *call_rule(const SystemCall *call)
{
    int second = (int)call->arguments[1];
    if (call->number == SYS_futex)
        return futex_rule(second);
    if (call->number == SYS_fcntl)
        return second == F_SETLKW || second == F_OFD_SETLKW ? &file_lock : NULL;
    if (call->number == SYS_clock_nanosleep && (second & TIMER_ABSTIME))
        return &until_deadline;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (rules[i].number == call->number)
            return &rules[i];
    }
    return NULL;
}
