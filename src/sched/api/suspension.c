/* A collector that suspends plain threads itself scans each from its stack pointer to the bottom of
 * its own stack. That range makes no sense for a thread on an added stack, or on the spare one that
 * dumps use. So the thread waits on its own stack, below the frames that are live there, and
 * goro_visit_roots shows the added ones. */
#include "arch/unwind.h"
#include "os/deferred_signals.h"
#include "os/spare_stack.h"
#include "os/thread_stack.h"
#include "sched/run/crossing.h"

#include <goro/collect.h>

enum {
    OWN_STACK_GAP = 256 /* below the last frame there, for its red zone */
};

/* In the child of a fork, a goroutine's stack is all that the thread has. */
static bool is_threads_own(const Stack *stack)
{
    return !stack || !stack->added || stack->added->kind == ADDED_FROM_THREAD;
}

/* Where the thread last left its own stack, on the way to this one. */
static uintptr_t own_stack_left_at(const Stack *stack)
{
    while (!is_threads_own(stack_outer(stack)))
        stack = stack_outer(stack);
    return crossing_sp(stack->added->link.caller);
}

/* `left_at` is 0 if the caller is on its own stack. */
static void call_on_own_stack(void (*fn)(void *), void *arg, uintptr_t left_at)
{
    if (left_at)
        call_on_stack(fn, arg, (char *)((left_at - OWN_STACK_GAP) & -(uintptr_t)CACHE_LINE));
    else
        fn(arg);
}

/* A thread at work inside the runtime may hold a lock that another needs in order to get here, or
 * be between two stacks. On a signal stack, we cannot tell which stack it came from. */
static bool must_try_later(const Machine *m, uintptr_t sp)
{
    return (LOAD_RELAXED(&m->in_runtime) && !os_is_resting()) ||
           (thread_can_cross && stack_range_holds(os_thread_signal_stack(), sp));
}

int goro_call_suspended(void (*fn)(void *), void *arg)
{
    if (!fn)
        return -EINVAL;
    uintptr_t here = SPILL_REGISTERS();
    Machine *m = machine_current();
    if (m && machine_state(m) != M_PLAIN) {
        fn(arg);
        return 0;
    }
    uintptr_t left_at = os_spare_stack_entered_from(here);
    uintptr_t sp = left_at ? left_at : here;
    if (m && must_try_later(m, sp))
        return -EAGAIN;
    /* If the signal found the thread waiting in goro, its stacks belong to another record. */
    while (m && !stack_holding(m->g0.stack, sp))
        m = m->stands_in_for;
    if (!m) {
        call_on_own_stack(fn, arg, left_at);
        return 0;
    }
    const Stack *stack = stack_holding(m->g0.stack, sp);
    uintptr_t outer = LOAD_RELAXED(&m->suspended_sp);
    /* Release, twice: pairs with the load in visit_all. */
    STORE_RELEASE(&m->suspended_sp, sp);
    call_on_own_stack(fn, arg, is_threads_own(stack) ? left_at : own_stack_left_at(stack));
    STORE_RELEASE(&m->suspended_sp, outer);
    return 0;
}
