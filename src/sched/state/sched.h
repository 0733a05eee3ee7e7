/* What all Ps and Ms share, and the lock over it. No fast path takes the lock. */
#pragma once

#include "sched/state/proc.h"

typedef struct MachineList {
    Machine *head;
    Machine *tail;
    unsigned length;
} MachineList;

/* Which of the shared queues are not empty. */
enum {
    PENDING_GLOBAL = 1 << 0,
    PENDING_URGENT = 1 << 1,
    PENDING_RETURNING = 1 << 2,
    PENDING_PREEMPTED = 1 << 3,
    PENDING_GOROUTINES = PENDING_GLOBAL | PENDING_URGENT,
    PENDING_THREADS = PENDING_RETURNING | PENDING_PREEMPTED,
};

/* The lock guards every field. Atomics are also read without it, and noted if written without it.
 */
typedef struct Sched {
    _Alignas(CACHE_LINE) Lock lock;
    GoroutineList global;
    GoroutineList urgent;      /* woken by a timer or a descriptor while no P was free */
    MachineList returning;     /* suspended after losing their P */
    MachineList preempted;     /* suspended at the end of a time slice */
    unsigned preempted_credit; /* extra turns owed to them */
    Proc *idle_procs;
    Machine *cached; /* last in, first out */
    unsigned cached_count;
    unsigned threads;          /* workers, those still starting included */
    unsigned threads_starting; /* made, but not yet able to take a P */
    bool threads_exhausted;    /* the last attempt to make one failed */
    unsigned strays;           /* Ms in M_STRAY */
    Machine *timer_watcher;    /* a cached M that wakes at watched_until */
    int64_t poll_until;        /* when poll_watcher wakes */
    bool procs_chosen;         /* by the user, so the default is no longer followed */
    uint64_t handoffs;
    Doorbell *rings[4]; /* to ring once the lock is released */
    unsigned ring_count;
    bool interrupt_poller; /* likewise */

    _Alignas(CACHE_LINE) _Atomic unsigned pending; /* PENDING_ bits, as of the last unlock */
    _Atomic int count;                             /* goro_maxprocs */
    _Atomic int limit;                             /* every P from here on is dead */
    _Atomic(Machine *) poll_watcher;               /* the M that waits in the poller */
    _Atomic int64_t watched_until;                 /* NEVER without a timer_watcher */

    _Alignas(CACHE_LINE) _Atomic int idle_count;
    _Atomic int spinning; /* written without the lock; see sched/procs/idle.c */

    /* All written without the lock. */
    _Alignas(CACHE_LINE) _Atomic int64_t polled_at;
    _Atomic uint64_t activity; /* moves when a P leaves the idle list, or a plain thread waits */
    _Atomic uint64_t preemptions;
    _Atomic uint64_t world_stops;
    _Atomic uint64_t spawned_without_p;
    _Atomic uint64_t ids_issued;
    _Atomic int sysmon_tid;
    _Atomic int spawner_tid;

    _Alignas(CACHE_LINE) _Atomic(Proc *)
        procs[MAX_PROCS + 1]; /* filled from the start, for good; the last stays NULL */
} Sched;

INTERNAL Sched sched;

void sched_lock(void);
void sched_unlock(void);

/* Rings at sched_unlock, so that the thread does not wake only to find the lock held. */
void sched_ring_later(Doorbell *bell);

/* The PENDING_ bits as they are now, under the lock. */
unsigned sched_pending_now(void);

static inline unsigned sched_pending(void)
{
    return LOAD_RELAXED(&sched.pending);
}

/* Acquire: pairs with the store in sched/procs/resize.c, so that Ps below it can be read. */
static inline int sched_limit(void)
{
    return LOAD_ACQUIRE(&sched.limit);
}

/* NULL if there never was such a P. Acquire: pairs with the store in sched/procs/resize.c. */
static inline Proc *sched_proc(int id)
{
    return LOAD_ACQUIRE(&sched.procs[id]);
}

/* Whether a resize has removed p, so that it dies as soon as its thread lets go. */
static inline bool proc_is_removed(const Proc *p)
{
    return p->id >= LOAD_RELAXED(&sched.count);
}

/* No timer on any P fires before this. */
int64_t sched_earliest_timer(void);

/* All under the lock. */
void proc_change(Proc *p, ProcState from, ProcState to);
void proc_attach(Proc *p, Machine *m);
/* Leaves the P's thread in state `to`. */
void proc_detach(Proc *p, MachineState to);
void idle_proc_put(Proc *p);
/* Prefers the P that m had last, whose caches are warm. NULL if none is idle. */
Proc *idle_proc_take(const Machine *m);
void machine_list_push(MachineList *list, Machine *m);
Machine *machine_list_pop(MachineList *list);
/* `before` must have a successor in the list. */
Machine *machine_list_take_after(MachineList *list, Machine *before);
