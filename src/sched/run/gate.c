/* Answering requests: at the gate, or in the SIGURG handler for code that never comes to it. */
#include "sched/run/gate.h"

#include "core/sanitizer/sanitizer.h"
#include "os/cpu_alarm.h"
#include "os/deferred_signals.h"
#include "os/program.h"
#include "sched/procs/handoff.h"
#include "sched/procs/retake.h"
#include "sched/run/modules.h"
#include "sched/run/preempt.h"
#include "sched/run/sigurg.h"
#include "sched/run/world.h"
#include "sched/state/driver.h"
#include "sched/state/fence.h"

/* The requests that the thread can act on now, of those in `wanted`. */
static uint32_t actionable(Machine *m, uint32_t wanted)
{
    /* Acquire: pairs with machine_request and machine_clear_request. */
    uint32_t requests = LOAD_ACQUIRE(&m->requests) & wanted;
    if (LOAD_RELAXED(&m->preempt_off)) {
        requests &= ~(uint32_t)REQUEST_PREEMPT;
        if (!world_stop_is_forced())
            requests &= ~(uint32_t)REQUEST_STOP;
    }
    return requests;
}

enum {
    ON_ENTERING = REQUEST_RETAKE | REQUEST_STOP | REQUEST_LOST | REQUEST_REVIEW,
    ON_LEAVING = REQUEST_STOP | REQUEST_REVIEW | REQUEST_PREEMPT,
};

/* Returns once nothing in `wanted` is pending. The thread has just set in_runtime. */
static void handle_requests(Machine *m, uint32_t wanted)
{
    /* Partner: gate_fence_others. */
    atomic_thread_fence(memory_order_seq_cst);
    unsigned round = 0;
    for (uint32_t requests; (requests = actionable(m, wanted)) != 0;) {
        if (requests & REQUEST_RETAKE)
            back_off(&round);
        else if (requests & REQUEST_STOP)
            world_answer(m);
        else if (requests & REQUEST_LOST)
            driver->regain(m);
        else
            handoff_review(m);
    }
}

static void handle_entering(const SwitchFrame *frame, Goroutine *self)
{
    self->m->paused = frame;
    STORE_RELAXED(&self->m->signals.between_safepoints, false);
    handle_requests(self->m, ON_ENTERING);
}

void gate_handle_entering(Machine *m)
{
    if (LOAD_RELAXED(&m->requests) & REQUEST_SANITIZER)
        sanitizer_enter_runtime(LOAD_RELAXED(&m->current));
    /* Partner: gate_fence_others. */
    atomic_thread_fence(memory_order_seq_cst);
    if (actionable(m, ON_ENTERING))
        context_capture(handle_entering, LOAD_RELAXED(&m->current));
    if (LOAD_RELAXED(&m->requests) & REQUEST_STEP)
        driver->step_in(m);
}

static void set_in_runtime(Machine *m, bool inside)
{
    /* Release: as in runtime_leave. The fence's partner is this thread's own signal handler. */
    STORE_RELEASE(&m->in_runtime, inside);
    atomic_signal_fence(memory_order_seq_cst);
}

static void handle_leaving(const SwitchFrame *frame, Goroutine *self)
{
    Machine *m = self->m;
    handle_entering(frame, self);
    if (!actionable(m, REQUEST_PREEMPT) || !preempt_accept(m))
        return;
    if (preempt_may_migrate(self))
        preempt_migrating(self);
    else
        preempt_keeping_thread(self);
}

void gate_handle_leaving(Goroutine *self)
{
    if (LOAD_RELAXED(&self->m->requests) & REQUEST_STEP) {
        set_in_runtime(self->m, true);
        driver->step_out(self->m);
        set_in_runtime(self->m, false);
    }
    while (actionable(self->m, ON_LEAVING)) {
        set_in_runtime(self->m, true);
        context_capture(handle_leaving, self);
        set_in_runtime(self->m, false);
    }
    if (LOAD_RELAXED(&self->m->requests) & REQUEST_SANITIZER)
        sanitizer_leave_runtime(self);
    if (LOAD_RELAXED(&self->m->requests) & REQUEST_SIGNALS) {
        machine_clear_request(self->m, REQUEST_SIGNALS);
        sigurg_resume_ticks(self->m);
        os_release_deferred_signals();
    }
    if (LOAD_RELAXED(&self->m->requests) & REQUEST_MODULES)
        modules_catch_up();
}

/* Returns true if the goroutine will migrate as the handler returns, still inside the runtime. */
static bool handle_signal(Machine *m, ucontext_t *context, bool from_alarm, bool deferred)
{
    /* A thread that was signalled only to stop the world is most likely blocked. It goes back to
     * its call as it came, with no P. */
    bool needs_p = !deferred && (from_alarm || actionable(m, REQUEST_PREEMPT));
    handle_requests(m, needs_p ? ON_ENTERING : REQUEST_RETAKE | REQUEST_STOP);
    if (!needs_p) {
        if (actionable(m, REQUEST_LOST))
            retake_arm_alarms(m); /* the stop's signal may have swallowed theirs */
        return false;
    }
    if (!actionable(m, REQUEST_PREEMPT) || actionable(m, REQUEST_LOST) || !preempt_accept(m))
        return false;
    Goroutine *self = LOAD_RELAXED(&m->current);
    if (!LOAD_RELAXED(&m->signals.resuming) && preempt_inject_migration(self, context))
        return true;
    preempt_keeping_thread(self);
    return false;
}

static void answer_signal(int number, siginfo_t *info, void *raw_context)
{
    (void)number;
    Machine *m = machine_current();
    if (!m || LOAD_RELAXED(&m->in_runtime) || LOAD_RELAXED(&m->current) == &m->g0 ||
        LOAD_RELAXED(&m->blocking))
        return;
    bool polls = LOAD_RELAXED(&m->current)->flags & G_POLLS;
    bool deferred = polls || LOAD_RELAXED(&m->preempt_off);
    /* If it freezes, the release in world_quiet_begin publishes this. */
    if (polls && (LOAD_RELAXED(&m->requests) & REQUEST_STOP))
        STORE_RELAXED(&m->signals.between_safepoints, true);
    if (deferred && !(world_stop_is_forced() && actionable(m, REQUEST_STOP)))
        return;
    /* A request that comes while we are here sends no signal, as we seem to be in the runtime; its
     * sender tries again. */
    set_in_runtime(m, true);
    observe(EVENT_SIGNAL, LOAD_RELAXED(&m->current), 0);
    m->interrupted = raw_context;
    bool migrates = handle_signal(m, raw_context, cpu_alarm_sent(info), deferred);
    m->interrupted = NULL;
    STORE_RELAXED(&m->signals.between_safepoints, false);
    if (!migrates)
        set_in_runtime(m, false);
}

void gate_setup(void)
{
    fence_setup();
    os_program_setup();
    sigurg_setup(answer_signal);
}
