#include "sched/state/fence.h"

#include "core/stack_watch.h"
#include "os/barrier.h"

static bool have_barrier; /* fixed by fence_setup */

void fence_setup(void)
{
    have_barrier = os_barrier_setup();
    if (!have_barrier)
        stack_watch_begin(WATCH_UNFENCED);
}

bool fence_is_per_entry(void)
{
    return !have_barrier;
}

void gate_fence_others(void)
{
    /* Without os_barrier, the partner is the fence in handle_requests. */
    atomic_thread_fence(memory_order_seq_cst);
    if (have_barrier)
        os_barrier();
}
