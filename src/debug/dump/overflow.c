#include "debug/dump/overflow.h"

#include "arch/signal_context.h"
#include "core/added_stack.h"
#include "core/goroutine_pool.h"
#include "debug/common/unwind.h"
#include "debug/dump/crash.h"
#include "debug/trace/trace.h"
#include "os/fault.h"
#include "sched/state/machine.h"

#include <inttypes.h>

enum {
    /* How far below its stack a goroutine's stack pointer is still put down to one large frame. */
    LARGEST_FRAME = 256 << 20,
    /* How far below the stack pointer code may write: a red zone, a push, a probe. */
    REACH_BELOW_SP = 64 << 10,
    SIGNAL_FRAME_SIZE = 5 << 10
};

static bool is_in_guard(const Stack *stack, uintptr_t address)
{
    return stack && (uintptr_t)stack->low - 1 - address < stack->guard_size;
}

/* During a switch m->current is already the next goroutine, while the stack is still the last's. */
static const Goroutine *owner_of_guard(const Machine *m, uintptr_t address)
{
    GoroutineCursor cursor = {0};
    for (const Goroutine *g; (g = goroutine_next(&cursor));) {
        if (g->m == m && is_in_guard(g->stack, address))
            return g;
    }
    return NULL;
}

/* Which of g's stacks the fault is to be judged by: a longjmp may have left the innermost. */
static const Stack *stack_at_fault(const Goroutine *g, const siginfo_t *info, uintptr_t sp)
{
    for (const Stack *stack = g->stack; stack; stack = stack_outer(stack)) {
        if (stack_contains(stack, sp) || is_in_guard(stack, sp) ||
            is_in_guard(stack, (uintptr_t)info->si_addr))
            return stack;
    }
    return g->stack;
}

static bool has_overflowed(const Stack *stack, const siginfo_t *info, uintptr_t sp)
{
    uintptr_t low = (uintptr_t)stack->low;
    uintptr_t address = (uintptr_t)info->si_addr;
    /* The kernel gives no address when it finds no room for another signal's frame. */
    if (info->si_code == SI_KERNEL)
        return is_in_guard(stack, sp) || sp - low < SIGNAL_FRAME_SIZE;
    if (is_in_guard(stack, address))
        return true;
    bool stepped_over_guard = sp < low && low - sp <= LARGEST_FRAME;
    return stepped_over_guard && address < low && address + REACH_BELOW_SP >= sp;
}

static const Goroutine *overflowed_goroutine(const siginfo_t *info, const ucontext_t *context)
{
    const Machine *m = machine_current();
    bool was_sent = info->si_code <= 0;
    if (!m || was_sent)
        return NULL;
    const Goroutine *g =
        LOAD_RELAXED(&m->in_runtime) ? owner_of_guard(m, (uintptr_t)info->si_addr) : NULL;
    if (g)
        return g;
    g = LOAD_RELAXED(&m->current);
    uintptr_t sp = signal_context_sp(context);
    return g && g->stack && has_overflowed(stack_at_fault(g, info, sp), info, sp) ? g : NULL;
}

static void report_fault(int number, const siginfo_t *info, const ucontext_t *context)
{
    const Machine *m = machine_current();
    if (!m || machine_state(m) == M_PLAIN || info->si_code <= 0) {
        trace_finish(); /* no goroutine is to blame */
        return;
    }
    crash_begin();
    const char *name = number == SIGSEGV ? "SIGSEGV" : "SIGBUS";
    if (info->si_code == SI_KERNEL)
        warn("%s", name);
    else
        warn("%s at address 0x%" PRIxPTR, name, (uintptr_t)info->si_addr);
    crash_blame(LOAD_RELAXED(&m->current), context);
    crash_report();
}

static void handle_fault(int number, siginfo_t *info, void *context)
{
    /* First, since a damaged stack can lead the unwinder to any address, a guard included. */
    if (info->si_code > 0)
        unwind_recover(context);
    if (os_fault_ends_abort(info, context))
        os_fault_exit_as(SIGABRT);
    const Goroutine *g = overflowed_goroutine(info, context);
    if (g) {
        crash_blame(g, context);
        stack_report_overflow(g, stack_at_fault(g, info, signal_context_sp(context)));
    }
    if (os_fault_is_fatal(number))
        report_fault(number, info, context);
    os_fault_pass_on(number, info, context);
}

void overflow_setup(void)
{
    os_fault_take(handle_fault);
}
