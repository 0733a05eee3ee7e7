/* Generators: added stacks (core/added_stack.h) that can be taken off a chain and put back, on that
 * one or another. The scheduler sees only the goroutine that has resumed one. */
#include "sched/api/holder.h"
#include "sched/run/crossing.h"

#include <goro/generator.h>

#include <stdlib.h>
#include <string.h>

typedef enum GeneratorState {
    GENERATOR_SUSPENDED,
    GENERATOR_RUNNING,
    GENERATOR_FINISHED,
} GeneratorState;

/* It belongs to whoever is calling it; the program orders those calls. */
struct goro_generator {
    AddedStack *added; /* until it has finished */
    /* While it is suspended, the stack that it yielded from; else NULL. A collector reads it. */
    _Atomic(Stack *) innermost;
    FrameRecord *yielded_at;
    void *destination; /* for the next value, or NULL */
    size_t elem_size;
    struct CancelToken *scope; /* its caller's */
    ExceptionState exceptions; /* of the side that is not running */
    uint8_t state;
    bool stopping;
    goro_generator_fn fn;
    void *arg;
    Holder holder;
};

/* Each side may be inside a C++ catch block, and those need not end in order. */
ALWAYS_INLINE void swap_exceptions(goro_generator *generator, const Goroutine *self)
{
    ExceptionState *current = self->m->exceptions;
    if (current) {
        ExceptionState other = generator->exceptions;
        generator->exceptions = *current;
        *current = other;
    }
}

static void zero_value(const goro_generator *generator, void *elem)
{
    if (elem)
        memset(elem, 0, generator->elem_size);
}

static void run(void *arg)
{
    goro_generator *generator = arg;
    if (!generator->stopping)
        generator->fn(generator, generator->arg);
    if (goroutine_current()->cancel != generator->scope)
        fatal("a generator returned inside a scope that it began");
    zero_value(generator, generator->destination);
}

static void finish(AddedStack *added, Goroutine *self)
{
    goro_generator *generator = added->arg;
    swap_exceptions(generator, self);
    /* One that is on its way out is now the caller's. */
    if (self->m->exceptions)
        self->m->exceptions->uncaught += generator->exceptions.uncaught;
    generator->added = NULL;
    generator->state = GENERATOR_FINISHED;
}

/* Publishes the stacks from the innermost to the generator's own as not running. */
ALWAYS_INLINE void suspend(goro_generator *generator, Stack *innermost)
{
    generator->added->outer = NULL;
    generator->state = GENERATOR_SUSPENDED;
    STORE_RELAXED(&innermost->suspended_at, generator->yielded_at);
    /* Release: pairs with the loads in stack_may_run and list_roots. */
    for (Stack *stack = innermost; stack; stack = stack->added->outer)
        STORE_RELEASE(&stack->owner, NULL);
    STORE_RELEASE(&generator->innermost, innermost);
}

static void report_stack(const Stack *stack, const char *lowest, void *visit)
{
    root_report(visit, 0, GORO_ROOT_STACK, lowest, (size_t)(stack->top - lowest));
}

/* The stacks of one that runs are its goroutine's. */
static void list_roots(Holder *holder, const RootVisit *visit)
{
    goro_generator *generator = CONTAINER_OF(holder, goro_generator, holder);
    root_report(visit, 0, GORO_ROOT_ARGUMENT, &generator->arg, sizeof generator->arg);
    /* Acquire: pairs with the store in suspend. */
    Stack *innermost = LOAD_ACQUIRE(&generator->innermost);
    RootVisit copy = *visit;
    if (innermost)
        stacks_visit_live(innermost, crossing_sp(generator->yielded_at), report_stack, &copy);
}

static bool give_stack(goro_generator *generator, unsigned stack_class)
{
    Goroutine *self = runtime_enter();
    AddedStack *added = added_stack_new(stack_class, ADDED_FOR_GENERATOR);
    if (added) {
        added->fn = run;
        added->arg = generator;
        added->on_end = finish;
        added->result = -EPIPE;
        generator->added = added;
        generator->yielded_at = added_stack_start(added);
        suspend(generator, added->stack);
    }
    runtime_leave(self);
    return added != NULL;
}

goro_generator *goro_generator_new(goro_generator_fn fn, void *arg, size_t elem_size,
                                   size_t stack_size)
{
    unsigned stack_class = stack_class_for(stack_size);
    int saved_errno = errno;
    goro_generator *generator = fn && stack_class ? malloc(sizeof *generator) : NULL;
    errno = saved_errno;
    if (!generator)
        return NULL;
    *generator = (goro_generator){.elem_size = elem_size, .fn = fn, .arg = arg};
    if (!give_stack(generator, stack_class)) {
        free(generator);
        return NULL;
    }
    holder_add(&generator->holder, list_roots);
    keep_in_sight(arg);
    return generator;
}

static COLD int refuse_next(goro_generator *generator, void *elem, Goroutine *self)
{
    runtime_leave(self);
    if (generator->state == GENERATOR_RUNNING)
        return -EBUSY;
    zero_value(generator, elem);
    return -EPIPE;
}

UNINSTRUMENTED int goro_generator_next(goro_generator *generator, void *elem)
{
    if (UNLIKELY(!generator))
        return -EINVAL;
    Goroutine *self = crossing_begin();
    Stack *innermost = LOAD_RELAXED(&generator->innermost);
    if (UNLIKELY(!innermost))
        return refuse_next(generator, elem, self);
    STORE_RELAXED(&generator->innermost, NULL);
    STORE_RELAXED(&innermost->sighting, 0); /* it is not cold */
    generator->state = GENERATOR_RUNNING;
    generator->destination = elem;
    generator->scope = self->cancel;
    swap_exceptions(generator, self);
    for (Stack *stack = innermost; stack; stack = stack->added->outer) {
        STORE_RELAXED(&stack->owner, self);
        if (UNLIKELY(stack->added->forks != added_stack_forks))
            stack_guard_inherited(stack);
    }
    generator->added->reply = generator->stopping ? -EPIPE : 0;
    return crossing_enter(self, generator->added, innermost, generator->yielded_at);
}

UNINSTRUMENTED static int arrive_after_yield(AddedStack *added)
{
    Goroutine *self = LOAD_RELAXED(&machine_current()->current);
    Stack *innermost = self->stack;
    self->stack = added->outer;
    suspend(added->arg, innermost);
    runtime_leave(self);
    return 0;
}

/* Whether the caller runs inside the generator, on stacks that can move to another thread. */
static bool may_yield(const goro_generator *generator, const Goroutine *self)
{
    for (const Stack *stack = self->stack; stack && stack->added; stack = stack->added->outer) {
        if (stack->added == generator->added)
            return true;
        if (stack->added->kind == ADDED_FROM_THREAD)
            return false;
    }
    return false;
}

ALWAYS_INLINE void copy_value(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else if (size)
        memcpy(to, from, size);
}

static COLD void check_copy(const goro_generator *generator, const void *elem, uintptr_t pc)
{
    sanitizer_read(elem, generator->elem_size, pc);
    sanitizer_write(generator->destination, generator->elem_size, pc);
}

UNINSTRUMENTED int goro_generator_yield(goro_generator *generator, const void *elem)
{
    if (UNLIKELY(!generator || (!elem && generator->elem_size) ||
                 !may_yield(generator, goroutine_current())))
        return -EINVAL;
    if (UNLIKELY(generator->stopping))
        return -EPIPE;
    if (is_sanitized())
        check_copy(generator, elem, (uintptr_t)__builtin_return_address(0));
    if (LIKELY(generator->destination))
        copy_value(generator->destination, elem, generator->elem_size);
    if (UNLIKELY(goroutine_current()->cancel != generator->scope))
        fatal("a generator yielded inside a scope that it began");

    Goroutine *self = crossing_begin();
    AddedStack *added = generator->added;
    swap_exceptions(generator, self);
    if (is_sanitized())
        sanitizer_added_cross(added, self);
    return cross_stacks(&generator->yielded_at, added->link.caller, arrive_after_yield, added);
}

void goro_generator_free(goro_generator *generator)
{
    if (!generator)
        return;
    generator->stopping = true;
    if (goro_generator_next(generator, NULL) == -EBUSY)
        fatal("goro_generator_free of a generator that is running");
    holder_remove(&generator->holder);
    free(generator);
}
