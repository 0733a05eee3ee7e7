/* Finishing a cut call from inside the handler. */
#include "os/cut_call.h"

#include "arch/signal_context.h"
#include "os/clock.h"
#include "os/disposition.h"
#include "os/syscall.h"
#include "os/timespec.h"

#include <limits.h>
#include <poll.h>
#include <sys/time.h>

enum {
    /* For a second signal frame and the program's handlers. goro's own signal stacks have more. */
    ROOM_TO_WAIT = 24 << 10
};

/* No call returns this to a program. */
#define CUT_AGAIN LONG_MIN

/* Its frame is never left, so it must have no poison to clear. */
__attribute__((no_sanitize("address"))) void cut_call_catch(const siginfo_t *info,
                                                            const ucontext_t *context)
{
    uintptr_t pc = signal_context_pc(context);
    if (pc < (uintptr_t)open_call_opened || pc >= (uintptr_t)open_call_closed)
        return;
    CutCall *cut = CONTAINER_OF(context_open_call(context), CutCall, open);
    cut->stays_cut = cut_call_was_left(context);
    if (pc == (uintptr_t)open_call_returned &&
        (context_call_result(context) != -EINTR || cut->stays_cut))
        cut->open.result = context_call_result(context);
    else if (pc == (uintptr_t)open_call_returned)
        cut->seen_waiting = true;
    else if (context_is_before_call(context)) /* stepped back to, or by chance not yet begun */
        cut->seen_waiting |= ++cut->times_before_call > 1;
    cut->next_signal = *info;
    cut->signalled = true;
    open_call_abandon(&cut->open);
}

void cut_call_forestall(ucontext_t *context)
{
    uintptr_t pc = signal_context_pc(context);
    if (pc < (uintptr_t)open_call_opened || pc >= (uintptr_t)open_call_returned ||
        CONTAINER_OF(context_open_call(context), CutCall, open)->will_restart)
        return;
    context_skip_open_call(context);
    context_set_call_result(context, -EINTR);
}

static long make(CutCall *cut, SystemCall call)
{
    cut->open.call = call;
    /* A profiler's handler would take the restart block with it as it returned. */
    cut->open.open_mask = os_signal_interrupted_mask(cut->context) | SIGNAL_BIT(SIGPROF);
    cut->open.closed_mask = os_signal_mask();
    cut->open.result = CUT_AGAIN;
    open_call_make(&cut->open);
    return cut->open.result;
}

static int64_t time_left(const CutCall *cut)
{
    return time_max(cut->deadline - os_now(), 0);
}

static long make_timed(CutCall *cut)
{
    SystemCall call = cut->call;
    long *limit = &call.arguments[cut->rule->limit_argument];
    int64_t left = time_left(cut);
    struct timespec timespec = timespec_from(left);
    struct timeval timeval = {timespec.tv_sec, (timespec.tv_nsec + MICROSECOND - 1) / MICROSECOND};
    void *programs = (void *)*limit;
    Limit form = cut->rule->limit;
    *limit = form == LIMIT_MILLISECONDS   ? (left + MILLISECOND - 1) / MILLISECOND
             : form == LIMIT_TIMEVAL_LEFT ? (long)&timeval
                                          : (long)&timespec;
    long result = make(cut, call);
    if (form == LIMIT_TIMEVAL_LEFT)
        *(struct timeval *)programs = timeval;
    else if (call.number == SYS_pselect6) /* libc's select passes on what is left */
        *(struct timespec *)programs = timespec;
    return result;
}

/* The socket's timeout would start again with the call, so this waits for the descriptor first. */
static long await_socket(CutCall *cut)
{
    Awaited awaits = cut->rule->awaits;
    struct pollfd wanted = {.fd = (int)cut->call.arguments[0],
                            .events = awaits == AWAITS_INPUT ? POLLIN : POLLOUT};
    int64_t left = time_left(cut);
    struct timespec timeout = timespec_from(left);
    long ready = make(cut, (SystemCall){SYS_ppoll, {(long)&wanted, 1, (long)&timeout}});
    /* A Unix socket that has yet to connect always seems ready. */
    if (ready == 0 || (ready > 0 && left == 0 && (wanted.revents & POLLHUP) &&
                       awaits == AWAITS_CONNECTION && !(wanted.revents & POLLERR)))
        return awaits == AWAITS_CONNECTION && ready == 0 ? -EINPROGRESS : -EAGAIN;
    return ready > 0 && cut->signalled ? CUT_AGAIN : ready;
}

/* Returns the result of the last call that it makes, having counted the others' bytes. */
static long move_the_rest(CutCall *cut)
{
    for (;;) {
        SystemCall rest = cut_call_rest(cut);
        long result = make(cut, rest);
        if (result <= 0 || result < rest.arguments[2] || cut->signalled)
            return result;
        cut_call_finish(cut, result);
        if (cut_call_rest(cut).arguments[2] == 0)
            return 0;
    }
}

static long go_on(CutCall *cut)
{
    if (cut->rule->has_restart_block && cut->deadline != NEVER && cut->deadline != 0) {
        long result = make(cut, (SystemCall){.number = SYS_restart_syscall});
        if (result != -ENOSYS) /* as under an emulator */
            return result;
        if (cut->signalled)
            return CUT_AGAIN;
    }
    if (cut->deadline != NEVER && cut->rule->limit != LIMIT_SOCKET)
        return make_timed(cut);
    long ready = cut->deadline != NEVER && cut->seen_waiting ? await_socket(cut) : 1;
    if (ready < 0)
        return ready;
    return cut->moved ? move_the_rest(cut) : make(cut, cut->call);
}

/* Whether a signal that came while ours was being handled would have cut the call too. */
static bool program_signal_waits(const CutCall *cut)
{
    SignalMask pending = 0;
    os_syscall(SYS_rt_sigpending, &pending, sizeof pending);
    pending &=
        ~(os_signal_interrupted_mask(cut->context) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGPROF));
    for (; pending; pending &= pending - 1) {
        if (disposition_has_handler(os_disposition(__builtin_ctzll(pending) + 1)))
            return true;
    }
    return false;
}

static bool has_room(const CutCall *cut)
{
    const stack_t *stack = &cut->context->uc_stack;
    size_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack->ss_sp;
    return room >= stack->ss_size || room >= ROOM_TO_WAIT;
}

/* Whether the kernel itself restarts a call that was about to begin, with its whole timeout. */
static bool is_left_to_kernel(const CutCall *cut)
{
    return cut->will_restart && cut->rule->limit != LIMIT_FIXED &&
           cut->rule->limit != LIMIT_SOCKET &&
           !(cut->call.number == SYS_futex && !cut->call.arguments[3]);
}

bool cut_call_resume(CutCall *cut)
{
    cut->signalled = false;
    if (!cut->rule || is_left_to_kernel(cut) || program_signal_waits(cut))
        return false;
    if (!cut->complete || !has_room(cut)) {
        /* Every user of a futex takes this for a spurious wake-up. */
        if (cut->call.number == SYS_futex && !cut->will_restart)
            context_set_call_result(cut->context, 0);
        return false;
    }
    long result = go_on(cut);
    if (result == CUT_AGAIN)
        return true;
    cut_call_finish(cut, result);
    cut->stays_cut |= result == -EINTR;
    return result > 0 && cut->signalled && !cut->stays_cut && cut_call_stopped_early(cut);
}
