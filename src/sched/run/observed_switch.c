/* The switch between goroutines while a tool watches. */
#include "core/sanitizer/sanitizer.h"
#include "core/sanitizer/sanitizer_stack.h"
#include "sched/run/dispatch.h"

UNINSTRUMENTED static void arrive(Goroutine *self)
{
    sanitizer_stack_arrive(self, &self->m->g0, self->m->in_main);
}

UNINSTRUMENTED static NOINLINE void transfer_sanitized(Machine *m, Context *from, Goroutine *to)
{
    __builtin_unwind_init(); /* saves the registers where LeakSanitizer will look */
    Goroutine *self = from == &m->discarded ? NULL : CONTAINER_OF(from, Goroutine, context);
    if (!to->stack && to != &m->g0) {
        to->stack = stack_take(&machine_proc(m)->stacks, to->stack_class);
        sanitizer_stack_begin(to);
    }
    sanitizer_stack_depart(self, to);
    transfer_unobserved(m, from, to);
    REQUIRE(self);
    arrive(self);
}

void transfer_observed(Machine *m, Context *from, Goroutine *to)
{
    hooks.observe(EVENT_SWITCH, to, 0);
    if (is_sanitized())
        transfer_sanitized(m, from, to);
    else
        transfer_unobserved(m, from, to);
}

UNINSTRUMENTED void first_run_observed(Goroutine *self)
{
    if (is_sanitized())
        arrive(self);
}
