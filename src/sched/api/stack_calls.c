/* Asking about the caller's stack, and calling a function on another. */
#include "os/thread_stack.h"
#include "sched/run/crossing.h"

#include <goro/sched.h>
#include <goro/stack.h>

enum {
    THREAD_STACK_GAP = 256,      /* below the last frame there, for its red zone */
    THREAD_STACK_MIN = 16 << 10, /* the least that is worth lending */
};

static StackRange range_in_chain(const Goroutine *g, uintptr_t sp)
{
    const Stack *stack = stack_holding(g->stack, sp);
    if (!stack)
        return (StackRange){0};
    if (stack->added && stack->added->kind == ADDED_FROM_THREAD)
        return os_thread_stack();
    return (StackRange){(uintptr_t)stack->low, (uintptr_t)stack->top};
}

static StackRange range_holding(uintptr_t sp)
{
    const Machine *m = machine_current();
    StackRange range = m ? range_in_chain(LOAD_RELAXED(&m->current), sp) : (StackRange){0};
    if (range.high)
        return range;
    /* The signal stack before libc is asked, which a handler must not do. */
    if (!os_thread_stack_is_known_to_hold(sp) && stack_range_holds(os_thread_signal_stack(), sp))
        return os_thread_signal_stack();
    if (stack_range_holds(os_thread_stack(), sp))
        return os_thread_stack();
    /* The child of a fork learns of its goroutine's stacks as it starts the runtime. */
    return range_in_chain(goroutine_current(), sp);
}

void goro_stack_bounds(void **low, void **high)
{
    StackRange range = range_holding((uintptr_t)__builtin_frame_address(0));
    if (low)
        *low = (void *)range.low;
    if (high)
        *high = (void *)range.high;
}

UNINSTRUMENTED static int call_on(Goroutine *self, AddedStack *added, void (*fn)(void *), void *arg)
{
    added->fn = fn;
    added->arg = arg;
    STORE_RELAXED(&added->stack->owner, self);
    return crossing_enter(self, added, added->stack, added_stack_start(added));
}

/* A deep recursion must not take the guards that other goroutines need in order to run. */
static AddedStack *new_guarded_stack(Goroutine *self, unsigned stack_class)
{
    AddedStack *added = added_stack_new(stack_class, ADDED_FOR_CALL);
    if (!added || !(LOAD_RELAXED(&stack_watch) & WATCH_GUARDS))
        return added;
    STORE_RELAXED(&added->stack->owner, self);
    if (stack_try_guard(added->stack, GUARD_WITHIN_SHARE))
        return added;
    if (is_sanitized())
        sanitizer_added_discard(added);
    added_stack_release(added);
    return NULL;
}

UNINSTRUMENTED int goro_call_with_stack(size_t size, void (*fn)(void *), void *arg)
{
    if (!fn)
        return -EINVAL;
    unsigned stack_class = stack_class_for(size);
    if (!stack_class)
        return -ENOMEM;
    Goroutine *self = crossing_begin();
    AddedStack *added = new_guarded_stack(self, stack_class);
    if (!added) {
        runtime_leave(self);
        return -ENOMEM;
    }
    int result = call_on(self, added, fn, arg);
    __asm__ volatile(""); /* no tail call, so that dumps show this function */
    return result;
}

/* The innermost place at which g left the thread's stack for an added one, or 0. */
static uintptr_t crossed_from(const Goroutine *g, StackRange thread)
{
    for (const Stack *stack = g->stack; stack && stack->added; stack = stack_outer(stack)) {
        uintptr_t sp = crossing_sp(added_stack_caller(stack->added));
        if (stack_range_holds(thread, sp))
            return sp;
    }
    return 0;
}

/* The lowest byte in use of the thread's stack, which the caller is not on; or 0. */
static uintptr_t thread_stack_used_to(const Goroutine *self, StackRange thread)
{
    uintptr_t sp = crossed_from(self, thread);
    if (sp)
        return sp;
    const Goroutine *g0 = &self->m->g0;
    sp = (uintptr_t)LOAD_RELAXED(&g0->context.frame);
    return stack_range_holds(thread, sp) ? sp : crossed_from(g0, thread);
}

static void unlock_thread(AddedStack *added, Goroutine *self)
{
    (void)added;
    self->m->thread_locks -= self->m->thread_locks > 0;
    machine_update_bound(self->m);
}

/* While a goroutine is locked to its thread it waits in place, so nothing runs on g0's stack. */
UNINSTRUMENTED int goro_call_on_thread_stack(void (*fn)(void *), void *arg)
{
    if (!fn)
        return -EINVAL;
    goro_lock_thread();
    StackRange thread = os_thread_stack();
    if (stack_range_holds(thread, (uintptr_t)__builtin_frame_address(0))) {
        goro_unlock_thread();
        fn(arg);
        return 0;
    }
    Goroutine *self = crossing_begin();
    uintptr_t used_to = thread_stack_used_to(self, thread);
    if (!used_to || used_to - thread.low < THREAD_STACK_MIN) {
        unlock_thread(NULL, self);
        runtime_leave(self);
        return -ENOMEM;
    }
    AddedStack *added = added_stack_from_thread(thread.low, used_to - THREAD_STACK_GAP);
    added->on_end = unlock_thread;
    int result = call_on(self, added, fn, arg);
    __asm__ volatile(""); /* as above */
    return result;
}
