/* The first line of the report of a stack overflow. */
#include "core/added_stack.h"

#include <inttypes.h>

static const char *remedy(const Goroutine *g, const AddedStack *added)
{
    if (!added && (g->flags & G_MAIN))
        return "for a larger one than goro_main's, use goro_spawn with goro_attr.stack_size";
    if (!added)
        return "for a larger one, set goro_attr.stack_size in goro_spawn";
    if (added->kind == ADDED_FOR_CALL)
        return "for a larger one, raise the size given to goro_call_with_stack";
    if (added->kind == ADDED_FOR_GENERATOR)
        return "for a larger one, raise the size given to goro_generator_new";
    return "that is what goro_call_on_thread_stack found left of the thread's";
}

void stack_report_overflow(const Goroutine *g, const Stack *stack)
{
    size_t size =
        stack->stack_class ? (size_t)1 << stack->stack_class : (size_t)(stack->top - stack->low);
    bool in_mib = size >= 1 << 20;
    size >>= in_mib ? 20 : 10;
    const char *unit = in_mib ? "MiB" : "KiB";
    if (g->flags & G_THREAD)
        fatal("stack overflow: a plain thread has used up its %zu %s stack; %s", size, unit,
              remedy(g, stack->added));
    const char *name = goroutine_name(g);
    fatal("stack overflow: goroutine %" PRIu64 "%s%.200s%s has used up its %zu %s stack; %s", g->id,
          name ? " \"" : "", name ? name : "", name ? "\"" : "", size, unit,
          remedy(g, stack->added));
}
