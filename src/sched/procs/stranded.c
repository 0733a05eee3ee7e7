#include "sched/procs/stranded.h"

#include "os/clock.h"
#include "sched/procs/idle.h"

/* Returns how many goroutines wait as new. All are now on the global queue. */
static size_t gather_new(void)
{
    GoroutineList taken = {0};
    for (int id = sched_limit() - 1; id >= 0; id--) {
        Ring *ring = &sched_proc(id)->queue.rings[WORK_NEW];
        size_t most = taken.length + RUN_QUEUE_SIZE;
        while (!ring_is_empty(ring) && taken.length < most)
            ring_grab_into(ring, &taken);
    }
    sched_lock();
    GoroutineList *queue = &sched.global[WORK_NEW].goroutines;
    goroutine_list_append(&taken, queue);
    *queue = taken;
    sched_unlock();
    return taken.length;
}

/* Those that have not started go round to the back, so a whole sweep keeps their order. */
static void sweep_batch(Sweep *sweep)
{
    sched_lock();
    for (unsigned i = 0; i < RUN_QUEUE_SIZE / 2 && sweep->left > 0; i++) {
        Goroutine *g = global_pop_goroutine(&sched.global[WORK_NEW]);
        sweep->left = g ? sweep->left - 1 : 0;
        if (g)
            goroutine_list_push(&sched.global[g->stack ? WORK_BUSY : WORK_NEW].goroutines, g);
    }
    sched_unlock();
}

bool stranded_sweep(Sweep *sweep, int64_t now)
{
    if (!sweep->left) {
        if (!LOAD_RELAXED(&sched.threads_exhausted) || sched_starts() == STARTS_OPEN ||
            now < sweep->next_at)
            return false;
        sweep->left = gather_new();
    }
    do
        sweep_batch(sweep);
    while (sweep->left && os_now() < now + HOUSEKEEPING_STEP);
    sweep->next_at = now + LONGEST_RETRY;
    idle_offer_work(sched_pending());
    return sweep->left > 0;
}
