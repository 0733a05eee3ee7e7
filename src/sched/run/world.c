#include "sched/run/world.h"

#include "base/jitter.h"
#include "base/settings.h"
#include "core/observe.h"
#include "os/clock.h"
#include "os/deferred_signals.h"
#include "os/thread.h"
#include "sched/run/admission.h"
#include "sched/run/gate.h"
#include "sched/run/sigurg.h"
#include "sched/state/fence.h"
#include "sched/state/sched.h"

#include <goro/collect.h>
#include <goro/sched.h>

#include <inttypes.h>
#include <limits.h>

/* A signal may merge with a timer's, and be discarded with it. */
#define RESEND_PERIOD (1 * MILLISECOND)
/* Most threads stop this soon, so the stopper spins that long before it sleeps. */
#define STOP_SPIN (10 * MICROSECOND)
/* How long the others stay frozen for a goroutine between safe points, at most. */
#define LONGEST_PATIENCE SECOND
/* A thread that has not stopped by now cannot be reached, and gets a warning. */
#define DEAF_AFTER (5 * SECOND)

typedef enum StopKind {
    STOP_DEFERRABLE, /* goro_stop_world */
    STOP_FREEZE,     /* goro_freeze_world: forced */
    STOP_FOR_REPORT, /* forced, and hidden from traces and sanitizers */
} StopKind;

/* Both belong to the holder of the turn. */
static StopKind current_kind;
static unsigned inner_freezes; /* those that found the world stopped by their caller */

void world_refuse_wait(void)
{
    fatal("a wait between goro_stop_world and goro_start_world");
}

void world_outwait_forced_stop(void)
{
    for (uint32_t seen; ((seen = world_epoch()) & 1) && world_stop_is_forced();)
        futex_wait(&world.epoch, seen, NEVER);
}

void world_answer(Machine *m)
{
    machine_clear_request(m, REQUEST_STOP);
    if (machine_state(m) != M_PLAIN)
        world_quiet_end(m);
}

bool world_has_stopped(const Machine *m)
{
    /* Acquire: pairs with world_quiet_begin and with runtime_leave. */
    return LOAD_ACQUIRE(&m->quiet) || (!LOAD_ACQUIRE(&m->in_runtime) && LOAD_RELAXED(&m->blocking));
}

static bool take_turn(int64_t deadline)
{
    /* Acquire, twice: pairs with the exchange in release_turn. */
    uint32_t free = 0;
    if (atomic_compare_exchange_strong_explicit(&world.turn, &free, 1, memory_order_acquire,
                                                memory_order_relaxed))
        return true;
    while (deadline == NEVER || os_now() < deadline) {
        if (atomic_exchange_explicit(&world.turn, 2, memory_order_acquire) == 0)
            return true;
        futex_wait(&world.turn, 2, deadline);
    }
    return false;
}

static void release_turn(void)
{
    if (atomic_exchange_explicit(&world.turn, 0, memory_order_release) == 2)
        futex_wake(&world.turn, INT_MAX);
}

static void announce_stop(Machine *self, StopKind kind)
{
    bool forced = kind != STOP_DEFERRABLE;
    current_kind = kind;
    /* Stops that come back to back must still let the others run. */
    for (unsigned round = 0; kind != STOP_FOR_REPORT && LOAD_RELAXED(&world.frozen);)
        back_off(&round);
    if (self)
        STORE_RELAXED(&self->stops_world, true);
    STORE_RELAXED(&world.forced, forced);
    if (kind != STOP_FOR_REPORT)
        observe(EVENT_WORLD_STOPPING, NULL, 0);
    atomic_fetch_add_explicit(&world.epoch, 1, memory_order_seq_cst);
    bool any = false;
    for (Machine *m = machine_first(); m; m = m->all_next) {
        if (m != self && !atomic_load_explicit(&m->quiet, memory_order_seq_cst)) {
            machine_request(m, REQUEST_STOP);
            any = true;
        }
    }
    if (any)
        gate_fence_others();
}

static void resume(Machine *self)
{
    if (current_kind != STOP_FOR_REPORT)
        observe(EVENT_WORLD_STARTED, NULL, 0);
    STORE_RELAXED(&world.forced, false);
    atomic_fetch_add_explicit(&world.epoch, 1, memory_order_seq_cst);
    if (self)
        STORE_RELAXED(&self->stops_world, false);
    release_turn();
    futex_wake(&world.epoch, INT_MAX);
}

bool machine_disables_stops(const Machine *m)
{
    /* Acquire: pairs with the store in goro_preempt_enable. */
    return LOAD_ACQUIRE(&m->preempt_off) && !LOAD_RELAXED(&m->awaits_world) &&
           machine_state(m) > M_PLAIN;
}

static void signal_to_stop(Machine *m)
{
    if (!LOAD_RELAXED(&m->in_runtime) &&
        (settings.async_preempt || world_stop_is_forced() ||
         os_thread_activity(LOAD_RELAXED(&m->tid)) == THREAD_ASLEEP))
        sigurg_send_for_stop(m);
}

typedef struct Stragglers {
    const Machine *running; /* one that has yet to stop, or NULL */
    bool disabling;         /* some are inside goro_preempt_disable */
    bool between_safepoints;
} Stragglers;

static Stragglers find_stragglers(const Machine *self, bool signal)
{
    Stragglers found = {0};
    bool deferrable = !world_stop_is_forced();
    for (Machine *m = machine_first(); m; m = m->all_next) {
        if (m == self)
            continue;
        /* In this order. Once seen quiet or outside the runtime, a thread cannot begin to defer
         * without freezing first; and once it does not defer, it cannot begin or end a declared
         * blocking call. Acquire: as in world_has_stopped. */
        bool inside = !LOAD_ACQUIRE(&m->quiet) && LOAD_ACQUIRE(&m->in_runtime);
        jitter();
        if (deferrable && machine_disables_stops(m)) {
            found.disabling = true;
            continue;
        }
        bool stopped = !inside && world_has_stopped(m);
        if (deferrable && LOAD_RELAXED(&m->signals.between_safepoints)) {
            found.between_safepoints = true;
        } else if (!stopped) {
            found.running = m;
            if (signal && !inside)
                signal_to_stop(m);
        }
    }
    return found;
}

static bool some_defer(Stragglers stragglers)
{
    return stragglers.disabling || stragglers.between_safepoints;
}

/* Returns who is left. It gives up after `patience`: on anybody if the stop is forced, else only on
 * a deferrer, which may need something that a stopped goroutine holds. */
static Stragglers world_halt(Machine *self, StopKind kind, int64_t patience)
{
    announce_stop(self, kind);
    int64_t start = os_now();
    int64_t resend_at = start;
    for (int64_t now = start;; now = os_now()) {
        bool signal = now >= resend_at;
        Stragglers left = find_stragglers(self, signal);
        if (!left.running && !some_defer(left))
            return left;
        if ((kind != STOP_DEFERRABLE || some_defer(left)) && now - start >= patience)
            return left;
        if (left.running && now - start >= DEAF_AFTER)
            WARN_ONCE("a world stop still waits for goroutine %" PRIu64 ", which SIGURG does not "
                      "reach; if it has blocked that signal, this is a deadlock",
                      LOAD_RELAXED(&left.running->current)->id);
        if (signal)
            resend_at = os_now() + RESEND_PERIOD;
        if (now - start >= STOP_SPIN)
            note_sleep(&world.progress, resend_at);
    }
}

bool world_stop_forced(Machine *self, int64_t turn_patience, int64_t patience)
{
    if (!take_turn(time_after(os_now(), turn_patience)))
        return false;
    (void)world_halt(self, STOP_FOR_REPORT, patience);
    return true;
}

void world_resume_forced(Machine *self)
{
    resume(self);
}

/* Waits for the deferrers that the last try met, and for the turn. It does so as a declared
 * blocking call, so that another stopper need not wait for us. */
static void await_turn(Machine *m, Stragglers met, int64_t patience, AdmissionWait *wait)
{
    if (!some_defer(met) && take_turn(0))
        return;
    STORE_RELAXED(&m->awaits_world, true);
    goro_block_begin();
    if (met.between_safepoints)
        os_sleep(patience);
    if (some_defer(met))
        admission_drain(wait);
    (void)take_turn(NEVER);
    goro_block_end();
    STORE_RELAXED(&m->awaits_world, false);
}

static void note_stopped(void)
{
    observe(EVENT_WORLD_STOPPED, NULL, 0);
    atomic_fetch_add_explicit(&sched.world_stops, 1, memory_order_relaxed);
}

void goro_stop_world(void)
{
    /* A preempted holder of the turn would keep the other stoppers waiting. */
    goro_preempt_disable();
    Machine *m = machine_current();
    if (world_is_stopped_by(m))
        fatal("goro_stop_world while the caller has already stopped the world");
    AdmissionWait wait = {0};
    Stragglers met = {0};
    int64_t patience = RESEND_PERIOD;
    do {
        await_turn(m, met, patience, &wait);
        if (met.between_safepoints)
            patience = time_min(2 * patience, LONGEST_PATIENCE);
        Goroutine *self = runtime_enter();
        met = world_halt(m, STOP_DEFERRABLE, patience);
        if (some_defer(met))
            resume(m);
        else
            note_stopped();
        runtime_leave(self);
    } while (some_defer(met));
    admission_reopen(&wait);
}

void goro_start_world(void)
{
    Machine *m = goroutine_current()->m;
    if (!world_is_stopped_by(m) || current_kind != STOP_DEFERRABLE)
        fatal("goro_start_world without goro_stop_world");
    Goroutine *self = runtime_enter();
    resume(m);
    runtime_leave(self);
    goro_preempt_enable();
}

/* Neither of these passes the gate, where the caller might wait for a P. Returns the old value. */
static bool swap_in_runtime(Machine *m, bool inside)
{
    /* Partner, twice: this thread's SIGURG handler. */
    atomic_signal_fence(memory_order_seq_cst);
    bool was_inside = LOAD_RELAXED(&m->in_runtime);
    STORE_RELEASE(&m->in_runtime, inside);
    atomic_signal_fence(memory_order_seq_cst);
    if (!inside)
        os_release_deferred_signals();
    return was_inside;
}

void goro_freeze_world(void)
{
    Machine *m = goroutine_current()->m;
    if (world_is_stopped_by(m)) {
        inner_freezes++;
        return;
    }
    (void)take_turn(NEVER); /* another stop can freeze us here, by its signal */
    bool was_inside = swap_in_runtime(m, true);
    ADD_RELAXED(&m->preempt_off, 1);
    (void)world_halt(m, STOP_FREEZE, NEVER);
    note_stopped();
    (void)swap_in_runtime(m, was_inside);
}

void goro_thaw_world(void)
{
    Machine *m = goroutine_current()->m;
    if (!world_is_stopped_by(m) || (!inner_freezes && current_kind != STOP_FREEZE))
        fatal("goro_thaw_world without goro_freeze_world");
    if (inner_freezes) {
        inner_freezes--;
        return;
    }
    bool was_inside = swap_in_runtime(m, true);
    ADD_RELAXED(&m->preempt_off, -1U);
    resume(m);
    (void)swap_in_runtime(m, was_inside);
}
