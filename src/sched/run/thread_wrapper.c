#include "sched/run/thread_wrapper.h"

#include "base/fork.h"
#include "sched/state/machine.h"

#include <goro/collect.h>

/* Set once: by goro_wrap_threads, or else to run_bare by the first thread to need it. */
SURVIVES_FORK static _Atomic(goro_thread_wrapper) wrapper;
SURVIVES_FORK static _Atomic bool no_migration;

static void run_bare(void (*run)(void *), void *arg)
{
    run(arg);
}

/* Returns the wrapper that was set before, or NULL. */
static goro_thread_wrapper settle_wrapper(goro_thread_wrapper proposed)
{
    goro_thread_wrapper present = NULL;
    /* Release and acquire: a thread that finds the wrapper also finds what that relies on. */
    atomic_compare_exchange_strong_explicit(&wrapper, &present, proposed, memory_order_acq_rel,
                                            memory_order_acquire);
    return present;
}

void thread_wrapper_run(void (*run)(void *), void *arg)
{
    goro_thread_wrapper wrap = settle_wrapper(run_bare);
    if (!wrap || wrap == run_bare) {
        run(arg);
        return;
    }
    Machine *m = machine_current();
    BlockedFrames frames = {0};
    m->blocked_frames = &frames;
    wrap(run, arg);
    m->blocked_frames = NULL;
}

bool thread_wrapper_forbids_migration(void)
{
    return LOAD_RELAXED(&no_migration);
}

int goro_wrap_threads(goro_thread_wrapper wrap, unsigned flags)
{
    if (!wrap || (flags & ~GORO_WRAP_NO_MIGRATION))
        return -EINVAL;
    if (settle_wrapper(wrap))
        return -EBUSY;
    STORE_RELAXED(&no_migration, flags & GORO_WRAP_NO_MIGRATION);
    return 0;
}
