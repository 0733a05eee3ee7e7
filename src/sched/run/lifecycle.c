/* A goroutine's first and last moments. */
#include "sched/run/lifecycle.h"

#include "base/hooks.h"
#include "core/labels.h"
#include "sched/run/crossing.h"
#include "sched/run/dispatch.h"
#include "sched/run/fork.h"
#include "sched/run/gate.h"
#include "sched/run/world.h"

void goroutine_drop_belongings(Goroutine *g)
{
    /* Let go inside the runtime, so that no dump sees them once they are freed. Unseen, since
     * only a debugging setting gives it an ancestry. */
    Goroutine *self = runtime_enter_unseen();
    GoroutineExtras *extras = g->extras;
    Labels *labels = g->labels;
    struct Ancestry *ancestry = g->ancestry;
    g->ancestry = NULL;
    g->extras = NULL;
    g->labels = NULL;
    runtime_leave_unseen(self);
    free(extras);
    labels_unref(labels);
    if (ancestry)
        hooks.drop_ancestry(ancestry);
}

static COLD void clean_up(Goroutine *self)
{
    fork_end_if_forker(self);
    if (self->cancel)
        fatal("a goroutine returned inside a scope that it began");
    if (self->locals)
        hooks.drop_locals(self);
    if (self->stack->added)
        crossing_clean_up(self);
    goroutine_drop_belongings(self);
}

/* The goroutine may have left the thread in any state, so a worker that it pinned is not reused. */
static COLD void leave_bound_thread(Machine *m)
{
    if (world_is_stopped_by(m))
        fatal("a goroutine returned between goro_stop_world and goro_start_world");
    if (m->signals.interruptible_caller == LOAD_RELAXED(&m->current))
        fatal("a goroutine returned between goro_interruptible_begin and goro_interruptible_end");
    m->retiring = !m->in_main;
}

ALWAYS_INLINE _Noreturn void goroutine_exit(Goroutine *self)
{
    Machine *m = self->m;
    Proc *p = machine_proc(m);
    Stack *stack = self->stack;
    uint8_t stack_class = self->stack_class;
    if (UNLIKELY(m->bound))
        leave_bound_thread(m);
    /* Release: pairs with the load in goroutine_census. */
    if (LIKELY(!(self->flags & G_SYSTEM)))
        STORE_RELEASE(&p->counters.ended, LOAD_RELAXED(&p->counters.ended) + 1);
    observe(EVENT_EXIT, self, 0);
    if (self->kind && self->kind->finish)
        self->kind->finish(self);

    Goroutine *next = UNLIKELY(m->bound) ? &m->g0 : successor(m, p, NULL);
    goroutine_change(self, G_RUNNING, G_DEAD);
    self->stack = NULL;
    goroutine_cache_give(&p->records, self);

    if (!next->stack && next->stack_class == stack_class && !is_observed_by(OBSERVER_SANITIZER)) {
        /* It starts on this very stack, which is hot. */
        next->stack = stack;
        stack_unreserve(&p->stacks, stack_class);
    } else {
        m->dead_stack = stack;
        m->dead_stack_class = stack_class;
    }
    transfer(m, &m->discarded, next);
    __builtin_unreachable();
}

_Noreturn void goroutine_entry(Goroutine *self)
{
    Machine *m = self->m;
    if (is_observed())
        first_run_observed(self);
    if (UNLIKELY(m->dead_stack))
        release_dead_stack(m);
    STORE_RELAXED(&self->debt, DEBT_AT_START);
    *m->errno_location = 0;
    *m->exceptions = (ExceptionState){0};
    if (self->creator_id && !(self->flags & G_MAIN))
        m->fork_credit = FORK_CREDIT;
    runtime_leave(self);

    if (self->kind && self->kind->body)
        self->kind->body(self);
    else
        self->entry.plain(self->arg);

    if (UNLIKELY(self->cancel || self->labels || self->locals || self->extras || self->ancestry ||
                 self->stack->added))
        clean_up(self);
    goroutine_exit(runtime_enter());
}

void switch_to_new(Machine *m, Context *from, Goroutine *to)
{
    if (!to->stack)
        to->stack = stack_take(&machine_proc(m)->stacks, to->stack_class);
    STORE_RELAXED(&to->stack->owner, to);
    stack_before_run(to);
    context_start(from, to->stack->top, goroutine_entry, to);
}
