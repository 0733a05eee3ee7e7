/* The runner's side of core/stack_watch.h. */
#pragma once

#include "core/stack_guard.h"
#include "core/stack_watch.h"

COLD void stack_make_ready(Goroutine *g);

/* Just before the thread goes onto g's stack, once g's frame is NULL and the stack's owner is g. */
ALWAYS_INLINE void stack_before_run(Goroutine *g)
{
    atomic_signal_fence(memory_order_seq_cst); /* partner: the watcher's gate_fence_others */
    /* Acquire: pairs with stack_watch_end. */
    if (UNLIKELY(LOAD_ACQUIRE(&stack_watch)))
        stack_make_ready(g);
}

/* Guards a stack whose owner runs, and returns false if no guard is to be had now. */
bool stack_try_guard(Stack *stack, GuardNeed need);
