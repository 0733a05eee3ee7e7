/* Recording: the scheduler's events and the program's regions, as records in the rings. */
#include "debug/trace/trace_events.h"

#include "debug/trace/trace.h"
#include "debug/trace/trace_ring.h"
#include "os/clock.h"
#include "sched/run/gate.h"
#include "sched/state/sched.h"

#include <goro/trace.h>

static Lock shared_ring_lock;

/* The caller's P, which cannot be taken from it here; but a thread without one may be given one at
 * any moment. Acquire: pairs with the store in proc_attach, and so follows the last producer. */
ALWAYS_INLINE Proc *proc_of(const Machine *m)
{
    return m ? LOAD_ACQUIRE(&m->p) : NULL;
}

static const char *slice_name(const Goroutine *g)
{
    return (g->flags & G_MAIN) ? "main" : goroutine_name(g);
}

/* The clock is read with the ring held, so each ring is in order of time. */
ALWAYS_INLINE bool put(TraceRing *ring, Record *record, const char *name)
{
    if (UNLIKELY(!ring))
        return false;
    record->time = os_now();
    if (record->kind == RECORD_BEGIN)
        record->value = region_number(ring);
    return trace_ring_put(ring, *record, name);
}

static NOINLINE bool put_shared(Record *record, const char *name)
{
    lock_acquire(&shared_ring_lock, RANK_LEAF);
    bool kept = put(trace_ring(SHARED_RING), record, name);
    lock_release(&shared_ring_lock, RANK_LEAF);
    return kept;
}

static uint32_t track_without_proc(const Machine *m)
{
    int tid = m && machine_state(m) == M_PLAIN ? LOAD_RELAXED(&m->tid) : 0;
    bool is_the_programs = tid && tid != LOAD_RELAXED(&sched.sysmon_tid);
    return is_the_programs ? TRACK_THREADS + (uint32_t)tid : TRACK_RUNTIME;
}

/* On the caller's own track. */
ALWAYS_INLINE bool put_here(Record *record, const char *name)
{
    const Machine *m = machine_current();
    const Proc *p = proc_of(m);
    record->track = p ? (uint32_t)p->id : track_without_proc(m);
    return LIKELY(p) ? put(trace_ring(record->track), record, name) : put_shared(record, name);
}

/* These two are for the owner of the P. `next` is NULL if the P leaves its thread. */
static void change_occupant(int proc_id, const Goroutine *next)
{
    TraceRing *ring = trace_ring((uint32_t)proc_id);
    if (UNLIKELY(!ring))
        return;
    Record record = {.kind = next ? RECORD_RUN : RECORD_RELEASE,
                     .track = (uint32_t)proc_id,
                     .goroutine = next ? next->id : 0,
                     .ending = ring->ending};
    ring->ending = ENDING_UNKNOWN;
    (void)put(ring, &record, next ? slice_name(next) : NULL);
}

static void note_ending(int proc_id, int ending)
{
    TraceRing *ring = LOAD_RELAXED(&trace_rings.all[proc_id]);
    if (ring)
        ring->ending = (uint8_t)ending;
}

static void on_ready(const Goroutine *g)
{
    if (goroutine_state(g) == G_IDLE)
        return; /* its start, which has an arrow from its creator */
    Record record = {.kind = RECORD_WAKE, .goroutine = g->id};
    if (g->flags & G_THREAD)
        record.value = (uint64_t)LOAD_RELAXED(&g->m->tid);
    (void)put_here(&record, NULL);
}

static void on_park(const Proc *p, const Goroutine *self)
{
    uint8_t ending = (uint8_t)(ENDING_WAIT + self->wait_reason);
    if (p)
        note_ending(p->id, ending);
    else
        (void)put_here(&(Record){.kind = RECORD_WAIT, .ending = ending}, NULL);
}

static void on_unpark(const Proc *p, const Goroutine *self)
{
    if (!p) {
        (void)put_here(&(Record){.kind = RECORD_WOKEN}, NULL);
        return;
    }
    /* An ending that nobody used: the wait was over before the goroutine had left. */
    const TraceRing *ring = LOAD_RELAXED(&trace_rings.all[p->id]);
    if (ring && UNLIKELY(ring->ending != ENDING_UNKNOWN))
        change_occupant(p->id, self);
}

static COLD void on_rare_event(Event event, const Goroutine *g, int value)
{
    Record record = {.track = (uint32_t)value, .goroutine = g ? g->id : 0};
    switch (event) {
    case EVENT_PREEMPT: /* the P may be another thread's by now */
        record.kind = RECORD_PREEMPT;
        (void)put_shared(&record, NULL);
        break;
    case EVENT_HANDOFF:
        record.kind = RECORD_HANDOFF;
        (void)put(trace_ring(record.track), &record, NULL);
        note_ending(value, ENDING_HANDOFF);
        break;
    case EVENT_WORLD_STOPPING:
    case EVENT_WORLD_STOPPED:
    case EVENT_WORLD_STARTED:
        record = (Record){.kind = RECORD_WORLD, .track = TRACK_WORLD, .value = event};
        (void)put_shared(&record, NULL);
        break;
    default:
        break;
    }
}

void trace_observe(Event event, Goroutine *g, int value)
{
    const Proc *p = proc_of(machine_current());
    switch (event) {
    case EVENT_SWITCH:
        change_occupant(p->id, g);
        break;
    case EVENT_READY:
        on_ready(g);
        break;
    case EVENT_PARK:
        on_park(p, g);
        break;
    case EVENT_UNPARK:
        on_unpark(p, g);
        break;
    case EVENT_SPAWN:
        (void)put_here(&(Record){.kind = RECORD_SPAWN, .goroutine = g->id}, NULL);
        break;
    case EVENT_EXIT:
        note_ending(p->id, ENDING_EXIT);
        break;
    case EVENT_STEAL:
        (void)put_here(&(Record){.kind = RECORD_STEAL, .value = (uint64_t)value}, NULL);
        break;
    /* sched.lock makes the caller the P's owner, and keeps g from freeing its name. */
    case EVENT_PROC_ATTACH:
        change_occupant(value, g);
        break;
    case EVENT_PROC_DETACH:
        change_occupant(value, NULL);
        break;
    default:
        on_rare_event(event, g, value);
    }
}

void trace_note_running(void)
{
    Goroutine *self = runtime_enter_unseen();
    if (machine_proc(self->m))
        change_occupant(machine_proc(self->m)->id, self);
    sched_lock();
    for (int id = 0; id < sched_limit(); id++) {
        const Machine *m = LOAD_RELAXED(&sched_proc(id)->m);
        if (!m || m == self->m)
            continue;
        /* It may end meanwhile, so its name is out of reach, and the id may be its successor's.
         * But then the P has recorded a switch, which takes precedence. */
        const Goroutine *g = LOAD_RELAXED(&m->current);
        Record record = {.kind = RECORD_FOUND,
                         .track = (uint32_t)id,
                         .goroutine = __atomic_load_n(&g->id, __ATOMIC_RELAXED)};
        (void)put_shared(&record, NULL);
    }
    sched_unlock();
    runtime_leave_unseen(self);
}

typedef struct __attribute__((may_alias)) Region {
    uint64_t number; /* 0: not in any trace */
    char name[TRACE_NAME_MAX + 1];
} Region;
_Static_assert(sizeof(Region) <= sizeof(goro_region), "the public size is frozen");

void goro_region_begin(goro_region *region, const char *name)
{
    Region *open = (Region *)region;
    open->number = 0;
    /* This may be the call that starts GORO_TRACE's trace. It is a step, traced or not. */
    (void)runtime_poll();
    if (!is_observed_by(OBSERVER_TRACE))
        return;
    open->name[name ? trace_name_copy(open->name, name) : 0] = '\0';

    Goroutine *self = runtime_enter_unseen();
    Record record = {.kind = RECORD_BEGIN, .goroutine = self->id};
    if (put_here(&record, open->name))
        open->number = record.value;
    runtime_leave_unseen(self);
}

void goro_region_end(goro_region *region)
{
    Region *open = (Region *)region;
    if (UNLIKELY(open->number) && is_observed_by(OBSERVER_TRACE)) {
        Goroutine *self = runtime_enter_unseen();
        Record record = {.kind = RECORD_END, .goroutine = self->id, .value = open->number};
        (void)put_here(&record, open->name);
        runtime_leave_unseen(self);
    }
    open->number = 0;
}
