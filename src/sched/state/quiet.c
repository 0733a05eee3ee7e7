#include "sched/state/quiet.h"

#include "base/jitter.h"

#include <errno.h>

World world;

void world_quiet_begin(Machine *m)
{
    /* Release: pairs with the load in world_has_stopped. A stopper that misses this and is not
     * woken looks again after RESEND_PERIOD. */
    STORE_RELEASE(&m->quiet, true);
    if (UNLIKELY(LOAD_RELAXED(&world.epoch) & 1))
        note_wake(&world.progress);
}

void world_quiet_end(Machine *m)
{
    for (;;) {
        /* Partner: the change of epoch and the loads of `quiet` in announce_stop. */
        atomic_store_explicit(&m->quiet, false, memory_order_seq_cst);
        jitter();
        uint32_t seen = world_epoch();
        if (LIKELY(!(seen & 1)) || world_is_stopped_by(m))
            return;
        atomic_fetch_add_explicit(&world.frozen, 1, memory_order_relaxed);
        world_quiet_begin(m);
        /* Ending on a system call that began after the stop did means that the stop's signal has
         * been delivered, and cannot interrupt a declared blocking call that follows. */
        while (futex_wait(&world.epoch, seen, NEVER) != -EAGAIN) {
        }
        atomic_fetch_sub_explicit(&world.frozen, 1, memory_order_relaxed);
    }
}
