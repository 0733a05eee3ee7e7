/* P: the right to run goroutines, with the queue, timers and caches that go with it. */
#pragma once

#include "core/delay_histogram.h"
#include "core/goroutine_pool.h"
#include "core/run_queue.h"
#include "core/stack.h"
#include "core/timer_heap.h"
#include "sched/state/machine.h"
#include "sched/state/tuning.h"

typedef enum ProcState {
    P_DEAD,    /* beyond the current count */
    P_IDLE,    /* on the idle list, with an empty queue */
    P_RUNNING, /* held by a thread, or passing between two under sched.lock */
} ProcState;

/* Each is written by the P's owner and read anywhere. */
typedef struct ProcCounters {
    _Atomic uint64_t spawned;
    _Atomic uint64_t ended;
    _Atomic uint64_t steals;
} ProcCounters;

/* A field with no note belongs to the owner: the thread that holds the P while that is inside the
 * runtime, or else whoever holds sched.lock. Records are never unmapped. */
struct Proc {
    _Alignas(CACHE_LINE) int until_checkpoint; /* switches */
    uint32_t slices;                           /* counts goroutines taken in their turn */
    int64_t now;                               /* as of the last checkpoint */
    uint64_t next_id;
    uint64_t id_limit;
    ProcCounters counters;
    int until_sample; /* goroutines made runnable; see sched/state/delay.h */

    _Alignas(CACHE_LINE) _Atomic bool brisk; /* see BRISK_RUN; sysmon may clear it */
    _Atomic uint8_t state;                   /* a ProcState; written under sched.lock */
    int id;                                  /* fixed */
    _Atomic(Machine *) m;                    /* written under sched.lock */
    _Atomic(Machine *) lender;               /* whom it goes back to; written under sched.lock */
    RunQueue queue;

    /* See sched/procs/checkpoint.c. */
    int checkpoint_interval;
    int window_switches;
    int64_t window_start;
    uint32_t seen_slices;
    uint64_t seen_head;
    int64_t offered_at;
    int64_t chain_start;
    int64_t global_seen_at;
    bool global_turn;
    bool chain_over;

    /* See sched/procs/handoff.c. */
    bool favoured_thread;    /* its last turn went to a suspended thread */
    bool favoured_preempted; /* the last such turn went to a preempted one */
    int64_t preempted_turn_at;

    /* See sched/procs/loan.c. */
    int64_t loan_start;
    _Atomic int64_t next_loan_at; /* written under sched.lock */
    bool loan_takes_ring;

    /* See sched/api/spawn.c. */
    uint32_t flood_run;
    unsigned flood_spills;

    int64_t last_steal;
    Proc *next_idle; /* under sched.lock */

    DelayHistogram delays;
    StackCache stacks;
    GoroutineCache records;
    _Alignas(CACHE_LINE) TimerHeap timers;
};

static inline ProcState proc_state(const Proc *p)
{
    return (ProcState)LOAD_RELAXED(&p->state);
}

static inline bool proc_is_brisk(const Proc *p)
{
    return LOAD_RELAXED(&p->brisk);
}

/* The calling thread's P, inside the runtime; NULL on a plain thread. */
ALWAYS_INLINE Proc *machine_proc(const Machine *m)
{
    return LOAD_RELAXED(&m->p);
}
