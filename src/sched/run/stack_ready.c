#include "sched/run/stack_ready.h"

#include "base/time.h"
#include "core/added_stack.h"
#include "core/lock.h"
#include "core/stack_guard.h"
#include "os/clock.h"
#include "sched/state/fence.h"

/* For another goroutine to park, or for the program to unmap something. */
#define GUARD_PATIENCE (5 * SECOND)

/* Whether every thread has seen WATCH_GUARDS. */
static _Atomic bool guards_may_move;

static bool is_guarded(const Stack *stack)
{
    GuardKind guard = (GuardKind)LOAD_RELAXED(&stack->guard);
    return guard == GUARD_MARKER || guard == GUARD_MAPPING;
}

bool stack_try_guard(Stack *stack, GuardNeed need)
{
    /* Acquire and release: the fence of the first caller covers those that follow. */
    if (!LOAD_ACQUIRE(&guards_may_move)) {
        gate_fence_others();
        STORE_RELEASE(&guards_may_move, true);
    }
    return stack_guard_obtain(stack, need);
}

static void await_guard(Stack *stack)
{
    for (int64_t deadline = NEVER; !stack_try_guard(stack, GUARD_AT_ANY_COST);
         os_sleep(MILLISECOND)) {
        int64_t now = os_now();
        if (now >= deadline)
            fatal("no memory mapping is left for a running stack's guard; raise vm.max_map_count, "
                  "or use Linux 6.13 or later");
        deadline = time_min(deadline, now + GUARD_PATIENCE);
    }
}

void stack_make_ready(Goroutine *g)
{
    if (!g->stack)
        return;
    /* Partner: the watcher's fence between its mark and stack_may_run. */
    atomic_thread_fence(memory_order_seq_cst);
    bool guards_move = LOAD_RELAXED(&stack_watch) & WATCH_GUARDS;
    /* Acquire, both: they pair with the store that clears it. */
    if (!guards_move && !LOAD_ACQUIRE(&stack_being_swept))
        return;
    for (Stack *stack = g->stack; stack; stack = stack_outer(stack)) {
        for (unsigned round = 0; LOAD_ACQUIRE(&stack_being_swept) == stack;)
            back_off(&round);
        if (guards_move && !is_guarded(stack))
            await_guard(stack);
    }
}
