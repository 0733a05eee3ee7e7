#include "sched/run/world.h"

#include "base/jitter.h"
#include "base/settings.h"
#include "core/observe.h"
#include "os/clock.h"
#include "os/thread.h"
#include "sched/run/gate.h"
#include "sched/state/fence.h"
#include "sched/state/sched.h"

#include <goro/sched.h>

#include <limits.h>

/* A signal may merge with a timer's, and be discarded with it. */
#define RESEND_PERIOD (1 * MILLISECOND)
#define LONGEST_PATIENCE (64 * MILLISECOND)
#define STOP_SPIN (10 * MICROSECOND)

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
    machine_clear_request(m, ATTEND_STOP);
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

static void announce_stop(Machine *self, bool forced)
{
    /* Stops that come back to back must still let the others run. */
    for (unsigned round = 0; !forced && LOAD_RELAXED(&world.frozen);)
        back_off(&round);
    if (self)
        STORE_RELAXED(&self->stops_world, true);
    STORE_RELAXED(&world.forced, forced);
    if (!forced)
        observe(EVENT_WORLD_STOPPING, NULL, 0);
    atomic_fetch_add_explicit(&world.epoch, 1, memory_order_seq_cst);
    bool any = false;
    for (Machine *m = machine_first(); m; m = m->all_next) {
        if (m != self && !atomic_load_explicit(&m->quiet, memory_order_seq_cst)) {
            machine_request(m, ATTEND_STOP);
            any = true;
        }
    }
    if (any)
        gate_fence_others();
}

static void resume(Machine *self)
{
    if (!world_stop_is_forced())
        observe(EVENT_WORLD_STARTED, NULL, 0);
    STORE_RELAXED(&world.forced, false);
    atomic_fetch_add_explicit(&world.epoch, 1, memory_order_seq_cst);
    if (self)
        STORE_RELAXED(&self->stops_world, false);
    release_turn();
    futex_wake(&world.epoch, INT_MAX);
}

static bool defers_stops(const Machine *m)
{
    /* Acquire: pairs with the store in goro_preempt_enable. */
    return !world_stop_is_forced() && LOAD_ACQUIRE(&m->preempt_off) &&
           !LOAD_RELAXED(&m->awaits_world) && machine_state(m) > M_PLAIN;
}

static void signal_to_stop(const Machine *m)
{
    int tid = LOAD_RELAXED(&m->tid);
    if (!LOAD_RELAXED(&m->in_runtime) && (settings.async_preempt || world_stop_is_forced() ||
                                          os_thread_activity(tid) == THREAD_ASLEEP))
        os_signal_thread(tid, SIGURG);
}

typedef struct Stragglers {
    bool running;   /* some have yet to stop */
    bool deferring; /* some are inside goro_preempt_disable */
} Stragglers;

static Stragglers find_stragglers(const Machine *self, bool signal)
{
    Stragglers found = {0};
    for (Machine *m = machine_first(); m; m = m->all_next) {
        if (m == self)
            continue;
        /* In this order. Once seen quiet or outside the runtime, a thread cannot begin to defer
         * without freezing first; and once it does not defer, it cannot begin or end a marked call.
         * Acquire: as in world_has_stopped. */
        bool inside = !LOAD_ACQUIRE(&m->quiet) && LOAD_ACQUIRE(&m->in_runtime);
        jitter();
        if (defers_stops(m)) {
            found.deferring = true;
        } else if (inside || !world_has_stopped(m)) {
            found.running = true;
            if (signal && !inside)
                signal_to_stop(m);
        }
    }
    return found;
}

/* Returns false if it gave up after `patience`: on anybody if the stop is forced, else only on a
 * goroutine inside goro_preempt_disable, which may need something that a stopped one holds. */
static bool world_halt(Machine *self, bool forced, int64_t patience)
{
    announce_stop(self, forced);
    int64_t start = os_now();
    int64_t resend_at = start;
    for (int64_t now = start;; now = os_now()) {
        Stragglers stragglers = find_stragglers(self, now >= resend_at);
        if (!stragglers.running && !stragglers.deferring)
            return true;
        if ((forced || stragglers.deferring) && now - start >= patience)
            return false;
        if (now >= resend_at)
            resend_at = now + RESEND_PERIOD;
        if (now - start >= STOP_SPIN)
            doorbell_wait(&world.progress, resend_at);
    }
}

bool world_stop_forced(Machine *self, int64_t turn_patience, int64_t patience)
{
    if (!take_turn(time_after(os_now(), turn_patience)))
        return false;
    (void)world_halt(self, true, patience);
    return true;
}

void world_resume_forced(Machine *self)
{
    resume(self);
}

/* Waits as a marked call, so that another stopper need not wait for us. */
static void await_turn(Machine *m, int64_t pause)
{
    if (pause == 0 && take_turn(0))
        return;
    STORE_RELAXED(&m->awaits_world, true);
    goro_block_begin();
    if (pause)
        os_sleep(pause);
    (void)take_turn(NEVER);
    goro_block_end();
    STORE_RELAXED(&m->awaits_world, false);
}

void goro_stop_world(void)
{
    /* A preempted holder of the turn would keep the other stoppers waiting. */
    goro_preempt_disable();
    Machine *m = machine_current();
    if (world_is_stopped_by(m))
        fatal("goro_stop_world while the caller has already stopped the world");
    int64_t patience = RESEND_PERIOD;
    for (int64_t pause = 0;; pause = patience) {
        await_turn(m, pause);
        Goroutine *self = runtime_enter();
        bool stopped = world_halt(m, false, patience);
        if (stopped)
            observe(EVENT_WORLD_STOPPED, NULL, 0);
        else
            resume(m);
        runtime_leave(self);
        if (stopped)
            break;
        patience = time_min(2 * patience, LONGEST_PATIENCE);
    }
    atomic_fetch_add_explicit(&sched.world_stops, 1, memory_order_relaxed);
}

void goro_start_world(void)
{
    Machine *m = goroutine_current()->m;
    if (!world_is_stopped_by(m))
        fatal("goro_start_world without goro_stop_world");
    Goroutine *self = runtime_enter();
    resume(m);
    runtime_leave(self);
    goro_preempt_enable();
}
