/* goro_interruptible_begin and _end. The caller keeps its thread and watches its innermost scope.
 * When that ends, the thread gets SIGURG again and again, and the handler fails the calls that it
 * finds blocked (sched/run/sigurg.h). Until then no signal is sent.
 *
 * An interruption cannot land on a later call, because the handler decides on the thread itself,
 * from state that the thread clears here. */
#include "sync/interruptible.h"

#include "sched/run/gate.h"
#include "sched/run/sigurg.h"
#include "sync/scope_watch.h"

#include <goro/interruptible.h>

/* The caller stays on its thread, so the thread has these for it. */
static _Thread_local ScopeWatch watch SIGNAL_SAFE_TLS;
static _Thread_local SignalMask was_blocked SIGNAL_SAFE_TLS;

void interruptible_unwatch(Goroutine *self)
{
    Machine *m = self->m;
    if (!m->signals.watches_scope)
        return;
    m->signals.watches_scope = false;
    (void)scope_watch_stop(&watch);
    sigurg_stop_ticks(m);
}

static void on_scope_end(ScopeWatch *ended, GoroutineList *woken)
{
    (void)woken;
    sigurg_start_ticks(ended->watcher->m);
}

static void abandon(ScopeWatch *skipped)
{
    (void)skipped;
    Goroutine *self = runtime_enter();
    interruptible_unwatch(self);
    runtime_leave(self);
}

void interruptible_watch(Goroutine *self)
{
    interruptible_unwatch(self);
    if (!self->cancel)
        return;
    self->m->signals.watches_scope = true;
    watch = (ScopeWatch){.notify = on_scope_end, .abandon = abandon};
    scope_watch_start(self, &watch);
}

void interruptible_unwind(Goroutine *self, unsigned depth)
{
    Machine *m = self->m;
    if (interruptible_depth(self) <= depth)
        return;
    m->signals.interruptible = depth;
    if (depth > 0)
        return;
    interruptible_unwatch(self);
    m->signals.interruptible_caller = NULL;
    machine_update_bound(m);
    if (was_blocked)
        os_signal_block(was_blocked);
}

void goro_interruptible_begin(void)
{
    Goroutine *self = runtime_enter();
    ThreadSignals *signals = &self->m->signals;
    if (signals->interruptible++ == 0) {
        signals->interruptible_caller = self;
        signals->interruptible_since = os_now();
        machine_update_bound(self->m);
        was_blocked = os_signal_unblock(SIGNAL_BIT(SIGURG));
        interruptible_watch(self);
    } else if (signals->interruptible_caller != self) {
        fatal("goro_interruptible_begin under a goro_main that is itself inside such a pair");
    }
    runtime_leave(self);
}

void goro_interruptible_end(void)
{
    Goroutine *self = runtime_enter();
    unsigned depth = interruptible_depth(self);
    if (depth == 0)
        fatal("goro_interruptible_end without goro_interruptible_begin");
    interruptible_unwind(self, depth - 1);
    runtime_leave(self);
}
