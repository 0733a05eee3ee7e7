#include "sched/state/fence.h"

#include "os/barrier.h"

static bool have_barrier; /* fixed by fence_setup */

void fence_setup(void)
{
    have_barrier = os_barrier_setup();
}

bool fence_is_per_entry(void)
{
    return !have_barrier;
}

void gate_fence_others(void)
{
    /* Without os_barrier, the partner is the fence in attend. */
    atomic_thread_fence(memory_order_seq_cst);
    if (have_barrier)
        os_barrier();
}
