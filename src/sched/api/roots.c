#include "sched/api/roots.h"

#include "arch/signal_context.h"
#include "core/added_stack.h"
#include "core/goroutine_pool.h"
#include "sched/api/holder.h"
#include "sched/run/gate.h"
#include "sched/run/thread_wrapper.h"
#include "sched/run/world.h"

#include <goro/sched.h>

static StoppedAt at_frame(const SwitchFrame *frame)
{
    return (StoppedAt){.frame = frame, .sp = switch_frame_sp(frame)};
}

/* `unsure`: the stop may have given up on some. */
static StoppedAt stopped_at(const Goroutine *g, bool unsure)
{
    /* Acquire: pairs with the store in context_switch. */
    const SwitchFrame *frame = LOAD_ACQUIRE(&g->context.frame);
    if (frame)
        return at_frame(frame);
    const Machine *m = g->m;
    if (!g->stack || LOAD_RELAXED(&m->current) != g)
        return (StoppedAt){0};
    /* One in a declared blocking call may be passing the gate on its way to freezing; its copy
     * stays as it is. */
    if (LOAD_RELAXED(&m->blocking))
        return (StoppedAt){.frame = &m->blocked_registers, .sp = m->blocked_sp, .is_copy = true};
    /* A thread that has just woken also seems not to have stopped, for a moment. That costs a dump
     * one stack, but must not cost a collector any. */
    if (unsure && !world_has_stopped(m))
        return (StoppedAt){0};
    if (m->interrupted)
        return (StoppedAt){.interrupted = m->interrupted, .sp = signal_context_sp(m->interrupted)};
    return at_frame(m->paused);
}

StoppedAt goroutine_stopped_at(const Goroutine *g)
{
    return stopped_at(g, world_stop_is_forced());
}

static void visit_range(const RootVisit *visit, const Goroutine *g, goro_root_kind kind,
                        const void *start, size_t size)
{
    root_report(visit, g->id, kind, start, size);
}

static void visit_argument(const RootVisit *visit, const Goroutine *g)
{
    size_t size = g->extras ? g->extras->argument_size : 0;
    if (g->arg == g->inline_argument)
        size = sizeof g->inline_argument;
    if (size)
        visit_range(visit, g, GORO_ROOT_ARGUMENT, g->arg, size);
    else
        visit_range(visit, g, GORO_ROOT_ARGUMENT, &g->arg, sizeof g->arg);
}

static void visit_group(const RootVisit *visit, const Goroutine *g)
{
    if (g->kind && g->owner.group)
        visit_range(visit, g, GORO_ROOT_GROUP, &g->owner, sizeof g->owner);
}

typedef struct StackVisit {
    const RootVisit *visit;
    const Goroutine *g;
} StackVisit;

static void visit_live_part(const Stack *stack, const char *lowest, void *arg)
{
    const StackVisit *of = arg;
    visit_range(of->visit, of->g, GORO_ROOT_STACK, lowest, (size_t)(stack->top - lowest));
}

/* The registers that a crossing to an added stack has saved lie in the outer stack's range. */
static void visit_stack(const RootVisit *visit, const Goroutine *g, uintptr_t sp)
{
    stacks_visit_live(g->stack, sp, visit_live_part, &(StackVisit){visit, g});
}

/* If the goroutine stopped inside one of the program's signal handlers, its frames are on the
 * signal stack, and above them the registers of the code that it had interrupted. */
static void visit_signal_stack(const RootVisit *visit, const Goroutine *g, uintptr_t sp,
                               const char *low, const char *top)
{
    uintptr_t start = sp / sizeof(void *) * sizeof(void *);
    if (low && start >= (uintptr_t)low && start < (uintptr_t)top)
        visit_range(visit, g, GORO_ROOT_STACK, (const void *)start, (uintptr_t)top - start);
}

static void visit_blocked_frames(const RootVisit *visit, const Goroutine *g)
{
    const BlockedFrames *copy = g->m->blocked_frames;
    if (copy && copy->count)
        visit_range(visit, g, GORO_ROOT_REGISTERS, copy->words, copy->count * sizeof *copy->words);
}

static void visit_goroutine(const RootVisit *visit, const Goroutine *g, StoppedAt at)
{
    visit_argument(visit, g);
    visit_group(visit, g);
    if (at.frame) {
        visit_range(visit, g, GORO_ROOT_REGISTERS, at.frame, sizeof *at.frame);
        if (UNLIKELY(at.is_copy))
            visit_blocked_frames(visit, g);
        if (UNLIKELY(!stack_contains(g->stack, at.sp)))
            visit_signal_stack(visit, g, at.sp, g->m->signal_stack.mapping, g->m->signal_stack.top);
        visit_stack(visit, g, at.sp);
    } else if (at.interrupted) {
        RegisterBlock blocks[REGISTER_BLOCKS_MAX];
        size_t count = signal_context_registers(at.interrupted, blocks);
        for (size_t i = 0; i < count; i++)
            visit_range(visit, g, GORO_ROOT_REGISTERS, blocks[i].start, blocks[i].size);
        const char *low = at.interrupted->uc_stack.ss_sp;
        visit_signal_stack(visit, g, at.sp - RED_ZONE, low, low + at.interrupted->uc_stack.ss_size);
        visit_stack(visit, g, at.sp - RED_ZONE);
    }
}

/* Belongs to whoever has stopped the world. */
static RootVisit current_visit;

static void list_holder(Holder *holder, void *visit)
{
    holder->lister(holder, visit);
}

enum {
    PREFETCH_DISTANCE = 8, /* goroutines */
    PREFETCH_LINES = 6     /* about what a parked goroutine uses of its stack */
};

/* Each stack is on a page of its own, so the visitor would wait for memory at every goroutine. */
static void prefetch_next(GoroutineCursor *ahead)
{
    const Goroutine *g = goroutine_next(ahead);
    if (!g)
        return;
    uintptr_t frame = (uintptr_t)LOAD_RELAXED(&g->context.frame);
    __builtin_prefetch(&g->id);
    __builtin_prefetch(&g->extras);
    __builtin_prefetch(g->stack);
    for (size_t line = 0; frame && line < PREFETCH_LINES; line++)
        __builtin_prefetch((const void *)(frame + line * CACHE_LINE));
}

static void visit_all(const SwitchFrame *own_frame, Goroutine *self)
{
    RootVisit visit = current_visit;
    GoroutineCursor cursor = {0}, ahead = {0};
    for (int i = 0; i < PREFETCH_DISTANCE; i++)
        prefetch_next(&ahead);
    for (const Goroutine *g; (g = goroutine_next(&cursor));) {
        prefetch_next(&ahead);
        visit_goroutine(&visit, g, g == self ? at_frame(own_frame) : stopped_at(g, false));
    }
    for (const Machine *m = machine_first(); m; m = m->all_next) {
        /* Acquire: pairs with the stores in goro_call_suspended. */
        uintptr_t sp = LOAD_ACQUIRE(&m->suspended_sp);
        if (sp)
            visit_stack(&visit, &m->g0, sp);
    }
    holders_for_each(list_holder, &visit);
}

int goro_visit_roots(goro_root_visitor visit, void *arg)
{
    Goroutine *self = goroutine_current();
    if (!visit)
        return -EINVAL;
    if (!world_is_stopped_by(self->m))
        return -EPERM;
    current_visit = (RootVisit){visit, arg};
    context_capture(visit_all, self);
    return 0;
}
