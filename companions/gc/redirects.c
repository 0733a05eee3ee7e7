/* Calls that <goro/gc.h> redirects, since Boehm's own versions know only threads. */
#include "glue.h"

#include <goro/gc.h>
#include <goro/stack.h>

#undef GC_do_blocking
#undef GC_call_with_gc_active

/* Whether the caller is a plain thread, on the stack that Boehm knows. */
static bool is_on_registered_stack(void)
{
    if (goro_gc_runs_goroutines())
        return false;
    struct GC_stack_base bottom;
    GC_get_my_stackbottom(&bottom);
    void *low, *high;
    goro_stack_bounds(&low, &high);
    return (uintptr_t)low < (uintptr_t)bottom.mem_base &&
           (uintptr_t)bottom.mem_base <= (uintptr_t)high;
}

void *goro_gc_do_blocking(GC_fn_type fn, void *arg)
{
    return is_on_registered_stack() ? GC_do_blocking(fn, arg) : fn(arg);
}

void *goro_gc_call_with_gc_active(GC_fn_type fn, void *arg)
{
    return is_on_registered_stack() ? GC_call_with_gc_active(fn, arg) : fn(arg);
}

int goro_gc_pthread_sigmask(int how, const sigset_t *signals, sigset_t *old_mask)
{
    if (!signals || how == SIG_UNBLOCK || !goro_gc_runs_goroutines())
        return GC_pthread_sigmask(how, signals, old_mask);
    sigset_t others = *signals;
    sigdelset(&others, SIGURG);
    return GC_pthread_sigmask(how, &others, old_mask);
}
