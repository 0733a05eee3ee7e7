#include "sched/run/preempt.h"

#include "arch/signal_context.h"
#include "base/settings.h"
#include "os/cpu_alarm.h"
#include "os/program.h"
#include "sched/procs/handoff.h"
#include "sched/procs/steal.h"
#include "sched/procs/usage.h"
#include "sched/run/dispatch.h"
#include "sched/run/gate.h"
#include "sched/run/thread_wrapper.h"

/* What the runtime itself needs below the saved registers. */
enum {
    MIGRATION_STACK = 2048
};

static Means choose_means(const Machine *m, int timer)
{
    if (!settings.async_preempt || LOAD_RELAXED(&m->preempt_off) || LOAD_RELAXED(&m->blocking))
        return BY_FLAG;
    return !settings.preempt_by_kill && timer >= 0 ? BY_CPU_TIMER : BY_TGKILL;
}

void preempt_request(Machine *m, uint32_t run)
{
    int timer = LOAD_RELAXED(&m->cpu_timer);
    observe(EVENT_PREEMPT_REQUEST, &m->g0, (int)choose_means(m, timer));
    STORE_RELAXED(&m->preempt_run, run);
    machine_request(m, REQUEST_PREEMPT);
    Means means = choose_means(m, timer);
    if (means == BY_FLAG || (means == BY_CPU_TIMER && cpu_timer_arm(timer) == 0))
        return;
    /* The timer may be gone because goro_main has returned: that thread must get no EINTR. Partner:
     * the exchange in machine_unequip. */
    atomic_thread_fence(memory_order_acquire);
    if (machine_state(m) > M_PLAIN)
        os_signal_thread(LOAD_RELAXED(&m->tid), SIGURG);
}

bool preempt_accept(Machine *m)
{
    machine_clear_request(m, REQUEST_PREEMPT);
    return machine_proc(m) && LOAD_RELAXED(&m->preempt_run) == LOAD_RELAXED(&m->runs);
}

void preempt_keeping_thread(Goroutine *self)
{
    Machine *m = self->m;
    if (!handoff_preempted(m))
        return;
    atomic_fetch_add_explicit(&sched.preemptions, 1, memory_order_relaxed);
    goroutine_change(self, G_RUNNING, G_PREEMPTED);
    machine_await_proc(m);
    goroutine_change(self, G_PREEMPTED, G_RUNNING);
}

bool preempt_may_migrate(const Goroutine *self)
{
    /* A sanitizer keeps state for the thread that the interrupted code may be in the middle of. */
    return (self->flags & G_MIGRATES) && !machine_is_pinned(self->m) &&
           !is_observed_by(OBSERVER_SANITIZER) && !thread_wrapper_forbids_migration();
}

void preempt_migrating(Goroutine *self)
{
    Machine *m = self->m;
    atomic_fetch_add_explicit(&sched.preemptions, 1, memory_order_relaxed);
    Proc *p = machine_proc(m);
    observe(EVENT_MIGRATE, self, p->id);
    (void)usage_end_slice(m, p, self);
    steal_for_balance(m);
    goroutine_ready(p, self, G_RUNNING);
    queue_put_global(WORK_PREEMPTED, self);
    switch_to_g0(m, self);
}

/* The interrupted code seems to have called this. The handler left the thread in the runtime. */
static void injected_preemption(void)
{
    Goroutine *self = LOAD_RELAXED(&machine_current()->current);
    preempt_migrating(self);
    runtime_leave(self);
}

static bool is_on_stack(const Stack *stack, uintptr_t address)
{
    return address > (uintptr_t)stack->low && address <= (uintptr_t)stack->top;
}

bool preempt_inject_migration(Goroutine *self, ucontext_t *context)
{
    if (!preempt_may_migrate(self) || !os_program_owns(signal_context_pc(context)))
        return false;
    /* If the program has taken the signal stack away, our own frame is where the call would go. */
    if (is_on_stack(self->stack, (uintptr_t)context))
        return false;
    /* Another stack or another mask means one of the program's own signal handlers. */
    return is_on_stack(self->stack, signal_context_sp(context)) &&
           os_signal_interrupted_mask(context) == self->m->signal_mask &&
           signal_context_inject_call(context, injected_preemption, self->stack->low,
                                      MIGRATION_STACK);
}
