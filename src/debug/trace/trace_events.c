/* Recording: the scheduler's events and the program's regions, as records in the rings. */
#include "debug/trace/trace_events.h"

#include "debug/trace/trace.h"
#include "debug/trace/trace_ring.h"
#include "os/clock.h"
#include "os/thread.h"
#include "sched/run/gate.h"
#include "sched/state/sched.h"

#include <goro/trace.h>

static Lock shared_ring_lock;

/* Why a P last left its thread, for the change of that thread's state; under sched.lock. */
static uint8_t last_release;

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

static uint32_t track_of(const Machine *m)
{
    return TRACK_THREADS + (uint32_t)LOAD_RELAXED(&m->tid);
}

/* The calling thread's. Of the threads that have no record, only sysmon has a track. */
static uint32_t own_thread_track(void)
{
    const Machine *m = machine_current();
    if (m)
        return track_of(m);
    int tid = os_thread_id();
    return tid == LOAD_RELAXED(&sched.sysmon_tid) ? TRACK_THREADS + (uint32_t)tid : TRACK_RUNTIME;
}

/* On the caller's own track. */
ALWAYS_INLINE bool put_here(Record *record, const char *name)
{
    const Proc *p = proc_of(machine_current());
    record->track = p ? (uint32_t)p->id : own_thread_track();
    return LIKELY(p) ? put(trace_ring(record->track), record, name) : put_shared(record, name);
}

/* These two are for the owner of the P. `next` is NULL if the P leaves its thread. */
static void change_occupant(int proc_id, const Machine *m, const Goroutine *next)
{
    TraceRing *ring = trace_ring((uint32_t)proc_id);
    if (UNLIKELY(!ring))
        return;
    Record record = {.kind = next ? RECORD_RUN : RECORD_RELEASE,
                     .track = (uint32_t)proc_id,
                     .goroutine = next ? next->id : 0,
                     .value = (uint64_t)m->id,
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
        change_occupant(p->id, self->m, self);
}

/* The caller owns the P: it holds it, or holds sched.lock and is about to take it. */
static void on_loss(int proc_id, const Goroutine *g, uint8_t ending)
{
    Record record = {.kind = RECORD_LOSS,
                     .track = (uint32_t)proc_id,
                     .goroutine = g->id,
                     .value = own_thread_track(),
                     .ending = ending};
    (void)put(trace_ring(record.track), &record, NULL);
    note_ending(proc_id, ending);
}

static Activity activity_in(MachineState state)
{
    switch (state) {
    case M_ACTIVE:
        return ACTIVITY_HOLDS_PROC;
    case M_IDLE:
        return ACTIVITY_IDLE;
    case M_CACHED:
        return ACTIVITY_ASLEEP;
    case M_WATCHING:
        return ACTIVITY_WATCHING;
    case M_WITHOUT_P:
        return ACTIVITY_WITHOUT_PROC;
    case M_SUSPENDED:
        return ACTIVITY_SUSPENDED;
    default:
        return ACTIVITY_NONE;
    }
}

/* Under sched.lock, which keeps a goroutine without a P from ending and freeing its name. */
static void put_thread(const Machine *m, Activity activity, int proc_id, uint8_t ending)
{
    bool keeps_goroutine = activity == ACTIVITY_WITHOUT_PROC || activity == ACTIVITY_SUSPENDED;
    const Goroutine *g = keeps_goroutine ? LOAD_RELAXED(&m->current) : &m->g0;
    ThreadChange change = {(uint32_t)m->id, (uint16_t)proc_id, activity};
    Record record = {.kind = RECORD_THREAD,
                     .track = track_of(m),
                     .goroutine = g->id,
                     .value = thread_change_value(change),
                     .ending = ending};
    (void)put_shared(&record, g->id ? slice_name(g) : NULL);
}

static void on_thread_state(const Machine *m, MachineState to)
{
    /* on_attach knows which P; and a thread that is not the scheduler's has no slices. */
    if (to != M_ACTIVE && (activity_in(to) || activity_in(machine_state(m))))
        put_thread(m, activity_in(to), 0,
                   machine_state(m) == M_ACTIVE ? last_release : ENDING_UNKNOWN);
}

/* In these two, sched.lock makes the caller the P's owner, and keeps g from freeing its name. */

static void on_attach(int proc_id, const Goroutine *g)
{
    put_thread(g->m, ACTIVITY_HOLDS_PROC, proc_id, ENDING_UNKNOWN);
    change_occupant(proc_id, g->m, g);
}

static void on_detach(int proc_id, const Goroutine *g)
{
    TraceRing *ring = LOAD_RELAXED(&trace_rings.all[proc_id]);
    if (ring && g->id && ring->ending == ENDING_UNKNOWN)
        ring->ending = ENDING_YIELD; /* of one that is pinned to its thread */
    last_release = ring ? ring->ending : ENDING_UNKNOWN;
    change_occupant(proc_id, g->m, NULL);
}

static void put_plain(RecordKind kind, uint32_t track, uint64_t value)
{
    (void)put_shared(&(Record){.kind = (uint8_t)kind, .track = track, .value = value}, NULL);
}

static void on_world(Event event)
{
    const Machine *stopper = machine_current();
    Record record = {.kind = RECORD_WORLD,
                     .track = TRACK_WORLD,
                     .value = stopper ? (uint64_t)stopper->id : UINT64_MAX,
                     .ending = (uint8_t)event};
    (void)put_shared(&record, NULL);
}

static NOINLINE void on_rare_event(Event event, const Goroutine *g, int value)
{
    uint32_t own_track = own_thread_track();
    switch (event) {
    case EVENT_PROC_ATTACH:
        on_attach(value, g);
        break;
    case EVENT_PROC_DETACH:
        on_detach(value, g);
        break;
    case EVENT_THREAD_STATE:
        on_thread_state(g->m, (MachineState)value);
        break;
    case EVENT_PREEMPT_REQUEST:
        (void)put_shared(&(Record){.kind = RECORD_REQUEST,
                                   .track = own_track,
                                   .value = (uint64_t)g->m->id,
                                   .ending = (uint8_t)value},
                         NULL);
        break;
    case EVENT_SIGNAL:
        (void)put_shared(&(Record){.kind = RECORD_SIGNAL, .track = own_track, .goroutine = g->id},
                         NULL);
        break;
    case EVENT_PREEMPT:
        on_loss(value, g, ENDING_PREEMPTED);
        break;
    case EVENT_SLICE_RENEWED:
        note_ending(value, ENDING_RENEWED);
        change_occupant(value, g->m, g);
        break;
    case EVENT_MIGRATE:
        on_loss(value, g, ENDING_MIGRATED);
        break;
    case EVENT_HANDOFF:
        on_loss(value, g, ENDING_HANDOFF);
        break;
    case EVENT_LOAN:
        on_loss(value, g, ENDING_LOAN);
        break;
    case EVENT_PROC_REMOVED:
        on_loss(value, g, ENDING_RESIZE);
        break;
    case EVENT_RESIZE:
        put_plain(RECORD_RESIZE, TRACK_SIZE, (uint64_t)value);
        break;
    case EVENT_SYSMON_ROUND:
        put_plain(RECORD_ROUND, own_track, (uint64_t)value);
        break;
    case EVENT_WORLD_STOPPING:
    case EVENT_WORLD_STOPPED:
    case EVENT_WORLD_STARTED:
        on_world(event);
        break;
    default:
        break;
    }
}

void trace_observe(Event event, Goroutine *g, int value)
{
    const Machine *m = machine_current();
    const Proc *p = proc_of(m);
    switch (event) {
    case EVENT_SWITCH:
        change_occupant(p->id, m, g);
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
    default:
        on_rare_event(event, g, value);
    }
}

void trace_note_running(void)
{
    Goroutine *self = runtime_enter_unseen();
    if (machine_proc(self->m))
        change_occupant(machine_proc(self->m)->id, self->m, self);
    sched_lock();
    put_plain(RECORD_RESIZE, TRACK_SIZE, (uint64_t)LOAD_RELAXED(&sched.count));
    for (const Machine *m = machine_first(); m; m = m->all_next) {
        Activity activity = activity_in(machine_state(m));
        if (activity != ACTIVITY_NONE)
            put_thread(m, activity, machine_proc(m) ? machine_proc(m)->id : 0, ENDING_UNKNOWN);
    }
    for (int id = 0; id < sched_limit(); id++) {
        const Machine *m = LOAD_RELAXED(&sched_proc(id)->m);
        if (!m || m == self->m)
            continue;
        /* It may end meanwhile, so its name is out of reach, and the id may be its successor's.
         * But then the P has recorded a switch, which takes precedence. */
        const Goroutine *g = LOAD_RELAXED(&m->current);
        Record record = {.kind = RECORD_FOUND,
                         .track = (uint32_t)id,
                         .value = (uint64_t)m->id,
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
    runtime_poll();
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
