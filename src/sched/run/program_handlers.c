/* The runtime is not re-entrant, so a handler that calls goro must not interrupt it. Blocking
 * signals at each entry would cost two system calls. Instead a signal that finds its thread
 *
 * - in the program's code runs its handler there, and the goroutine keeps its thread meanwhile;
 * - working inside the runtime is held back for those few microseconds (os/deferred_signals.h);
 * - asleep inside the runtime, with no lock held, runs its handler under a spare record, so that to
 *   goro the handler is another plain thread. */
#include "sched/run/program_handlers.h"

#include "base/fork.h"
#include "os/cut_call.h"
#include "os/deferred_signals.h"
#include "os/disposition.h"
#include "os/loader.h"
#include "os/sanitizer/sanitizer_api.h"
#include "os/shared_signal.h"
#include "os/wrap.h"
#include "sched/run/module_kind.h"
#include "sched/state/driver.h"

/* The kernel's own lock on dispositions orders a change before the signals that follow it. */
static struct {
    _Atomic(SignalHandler *) function;
    _Atomic int flags;
} handlers[LAST_SIGNAL + 1] SURVIVES_FORK;

bool program_handler_is_wrapped(int number)
{
    /* A fault or an abort cannot wait. ThreadSanitizer holds signals back in its own way. */
    return number >= 1 && number <= LAST_SIGNAL && !under_tsan() &&
           !((FAULT_SIGNALS | SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGURG)) & SIGNAL_BIT(number));
}

bool program_handler_needs_wrapping(int number, SignalHandler *handler)
{
    /* A library may put one of goro's own back, having saved it. */
    return program_handler_is_wrapped(number) && !os_code_is_goro((uintptr_t)handler) &&
           disposition_has_handler((Disposition){.handler.with_info = handler});
}

ProgramHandler program_handler_get(int number)
{
    return (ProgramHandler){LOAD_RELAXED(&handlers[number].function),
                            LOAD_RELAXED(&handlers[number].flags)};
}

void program_handler_set(int number, ProgramHandler handler)
{
    STORE_RELAXED(&handlers[number].flags, handler.flags);
    STORE_RELAXED(&handlers[number].function, handler.function);
}

/* Only in the code that calls goro: the handlers of a host, such as a JVM, are left alone. */
static int wrap_handlers_in(ElfImage *image, size_t size, void *present)
{
    (void)size;
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        Disposition action = ((const Disposition *)present)[number];
        if (!program_handler_needs_wrapping(number, action.handler.with_info) ||
            !elf_segment_at(image, (uintptr_t)action.handler.with_info) ||
            !module_calls_goro(image))
            continue;
        program_handler_set(number, (ProgramHandler){action.handler.with_info, (int)action.flags});
        action.handler.with_info = program_handler_run;
        action.flags |= SA_SIGINFO;
        (void)os_disposition_set(number, &action);
    }
    return 0;
}

void program_handlers_setup(void)
{
    if (!wrappers_may_be_bypassed())
        return;
    Disposition present[LAST_SIGNAL + 1];
    bool any = false;
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        present[number] = os_disposition(number);
        any |= program_handler_needs_wrapping(number, present[number].handler.with_info);
    }
    if (any) /* the child of a fork may be unable to take the loader's lock */
        dl_iterate_phdr(wrap_handlers_in, present);
}

/* As the kernel does, it passes three arguments whether the handler takes one or three. */
__attribute__((no_sanitize("undefined"))) static void call_handler(siginfo_t *info, void *context)
{
    if (info->si_signo == SIGURG)
        (void)shared_signal_pass_on(SIGURG, info, context);
    else
        program_handler_get(info->si_signo).function(info->si_signo, info, context);
}

static void hold_back(Machine *m, const siginfo_t *info, ucontext_t *context)
{
    if ((unsigned)program_handler_get(info->si_signo).flags & SA_RESETHAND) {
        Disposition spent = os_disposition(info->si_signo);
        spent.handler.with_info = program_handler_run;
        spent.flags |= SA_SIGINFO;
        (void)os_disposition_set(info->si_signo, &spent);
    }
    os_defer_signal(info, context);
    if (m)
        machine_request(m, REQUEST_SIGNALS);
}

static void run_as_another_thread(Machine *sleeper, siginfo_t *info, ucontext_t *context)
{
    Machine *spare = machine_new();
    if (spare) {
        machine_clear_request(spare, REQUEST_MODULES); /* which would take the loader's lock */
        spare->stands_in_for = sleeper;
        atomic_signal_fence(memory_order_seq_cst); /* partner: goro_call_suspended in a handler */
        machine_set_current(spare);
    }
    os_release_deferred_signals(); /* any that came just now */
    call_handler(info, context);
    os_signal_block_all();                     /* until we return */
    if (spare && machine_current() == spare) { /* not in the child of a fork */
        driver->note_thread_exits(spare);
        machine_set_current(sleeper);
        spare->stands_in_for = NULL;
        machine_free(spare);
    }
}

static void run_in_place(Machine *m, siginfo_t *info, ucontext_t *context)
{
    /* Its frame restores this thread's signal stack and mask, so it must return on this thread. */
    m->thread_locks++;
    machine_update_bound(m);
    call_handler(info, context);
    if (machine_current() == m) { /* not in the child of a fork */
        m->thread_locks -= m->thread_locks > 0;
        machine_update_bound(m);
    }
}

void program_handler_run(int number, siginfo_t *info, void *context)
{
    (void)number;
    Machine *m = machine_current();
    bool inside = m && LOAD_RELAXED(&m->in_runtime);
    bool rested = os_is_resting();
    if ((inside && !rested) || os_signals_are_held()) {
        hold_back(m, info, context);
        return;
    }
    os_rest_end();
    os_release_deferred_signals_in(context);
    if (inside)
        run_as_another_thread(m, info, context);
    else if (m && LOAD_RELAXED(&m->current) != &m->g0)
        run_in_place(m, info, context);
    else
        call_handler(info, context);
    if (rested) {
        os_rest_resume();
        return;
    }
    cut_call_forestall(context);
    cut_call_leave(context);
}

bool program_handler_run_sigurg(siginfo_t *info, ucontext_t *context)
{
    if (!disposition_has_handler(shared_signal_get(SIGURG)))
        return false;
    if (under_tsan())
        call_handler(info, context);
    else
        program_handler_run(SIGURG, info, context);
    return true;
}
