/* Counters that are cheap to read while the program runs. */
#ifndef GORO_STATS_H
#define GORO_STATS_H

#include <goro/common.h>

/* The length of goro_stats.delay_counts. */
#define GORO_DELAY_BUCKETS 24

/* A snapshot. Nothing stops for it, so a goroutine that changes state meanwhile may be counted in
 * the wrong one; the five states always add up to `goroutines`. Later versions only add fields at
 * the end. */
typedef struct goro_stats {
    uint64_t procs;       /* the number of Ps */
    uint64_t threads;     /* threads that goro keeps for running goroutines */
    uint64_t steals;      /* times that a P took work from another */
    uint64_t handoffs;    /* times that a P was taken from a thread, mostly a blocked one */
    uint64_t preemptions; /* time slices that were ended */
    uint64_t world_stops; /* calls of goro_stop_world */

    uint64_t spawned;    /* goroutines ever started */
    uint64_t goroutines; /* those alive, as goro_count; each is in one of the next five states */
    uint64_t running;    /* on a thread that holds a P */
    uint64_t runnable;   /* in a queue for a P */
    uint64_t preempted;  /* waiting for a P, and keeping a thread meanwhile */
    uint64_t in_call;    /* past goro_block_begin, or on a thread whose P was taken */
    uint64_t waiting;    /* parked in a goro call */

    uint64_t idle_procs;       /* Ps with nothing to run */
    uint64_t idle_threads;     /* threads asleep with no goroutine */
    uint64_t spinning_threads; /* threads looking for work */
    uint64_t global_queue;     /* runnable goroutines that no P has taken */
    uint64_t local_queues;     /* runnable goroutines in the Ps' own queues */
    uint64_t longest_queue;    /* the most that one P has */

    /* Address space; the kernel commits only the pages that are touched. */
    uint64_t stack_bytes;        /* the stacks that goroutines and the Ps' caches hold */
    uint64_t stack_bytes_mapped; /* all that is mapped for stacks */

    /* How long goroutines have waited for a P, estimated from a sample. Bucket i counts the waits
     * shorter than 2^i microseconds that no earlier bucket does; the last has no bound. */
    uint64_t delay_counts[GORO_DELAY_BUCKETS];
    uint64_t delay_total; /* their sum, in nanoseconds */

    /* Waiting or runnable goroutines that keep a thread meanwhile, by the reason. */
    uint64_t pinned_by_request;  /* goro_lock_thread, or a pair of calls that implies it */
    uint64_t pinned_by_lock;     /* they hold a pthread lock, a C11 mutex or a FILE's lock */
    uint64_t pinned_by_callback; /* they are inside a callback that may need its thread */
} goro_stats;

/* Fills the first `size` bytes of *stats; pass sizeof *stats. Fields that this version of the
 * library does not know are zeroed. Its cost grows with Ps and threads, not with goroutines.
 * Returns 0, or -EINVAL if stats is NULL. */
GORO_API int goro_read_stats(goro_stats *stats, size_t size);

#endif
