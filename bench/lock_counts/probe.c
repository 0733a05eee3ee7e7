#include "probe.h"

#include <stdbool.h>
#include <stdlib.h>

enum {
    SEEN_BLOCKS = 512 /* several times the different blocks of any hold */
};

typedef struct Seen {
    uintptr_t block;
    uint32_t hold; /* the entry is free unless this is the current one */
    uint32_t runs;
} Seen;

/* A goroutine never changes threads while it holds the lock. */
static _Thread_local struct {
    bool holding;
    bool is_sysmon;
    bool is_trimming;
    uint32_t hold;
    uint32_t blocks;
    uint32_t longest_loop;
    uintptr_t site;
    Seen seen[SEEN_BLOCKS];
} self;

Counts counts;
static _Atomic unsigned planted;

static void add(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

void probe_reset(void)
{
    _Atomic uint64_t *all[] = {&counts.by_sysmon.count, &counts.by_sysmon.blocks,
                               &counts.by_others.count, &counts.by_others.blocks,
                               &counts.longest_loop,    &counts.rounds,
                               &counts.searches,        &counts.slice_ends};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        atomic_store_explicit(all[i], 0, memory_order_relaxed);
}

void probe_plant_faults(unsigned acquisitions)
{
    atomic_store_explicit(&planted, acquisitions, memory_order_relaxed);
}

static Seen *find_seen(uintptr_t block)
{
    for (size_t i = 0; i < SEEN_BLOCKS; i++) {
        Seen *seen = &self.seen[(block + i) % SEEN_BLOCKS];
        if (seen->hold != self.hold)
            *seen = (Seen){.block = block, .hold = self.hold};
        if (seen->block == block)
            return seen;
    }
    abort();
}

static void count_hold(void)
{
    Holds *holds = self.is_sysmon ? &counts.by_sysmon : &counts.by_others;
    add(&holds->count, 1);
    add(&holds->blocks, self.blocks);
    uint64_t longest = atomic_load_explicit(&counts.longest_loop, memory_order_relaxed);
    while (self.longest_loop > longest) {
        if (atomic_compare_exchange_weak_explicit(&counts.longest_loop, &longest, self.longest_loop,
                                                  memory_order_relaxed, memory_order_relaxed)) {
            atomic_store_explicit(&counts.loop_site, self.site, memory_order_relaxed);
            return;
        }
    }
}

/* The library's, whose types stay opaque here. */
struct Machine;
struct Round;
int64_t sched_earliest_timer(void);

/* The compiler and the linker choose these names. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define WRAPPED(result, name, parameters)                                                          \
    result __real_##name parameters;                                                               \
    result __wrap_##name parameters;                                                               \
    result __wrap_##name parameters

void __sanitizer_cov_trace_pc(void);
void __sanitizer_cov_trace_pc(void)
{
    if (!self.holding)
        return;
    self.blocks++;
    uint32_t runs = ++find_seen((uintptr_t)__builtin_return_address(0))->runs;
    if (runs > self.longest_loop)
        self.longest_loop = runs;
}

WRAPPED(void, sched_lock, (void))
{
    __real_sched_lock();
    self.hold++;
    self.blocks = self.longest_loop = 0;
    self.site = (uintptr_t)__builtin_return_address(0) - 1;
    self.holding = true;
}

/* Most of sched_unlock is under the lock, so all of it counts. */
WRAPPED(void, sched_unlock, (void))
{
    __real_sched_unlock();
    self.holding = false;
    if (!self.is_trimming)
        count_hold();
}

/* It comes by the clock, and belongs to no event. Each hold empties one P's caches. */
WRAPPED(void, flush_idle_caches, (void))
{
    self.is_trimming = true;
    __real_flush_idle_caches();
    self.is_trimming = false;
}

WRAPPED(void, round_over_procs, (struct Round * round))
{
    self.is_sysmon = true;
    add(&counts.rounds, 1);
    for (unsigned i = atomic_load_explicit(&planted, memory_order_relaxed); i > 0; i--) {
        __wrap_sched_lock();
        (void)sched_earliest_timer();
        __wrap_sched_unlock();
    }
    __real_round_over_procs(round);
}

WRAPPED(bool, steal_work, (struct Machine * m))
{
    add(&counts.searches, 1);
    return __real_steal_work(m);
}

WRAPPED(bool, handoff_preempted, (struct Machine * m))
{
    add(&counts.slice_ends, 1);
    return __real_handoff_preempted(m);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
