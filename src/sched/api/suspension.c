/* A collector that suspends plain threads itself scans each from its stack pointer to the bottom of
 * its own stack. That range makes no sense for a thread on an added stack. So the thread waits on
 * its own stack, below the frames that are live there, and goro_visit_roots shows the rest. */
#include "sched/api/suspension.h"

#include "base/settings.h"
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
    /* Acquire: pairs with the store in goro_call_suspended. */
    return (uintptr_t)LOAD_ACQUIRE(&m->suspension);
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

/* Chains change inside the runtime. In deterministic mode a thread stays there to wait for its
 * turn, but then only the collector is running. */
static bool may_be_crossing(const Machine *m)
{
    return LOAD_RELAXED(&m->in_runtime) && goroutine_state(&m->g0) == G_RUNNING && !settings.replay;
}

int goro_call_suspended(void (*fn)(void *), void *arg)
{
    if (!fn)
        return -EINVAL;
    Machine *m = machine_current();
    bool is_plain = m && thread_can_cross && machine_state(m) == M_PLAIN;
    if (is_plain && may_be_crossing(m))
        return -EAGAIN;
    Suspension suspension = {.fn = fn, .arg = arg};
    const Stack *stack = is_plain ? stack_holding(m->g0.stack, (uintptr_t)&suspension) : NULL;
    if (!stack) {
        fn(arg);
        return 0;
    }
    Suspension *outer = LOAD_RELAXED(&m->suspension);
    STORE_RELEASE(&m->suspension, &suspension);
    if (is_lent_by_thread(stack))
        fn(arg);
    else
        context_start(&suspension.way_back, (char *)(own_stack_left_at(stack) - OWN_STACK_GAP),
                      call_and_go_back, &m->g0);
    STORE_RELEASE(&m->suspension, outer);
    return 0;
}
