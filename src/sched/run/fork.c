#include "sched/run/fork.h"

#include "base/fork.h"
#include "base/hooks.h"
#include "base/settings.h"
#include "core/goroutine_pool.h"
#include "core/labels.h"
#include "core/wait.h"
#include "os/own_data.h"
#include "sched/run/ending.h"
#include "sched/run/gate.h"
#include "sched/run/main_call.h"
#include "sched/run/world.h"
#include "sched/state/sched.h"

#include <goro/sched.h>

#include <pthread.h>

/* What the parent's runtime has left in memory. */
typedef struct Remains {
    Goroutine *first_goroutine;
    GoroutineCursor other_goroutines;
    Machine *machines;
    int chosen_procs; /* by goro_maxprocs, or 0 */
} Remains;

/* Written by the child's only thread, and then under the runtime's one-time setup. */
static Remains remains;

static _Atomic bool started; /* read only in a child */

/* The heir's record in the parent, until it has a new one. */
static _Thread_local Machine *old_machine SIGNAL_SAFE_TLS;
static _Thread_local Goroutine *forker SIGNAL_SAFE_TLS;

static void note_heir(Machine *m)
{
    old_machine = m;
    machine_set_current(NULL);
    Goroutine *g = LOAD_RELAXED(&m->current);
    if (g == &m->g0)
        return;
    forker = g;
    /* libc reuses the stacks of the threads that a fork leaves behind, but for the first one's. */
    if ((g->flags & G_MAIN) && g->owner.main->caller != m && !g->owner.main->called_by_main)
        g->owner.main = NULL;
    /* A goroutine ends by the slow path only if it has something to clean up. */
    static const GoroutineExtras something;
    if (!g->extras)
        g->extras = (GoroutineExtras *)&something;
}

static void forget_runtime(void)
{
    Remains found = {
        .machines = machine_first(),
        .chosen_procs = sched.procs_chosen ? LOAD_RELAXED(&sched.count) : 0,
    };
    found.first_goroutine = goroutine_next(&found.other_goroutines);
    for (int id = 0; sched_proc(id); id++)
        timer_heap_abandon(&sched_proc(id)->timers);
    Machine *m = machine_current();
    os_own_data_reset();
    remains = found;
    if (m)
        note_heir(m);
}

static void in_child(void)
{
    if (LOAD_RELAXED(&started)) {
        SignalMask mask = os_signal_mask();
        os_signal_block_all();
        forget_runtime();
        os_signal_set_mask(mask);
    }
    ending_note_fork();
}

int fork_setup(void)
{
    os_own_data_save();
    return -pthread_atfork(NULL, NULL, in_child);
}

static void bury(Goroutine *g)
{
    STORE_RELAXED(&g->claim, CLAIM_CLOSED);
    STORE_RELAXED(&g->state, G_DEAD);
}

void fork_note_start(void)
{
    STORE_RELAXED(&started, true);
    for (Goroutine *g = remains.first_goroutine; g; g = goroutine_next(&remains.other_goroutines))
        bury(g);
    for (Machine *m = remains.machines; m; m = m->all_next)
        bury(&m->g0);
}

void fork_carry_settings(void)
{
    if (remains.chosen_procs)
        settings.maxprocs = remains.chosen_procs;
}

bool fork_has_heir(void)
{
    return old_machine != NULL;
}

static void take_belongings(Goroutine *heir, Goroutine *from)
{
    heir->stack = from->stack; /* with any that are added to it */
    heir->locals = from->locals;
    heir->labels = from->labels;
    from->locals = NULL;
    from->labels = NULL;
    hooks.inherit_scopes(from);
}

void fork_hand_over(Machine *m)
{
    Machine *old = old_machine;
    if (!old)
        return;
    old_machine = NULL;
    /* Frames of goro's below the heir still know it by its old record. */
    Goroutine *was = LOAD_RELAXED(&old->current);
    was->m = m;
    if (forker)
        forker->m = m;

    /* Before the scopes, so that the pair watches them again. */
    if (old->signals.interruptible_caller == was) {
        m->signals.interruptible = old->signals.interruptible;
        m->signals.interruptible_caller = &m->g0;
        m->signals.interruptible_since = old->signals.interruptible_since;
    }
    take_belongings(&m->g0, was);

    if (world_is_stopped_by(old))
        goro_stop_world();
    m->thread_locks = old->thread_locks;
    STORE_RELAXED(&m->preempt_off, LOAD_RELAXED(&old->preempt_off));
    STORE_RELAXED(&m->blocking, LOAD_RELAXED(&old->blocking));
    machine_update_bound(m);
}

void fork_end_if_forker(Goroutine *self)
{
    if (self != forker)
        return;
    Goroutine *heir = goroutine_current();
    forker = NULL;
    if (heir->cancel)
        fatal("a goroutine returned inside a scope that it began");
    if (heir->locals)
        hooks.drop_locals(heir);
    const MainCall *call = self->flags & G_MAIN ? self->owner.main : NULL;
    if (!call)
        pthread_exit(NULL);
    labels_unref(heir->labels);
    take_belongings(heir, &call->caller->g0);
    Context abandoned;
    context_switch(&abandoned, (SwitchFrame *)call->resume);
}
