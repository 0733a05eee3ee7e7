#include "debug/common/unwind.h"

#include "arch/signal_context.h"
#include "arch/unwind.h"
#include "os/loader.h"
#include "os/thread.h"
#include "sched/api/roots.h"
#include "sched/run/callbacks.h"

#include <unwind.h>

typedef struct Walk {
    uintptr_t *pcs;
    size_t capacity;
    size_t depth;
    uintptr_t last_skipped; /* the function whose caller comes first; 0 once it has been passed */
    const UnwindRegisters *from;
    const SwitchFrame *way_out; /* for unwind_recover */
} Walk;

/* The innermost walk of a stack that is not the thread's own. */
static _Thread_local Walk *foreign_walk SIGNAL_SAFE_TLS;

#ifdef GORO_HAVE_UNWINDER
static _Unwind_Reason_Code record_frame(struct _Unwind_Context *frame, void *arg)
{
    Walk *walk = arg;
    if (walk->last_skipped) {
        if (_Unwind_GetRegionStart(frame) == walk->last_skipped)
            walk->last_skipped = 0;
        return _URC_NO_REASON;
    }
    int is_exact = 0;
    uintptr_t pc = _Unwind_GetIPInfo(frame, &is_exact);
    if (!pc || walk->depth == walk->capacity)
        return _URC_END_OF_STACK;
    walk->pcs[walk->depth++] = is_exact ? pc : pc - 1;
    return _URC_NO_REASON;
}
#endif

static void run_unwinder(void *walk)
{
#ifdef GORO_HAVE_UNWINDER
    _Unwind_Backtrace(record_frame, walk);
#else
    (void)walk;
#endif
}

static void walk_with_way_out(const SwitchFrame *way_out, Goroutine *unused)
{
    (void)unused;
    Walk *walk = foreign_walk;
    walk->way_out = way_out;
    call_as_if_from(run_unwinder, walk, walk->from);
}

static size_t unwind_from(const UnwindRegisters *registers, uintptr_t *pcs, size_t capacity)
{
    Walk walk = {.pcs = pcs,
                 .capacity = capacity,
                 .last_skipped = (uintptr_t)call_as_if_from,
                 .from = registers};
    Walk *outer = foreign_walk;
    foreign_walk = &walk;
    context_capture(walk_with_way_out, NULL);
    foreign_walk = outer;
    if (walk.depth == 0)
        pcs[walk.depth++] = registers->pc;
    return walk.depth;
}

void unwind_recover(const ucontext_t *fault)
{
    const Walk *walk = foreign_walk;
    if (!walk || !walk->way_out || !os_code_is_goro(signal_context_pc(fault)))
        return;
    os_signal_set_mask(os_signal_interrupted_mask(fault));
    static Context abandoned;
    context_switch(&abandoned, (SwitchFrame *)walk->way_out);
}

NOINLINE size_t unwind_here(uintptr_t *pcs, size_t capacity)
{
    Walk walk = {.capacity = capacity, .last_skipped = (uintptr_t)unwind_here};
    walk.pcs = pcs;
    run_unwinder(&walk);
    return walk.depth;
}

/* Returns 0 if some frame has no simple rule. */
ALWAYS_INLINE size_t follow_sites(Frame frame, uintptr_t *pcs, size_t capacity)
{
    for (size_t depth = 0;;) {
        const Site *site = find_site(frame.pc);
        pcs[depth++] = frame.pc - 1;
        if (depth == capacity)
            return depth;
        /* Acquire, twice: pairs with the stores in judge. */
        if (UNLIKELY(!site || LOAD_ACQUIRE(&site->passable_pc) != frame.pc)) {
            CodeKind kind = site ? LOAD_ACQUIRE(&site->kind) : CODE_UNJUDGED;
            if (kind == CODE_UNJUDGED)
                (void)callback_find(); /* which learns this stack, for next time */
            return kind == CODE_MOVABLE && site->shape == FRAME_OUTERMOST ? depth : 0;
        }
        frame = frame_caller(frame, &site->rule);
    }
}

NOINLINE size_t unwind_here_cached(uintptr_t *pcs, size_t capacity)
{
    size_t depth = follow_sites(CALLING_FRAME(), pcs, capacity);
    if (depth)
        return depth;
    Walk walk = {.capacity = capacity, .last_skipped = (uintptr_t)unwind_here_cached};
    walk.pcs = pcs;
    run_unwinder(&walk);
    return walk.depth;
}

size_t unwind_interrupted(const ucontext_t *context, uintptr_t *pcs, size_t capacity)
{
    UnwindRegisters registers = registers_of_signal(context);
    return unwind_from(&registers, pcs, capacity);
}

size_t unwind_frame(const SwitchFrame *frame, uintptr_t sp, uintptr_t *pcs, size_t capacity)
{
    UnwindRegisters registers = registers_of_frame(frame, sp);
    return unwind_from(&registers, pcs, capacity);
}

size_t unwind_goroutine(const Goroutine *g, uintptr_t *pcs, size_t capacity)
{
    if (!g->stack) {
        pcs[0] = (uintptr_t)g->entry.plain;
        return 1;
    }
    /* A stopped thread that wakes seems to run for a moment, until it sees the stop. */
    for (int tries = 0; tries < 100; tries++) {
        StoppedAt at = goroutine_stopped_at(g);
        if (at.interrupted)
            return unwind_interrupted(at.interrupted, pcs, capacity);
        if (at.frame)
            return unwind_frame(at.frame, at.sp, pcs, capacity);
        os_thread_yield();
    }
    return 0;
}
