/* libc's ways to move the stack pointer behind goro's back. */
#include "core/added_stack.h"
#include "core/sanitizer/sanitizer.h"
#include "core/sanitizer/sanitizer_stack.h"
#include "os/wrap.h"
#include "sched/state/machine.h"

#include <setjmp.h>
#include <ucontext.h>

static Stack *current_stack(void)
{
    const Machine *m = machine_current();
    return m ? LOAD_RELAXED(&m->current)->stack : NULL;
}

static void note_longjmp(void)
{
    if (is_sanitized())
        sanitizer_added_may_jump(current_stack());
}

LIBC_WRAPPER(void, longjmp, jmp_buf target, int value)
{
    note_longjmp();
    WRAPPED(longjmp)(target, value);
}

LIBC_WRAPPER(void, _longjmp, jmp_buf target, int value)
{
    note_longjmp();
    WRAPPED(_longjmp)(target, value);
}

LIBC_WRAPPER(void, siglongjmp, sigjmp_buf target, int value)
{
    note_longjmp();
    WRAPPED(siglongjmp)(target, value);
}

#ifdef __GLIBC__
GLIBC_WRAPPER(void, __longjmp_chk, jmp_buf target, int value)
{
    note_longjmp();
    WRAPPED(__longjmp_chk)(target, value);
}

/* A program may run a coroutine of its own on a local array. If that waits, live frames lie below
 * the goroutine's stack pointer, so the sweep of cold stacks must leave that stack alone. */
static void note_own_context(void)
{
    for (Stack *stack = current_stack(); stack; stack = stack_outer(stack))
        stack->has_own_contexts = true;
}

GLIBC_WRAPPER(int, swapcontext, ucontext_t *from, const ucontext_t *to)
{
    note_own_context();
    return WRAPPED(swapcontext)(from, to);
}

GLIBC_WRAPPER(int, setcontext, const ucontext_t *to)
{
    note_own_context();
    return WRAPPED(setcontext)(to);
}
#endif
