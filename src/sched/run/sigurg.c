#include "sched/run/sigurg.h"

#include "core/cancel.h"
#include "os/brief_call.h"
#include "os/cpu_alarm.h"
#include "os/cut_call.h"
#include "os/deferred_signals.h"
#include "os/sanitizer/sanitizer_api.h"
#include "os/sanitizer/tsan_signal.h"
#include "os/shared_signal.h"
#include "os/sigurg.h"
#include "sched/run/program_handlers.h"

/* The time to the next tick doubles from the first to the second, and starts again when a call
 * fails, since a library often tries one or two more on its way out. */
#define SHORTEST_TICK (125 * MICROSECOND)
#define LONGEST_TICK (1 * MILLISECOND)

static SignalHandler *answer_requests; /* fixed before the handler is installed */

void sigurg_send_for_stop(Machine *m)
{
    ThreadSignals *signals = &m->signals;
    int tid = LOAD_RELAXED(&m->tid);
    /* Acquire: pairs with the store in find_cut_call. */
    if (!LOAD_RELAXED(&signals->resuming) && !LOAD_ACQUIRE(&signals->has_sample)) {
        /* Acquire: pairs with the store in thread_signals_note_blocked. */
        int64_t used_then = LOAD_ACQUIRE(&signals->blocked_cpu_time);
        int64_t blocked_since = LOAD_RELAXED(&signals->blocked_since);
        /* A CPU clock that moves is a cheap way to tell that the thread is not blocked. */
        int64_t used = os_thread_cpu_time(tid);
        if (os_thread_cpu_time(tid) == used && os_call_sample(tid, &signals->sample)) {
            signals->sample_began = os_thread_cpu_time(tid) == used_then ? blocked_since : 0;
            /* Release: pairs with the load in find_cut_call. */
            STORE_RELEASE(&signals->has_sample, true);
        }
    }
    os_sigurg_send(tid);
}

void sigurg_start_ticks(Machine *m)
{
    int tid = LOAD_RELAXED(&m->tid);
    int timer = os_sigurg_timer_create(tid);
    STORE_RELAXED(&m->signals.tick_timer, timer);
    /* Release: pairs with the load in has_ticks. */
    STORE_RELEASE(&m->signals.scope_ended, true);
    if (timer >= 0) {
        os_sigurg_timer_set(timer, 1);
        return;
    }
    WARN_ONCE("cannot make a timer (error %d), so only a call that is blocked as its scope ends is "
              "interrupted",
              -timer);
    os_sigurg_send(tid);
}

static bool has_ticks(const Machine *m)
{
    return m && LOAD_ACQUIRE(&m->signals.scope_ended);
}

static void set_tick(const Machine *m, int64_t delay)
{
    int timer = LOAD_RELAXED(&m->signals.tick_timer);
    if (timer >= 0)
        os_sigurg_timer_set(timer, delay);
}

void sigurg_stop_ticks(Machine *m)
{
    m->signals.tick_period = 0;
    if (!has_ticks(m))
        return;
    STORE_RELAXED(&m->signals.scope_ended, false);
    int timer = LOAD_RELAXED(&m->signals.tick_timer);
    if (timer >= 0)
        os_sigurg_timer_delete(timer);
}

void sigurg_resume_ticks(Machine *m)
{
    if (!has_ticks(m))
        return;
    ThreadSignals *signals = &m->signals;
    signals->tick_period =
        time_min(time_max(2 * signals->tick_period, SHORTEST_TICK), LONGEST_TICK);
    set_tick(m, signals->tick_period);
}

/* Whether the interrupted code's calls should fail. Under goro_main it is not the caller's. */
static bool is_interrupted(const Machine *m)
{
    return has_ticks(m) && m->signals.interruptible_caller == LOAD_RELAXED(&m->current);
}

static bool find_cut_call(Machine *m, CutCall *cut, ucontext_t *context)
{
    /* A thread that goro does not know is signalled only by others, whom it would have ignored. */
    if (!m)
        return cut_call_find(cut, context, NULL, 0, false);
    ThreadSignals *signals = &m->signals;
    /* Acquire and release: pair with sigurg_send_for_stop. */
    bool sampled = LOAD_ACQUIRE(&signals->has_sample);
    bool found = !LOAD_RELAXED(&m->in_runtime) &&
                 cut_call_find(cut, context, sampled ? &signals->sample : NULL,
                               sampled ? signals->sample_began : 0, is_interrupted(m));
    if (sampled)
        STORE_RELEASE(&signals->has_sample, false);
    return found;
}

static void set_resuming(Machine *m, bool resuming)
{
    if (m)
        STORE_RELAXED(&m->signals.resuming, resuming);
}

/* Returns true if the call is still unfinished. */
static bool fail_or_resume(Machine *m, CutCall *cut)
{
    if (is_interrupted(m)) {
        if (cut_call_may_fail(cut)) {
            cut_call_finish(cut, cancel_report(LOAD_RELAXED(&m->current)->cancel));
            m->signals.tick_period = 0;
            return false;
        }
        /* Thousands may wait for one lock, and no tick would end their waits. */
        if (cut->rule->awaits == AWAITS_PEER)
            set_tick(m, 0);
        else
            sigurg_resume_ticks(m);
    }
    return cut_call_resume(cut);
}

static bool is_goros(const Machine *m, const siginfo_t *info)
{
    return os_sigurg_is_marked(info) || (m && cpu_alarm_sent(info));
}

static NOINLINE void handle(siginfo_t *info, ucontext_t *context)
{
    Machine *m = machine_current();
    if (m && !LOAD_RELAXED(&m->in_runtime))
        os_release_deferred_signals_in(context);
    CutCall cut;
    cut.stays_cut = cut_call_was_left(context);
    bool unfinished = find_cut_call(m, &cut, context) && !cut.stays_cut;
    for (;; info = &cut.next_signal) {
        /* The program's handler would have cut the call, so that stays as the kernel left it. */
        if (!is_goros(m, info) && program_handler_run_sigurg(info, context)) {
            unfinished = false;
            cut.stays_cut = true;
        }
        set_resuming(m, unfinished);
        if (unfinished && cut.moved > 0 && under_tsan())
            tsan_signal_note_long_transfer();
        answer_requests(SIGURG, info, context);
        cut.signalled = false;
        unfinished = unfinished && fail_or_resume(m, &cut);
        if (!cut.signalled)
            break;
    }
    set_resuming(m, false);
    if (has_ticks(m) && LOAD_RELAXED(&m->in_runtime))
        machine_request(m, REQUEST_SIGNALS);
    else
        sigurg_resume_ticks(m);
    if (cut.stays_cut) /* again, since the thread may have slept here */
        cut_call_leave(context);
}

/* cut_call_catch may abandon this frame, so it must have no poison to clear. */
__attribute__((no_sanitize("address"))) static void on_sigurg(int number, siginfo_t *info,
                                                              void *context)
{
    (void)number;
    if (shared_signal_came_back(info))
        return;
    cut_call_catch(info, context);
    if (os_brief_call_signal(info, context))
        return;
    handle(info, context);
}

void sigurg_setup(SignalHandler *answer)
{
    answer_requests = under_tsan() ? tsan_signal_wrap(answer) : answer;
    shared_signal_take(SIGURG, on_sigurg);
}
