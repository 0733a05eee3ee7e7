/* A world stop, as a thread that sleeps in the runtime sees it; see sched/run/world.h.
 */
#pragma once

#include "sched/state/machine.h"

typedef struct World {
    _Atomic uint32_t turn;      /* a futex lock among stoppers: 0 free, 1 held, 2 contended */
    _Atomic uint32_t epoch;     /* odd during a stop; written by the holder of the turn */
    _Atomic bool forced;        /* likewise */
    _Atomic uint32_t frozen;    /* how many threads wait for the epoch to move */
    _Atomic unsigned closed_by; /* how many stoppers; see sched/run/admission.h */
    Note progress;              /* the stopper's */
} World;

INTERNAL World world;

static inline uint32_t world_epoch(void)
{
    return atomic_load_explicit(&world.epoch, memory_order_seq_cst);
}

/* Whether the current stop overrides goro_preempt_disable. */
static inline bool world_stop_is_forced(void)
{
    return LOAD_RELAXED(&world.forced);
}

static inline bool world_is_stopped_by(const Machine *m)
{
    return LOAD_RELAXED(&m->stops_world);
}

/* Around every sleep of a thread that runs goroutines. The second returns once the world runs. */
void world_quiet_begin(Machine *m);
void world_quiet_end(Machine *m);
