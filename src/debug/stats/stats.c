/* No fast path counts goroutines by state. Those that are not parked can all be found from the
 * queues and the threads, and the parked ones are the rest. */
#include "sched/api/spawn.h"
#include "sched/run/gate.h"
#include "sched/state/sched.h"

#include <goro/stats.h>

#include <string.h>

_Static_assert(GORO_DELAY_BUCKETS == DELAY_BUCKETS, "the public histogram is the Ps' own");

static void add_proc(goro_stats *stats, const Proc *p)
{
    uint64_t queued = run_queue_length(&p->queue) + (uint64_t) !!LOAD_RELAXED(&p->queue.next);
    stats->local_queues += queued;
    if (queued > stats->longest_queue)
        stats->longest_queue = queued;
    stats->steals += LOAD_RELAXED(&p->counters.steals);
    for (int i = 0; i < DELAY_BUCKETS; i++)
        stats->delay_counts[i] += LOAD_RELAXED(&p->delays.counts[i]);
    stats->delay_total += LOAD_RELAXED(&p->delays.total);
}

static void add_machine(goro_stats *stats, const Machine *m)
{
    MachineState state = machine_state(m);
    const Goroutine *g = LOAD_RELAXED(&m->current);
    stats->idle_threads += state == M_CACHED || state == M_WATCHING;
    if (state == M_DEAD || !g || g == &m->g0)
        return;
    /* One that is pinned to its thread stays `current` while it is parked or queued. */
    PinReason pin = LOAD_RELAXED(&m->pin_reason);
    stats->pinned_by_request += pin == PIN_REQUESTED;
    stats->pinned_by_lock += pin == PIN_LOCK;
    stats->pinned_by_callback += pin > PIN_LOCK;
    GoroutineState doing = goroutine_state(g);
    if (doing == G_PREEMPTED)
        stats->preempted++;
    else if (doing == G_RUNNING && (state == M_WITHOUT_P || LOAD_RELAXED(&m->blocking)))
        stats->in_call++;
    else if (doing == G_RUNNING)
        stats->running++;
}

static void read_shared(goro_stats *stats)
{
    sched_lock();
    stats->procs = (uint64_t)LOAD_RELAXED(&sched.count);
    stats->idle_procs = (uint64_t)LOAD_RELAXED(&sched.idle_count);
    stats->threads = sched.threads;
    stats->handoffs = sched.handoffs;
    stats->global_queue = sched_global_goroutines();
    sched_unlock();
    stats->spinning_threads = (uint64_t)LOAD_RELAXED(&sched.spinning);
    stats->preemptions = LOAD_RELAXED(&sched.preemptions);
    stats->world_stops = LOAD_RELAXED(&sched.world_stops);
    stats->stack_bytes = stack_bytes_in_use();
    stats->stack_bytes_mapped = stack_bytes_mapped();
}

/* A goroutine that moved while we looked may have been counted twice. */
static void balance_states(goro_stats *stats)
{
    stats->runnable = stats->global_queue + stats->local_queues;
    uint64_t *counted[] = {&stats->running, &stats->in_call, &stats->preempted, &stats->runnable};
    stats->waiting = stats->goroutines;
    for (size_t i = 0; i < COUNT_OF(counted); i++) {
        if (*counted[i] > stats->waiting)
            *counted[i] = stats->waiting;
        stats->waiting -= *counted[i];
    }
}

int goro_read_stats(goro_stats *stats, size_t size)
{
    if (!stats)
        return -EINVAL;
    goro_stats now = {0};
    Goroutine *self = runtime_enter();
    Census census = goroutine_census();
    now.spawned = census.spawned;
    now.goroutines = census.alive;
    for (int id = 0; sched_proc(id); id++)
        add_proc(&now, sched_proc(id));
    for (const Machine *m = machine_first(); m; m = m->all_next)
        add_machine(&now, m);
    read_shared(&now);
    runtime_leave(self);
    balance_states(&now);

    memset(stats, 0, size);
    memcpy(stats, &now, size < sizeof now ? size : sizeof now);
    return 0;
}
