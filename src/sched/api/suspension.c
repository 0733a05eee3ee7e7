/* A collector that suspends plain threads itself scans each from its stack pointer to the bottom of
 * its own stack. That range makes no sense for a thread on an added stack. So the thread waits on
 * its own stack, below the frames that are live there, and goro_visit_roots shows the rest. */
#include "sched/api/suspension.h"

#include "os/deferred_signals.h"
#include "os/thread_stack.h"
#include "sched/run/crossing.h"

#include <goro/collect.h>

enum {
    OWN_STACK_GAP = 256 /* below the last frame there, for its red zone */
};

/* It lies on the stack that the thread was on, below the signal's frame. */
typedef struct Suspension {
    void (*fn)(void *);
    void *arg;
    Context way_back;
} Suspension;

uintptr_t suspension_sp(const Machine *m)
{
    /* Acquire: pairs with the stores in call_from. */
    const Suspension *suspension = LOAD_ACQUIRE(&m->suspension);
    /* The caller's registers lie below the record, once it has changed stacks. */
    const SwitchFrame *frame = suspension ? LOAD_RELAXED(&suspension->way_back.frame) : NULL;
    return frame ? (uintptr_t)frame : (uintptr_t)suspension;
}

static bool is_lent_by_thread(const Stack *stack)
{
    return !stack || stack->added->kind == ADDED_FROM_THREAD;
}

/* Where the thread last left its own stack, on the way to this one. */
static uintptr_t own_stack_left_at(const Stack *stack)
{
    while (!is_lent_by_thread(stack_outer(stack)))
        stack = stack_outer(stack);
    return crossing_sp(stack->added->link.caller);
}

static void call_and_go_back(Goroutine *self)
{
    Suspension *suspension = LOAD_RELAXED(&self->m->suspension);
    suspension->fn(suspension->arg);
    Context discarded;
    context_switch(&discarded, LOAD_RELAXED(&suspension->way_back.frame));
}

/* A thread at work inside the runtime may hold a lock that another needs in order to get here, or
 * be between two stacks. On a signal stack, we cannot tell which stack it came from. */
static bool must_try_later(const Machine *m, uintptr_t sp)
{
    return (LOAD_RELAXED(&m->in_runtime) && !os_is_resting()) ||
           (thread_can_cross && stack_range_holds(os_thread_signal_stack(), sp));
}

static void call_from(Machine *m, const Stack *stack, Suspension *suspension)
{
    Suspension *outer = LOAD_RELAXED(&m->suspension);
    STORE_RELEASE(&m->suspension, suspension);
    if (is_lent_by_thread(stack))
        suspension->fn(suspension->arg);
    else
        context_start(&suspension->way_back, (char *)(own_stack_left_at(stack) - OWN_STACK_GAP),
                      call_and_go_back, &m->g0);
    STORE_RELEASE(&m->suspension, outer);
}

int goro_call_suspended(void (*fn)(void *), void *arg)
{
    if (!fn)
        return -EINVAL;
    Suspension suspension = {.fn = fn, .arg = arg};
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    Machine *m = machine_current();
    if (m && machine_state(m) == M_PLAIN && must_try_later(m, sp))
        return -EAGAIN;
    /* If the signal found the thread waiting in goro, its stacks belong to another record. */
    for (; m && machine_state(m) == M_PLAIN; m = m->stands_in_for) {
        const Stack *stack = stack_holding(m->g0.stack, sp);
        if (stack) {
            call_from(m, stack, &suspension);
            return 0;
        }
    }
    fn(arg);
    return 0;
}
