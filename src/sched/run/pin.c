/* Pinned goroutines: those that keep their thread while they wait.
 *
 * C ties some state to a thread, so a goroutine is pinned while it holds one of libc's locks
 * (held_locks.c), while it is inside a callback from a library with per-thread state (callbacks.h),
 * and when it asks to be. Go does the same for cgo callbacks and LockOSThread.
 *
 * A pinned goroutine never switches stacks. To park, it gives up its P, sets `pinned`, and sleeps
 * where it is. It is queued like any other; whoever takes it off the queue gives its thread the P.
 */
#include "sched/run/pin.h"

#include "base/settings.h"
#include "os/wrap.h"
#include "sched/procs/handoff.h"
#include "sched/run/admission.h"
#include "sched/run/dispatch.h"
#include "sched/run/gate.h"
#include "sched/run/held_locks.h"
#include "sched/run/world.h"

#include <goro/sched.h>

/* The next goroutine, taken off the queue, if it is this one or is pinned too: then no third thread
 * is needed. */
static Goroutine *take_pinned_successor(Goroutine *self, Proc *p)
{
    Goroutine *next = pick_next(p, self);
    /* Acquire: pairs with the store in handoff_for_pinned. */
    if (!next || next == self || LOAD_ACQUIRE(&next->pinned))
        return next;
    queue_put_first(p, goroutine_class(next), next);
    return NULL;
}

static void park_in_place(const SwitchFrame *frame, Goroutine *self)
{
    Machine *m = self->m;
    Proc *p = machine_proc(m);
    m->paused = frame;
    Goroutine *next = take_pinned_successor(self, p);
    if (next == self) {
        ADD_RELAXED(&m->runs, 1);
        return;
    }
    handoff_for_pinned(m, next ? next->m : NULL);
    machine_await_proc(m);
    STORE_RELAXED(&self->pinned, false);
}

static Callback find_reason(Machine *m)
{
    if (m->libc_locks)
        return (Callback){.reason = PIN_LOCK};
    if (machine_is_pinned(m))
        return (Callback){.reason = PIN_REQUESTED};
    Callback callback = callback_find();
    /* A library that came after goro's wrappers were bound may have taken a lock unseen. */
    if (callback.reason == PIN_UNKNOWN_CODE && wrappers_may_be_bypassed() && modules_are_stale())
        held_locks_enter();
    return callback;
}

/* GORO_DEBUG=alwaysmove=1. A thread that is about to resume the goroutine that it parked ends
 * instead, so another must. Threads are told apart as the program would: by a thread-local. */
static void park_and_move(Goroutine *self)
{
    const int *old_errno = self->m->errno_location;
    switch_to_g0(self->m, self);
    while (self->m->errno_location == old_errno) {
        Machine *m = self->m;
        goroutine_ready(machine_proc(m), self, G_RUNNING);
        queue_put_first(machine_proc(m), goroutine_class(self), self);
        m->retiring = true;
        switch_to_g0(m, self);
    }
}

void pin_park(Goroutine *self)
{
    Machine *m = self->m;
    if (world_is_stopped_by(m))
        world_refuse_wait();
    Callback pin = find_reason(m);
    if (pin.reason != PIN_NONE) {
        STORE_RELAXED(&m->pin_pc, pin.pc);
        STORE_RELAXED(&m->pin_reason, (uint8_t)pin.reason);
        context_capture(park_in_place, self);
        STORE_RELAXED(&m->pin_reason, PIN_NONE);
        goroutine_run(machine_proc(m), self);
    } else if (settings.always_move) {
        park_and_move(self);
    } else { /* M0, which runs no other goroutine, or a false alarm */
        switch_to_g0(m, self);
    }
}

void goro_lock_thread(void)
{
    Goroutine *self = runtime_enter();
    self->m->thread_locks++;
    machine_update_bound(self->m);
    runtime_leave(self);
}

void goro_unlock_thread(void)
{
    Goroutine *self = runtime_enter();
    self->m->thread_locks -= self->m->thread_locks > 0;
    machine_update_bound(self->m);
    runtime_leave(self);
}

void goro_preempt_disable(void)
{
    admission_pass();
    Goroutine *self = runtime_enter();
    ADD_RELAXED(&self->m->preempt_off, 1);
    machine_update_bound(self->m);
    runtime_leave(self);
}

void goro_preempt_enable(void)
{
    Machine *m = goroutine_current()->m;
    unsigned depth = LOAD_RELAXED(&m->preempt_off);
    if (depth == (unsigned)world_is_stopped_by(m))
        fatal("goro_preempt_enable without goro_preempt_disable");
    /* Outside the runtime, since entering may wait for a P, which would hold up a world stop.
     * Release: pairs with the load in machine_disables_stops. */
    STORE_RELEASE(&m->preempt_off, depth - 1);
    machine_update_bound(m);
    atomic_signal_fence(memory_order_seq_cst); /* partner: this thread's SIGURG handler */
    runtime_poll();
}
