#include "sched/api/park.h"

#include "core/cancel.h"
#include "core/clock.h"
#include "os/thread.h"
#include "sched/run/dispatch.h"
#include "sched/run/pin.h"
#include "sched/run/world.h"
#include "sched/state/driver.h"
#include "sched/state/mailbox.h"
#include "sched/threads/start.h"

#include <goro/goroutine.h>

/* Ends the caller's own wait, unless a waker already has. */
static bool withdraw(Goroutine *self, WaitOutcome outcome)
{
    if (!wait_claim(self))
        return false;
    self->wait_outcome = (uint8_t)outcome;
    goroutine_change(self, G_WAITING, G_RUNNING);
    return true;
}

static void sleep_plain_thread(const SwitchFrame *frame, Goroutine *self)
{
    Machine *m = self->m;
    int64_t deadline = m->plain_deadline;
    /* Release: pairs with the load by a dump, which then unwinds this stack. */
    STORE_RELEASE(&self->context.frame, (SwitchFrame *)frame);
    if (deadline == NEVER)
        sysmon_note_wait_for_good(m);
    driver->note_thread_waits(self);
    while (goroutine_state(self) == G_WAITING) {
        if (deadline != NEVER && clock_now() >= deadline) {
            if (withdraw(self, OUTCOME_DEADLINE))
                break;
            deadline = NEVER; /* a waker is on its way */
        }
        doorbell_wait(&m->doorbell, deadline);
    }
    STORE_RELAXED(&m->endless_wait, false);
    /* Partner: a dump changes the epoch and then loads the frame, in the same order. */
    atomic_store_explicit(&self->context.frame, NULL, memory_order_seq_cst);
    world_outwait_forced_stop();
}

static NOINLINE void park_plain_thread(Goroutine *self, int64_t deadline)
{
    if (world_is_stopped_by(self->m))
        world_refuse_wait();
    start_threads();
    self->waiting_since = os_now();
    self->m->plain_deadline = deadline;
    context_capture(sleep_plain_thread, self);
}

ALWAYS_INLINE void park_goroutine(Machine *m, Proc *p, Goroutine *self)
{
    if (UNLIKELY(pin_is_needed(m))) {
        self->waiting_since = os_now();
        pin_park(self);
        return;
    }
    Goroutine *next = successor(m, p, self);
    self->waiting_since = p->now;
    if (LIKELY(next != self))
        switch_away(m, self, next);
    else
        ADD_RELAXED(&m->runs, 1);
}

static int64_t end_wait_at_deadline(Timer *timer, int64_t now, GoroutineList *woken)
{
    (void)now;
    Goroutine *g = timer->sleeper;
    if (wait_claim(g)) {
        g->wait_outcome = OUTCOME_DEADLINE;
        goroutine_list_push(woken, g);
    }
    return NEVER;
}

static void park_until(Goroutine *self, int64_t deadline)
{
    Machine *m = self->m;
    Proc *p = machine_proc(m);
    if (!p) {
        park_plain_thread(self, deadline);
        return;
    }
    Timer timer = {.deadline = deadline, .fire = end_wait_at_deadline, .sleeper = self};
    /* With nothing else to run, this thread will watch the timer itself. */
    if (deadline != NEVER && timer_heap_add(&p->timers, &timer) &&
        (!run_queue_is_empty(&p->queue) || sched_pending()))
        idle_offer_timer(deadline);
    park_goroutine(m, p, self);
    if (deadline != NEVER)
        (void)timer_remove(&timer);
}

static NOINLINE int park_with_limits(Goroutine *self, int64_t deadline)
{
    CancelToken *token = NULL;
    if (LOAD_RELAXED(&self->claim) == CLAIM_CANCELLABLE) {
        token = self->cancel;
        /* Partner: the canceller's fence before wait_claim_cancelled. */
        atomic_thread_fence(memory_order_seq_cst);
        if (cancel_is_due(token) && withdraw(self, OUTCOME_CANCELLED))
            return cancel_report(token);
    }
    bool scope_ends_first = token && token->deadline <= deadline;
    if (scope_ends_first)
        deadline = token->deadline;

    park_until(self, deadline);

    if (self->wait_outcome == OUTCOME_WOKEN)
        return 0;
    if (self->wait_outcome == OUTCOME_DEADLINE && !scope_ends_first)
        return -EAGAIN;
    return cancel_report(self->cancel);
}

static COLD int park_observed(Goroutine *self, int64_t deadline)
{
    hooks.observe(EVENT_PARK, self, 0);
    int result = park_with_limits(self, deadline);
    observe(EVENT_UNPARK, self, 0);
    return result;
}

int wait_park(Goroutine *self, int64_t deadline)
{
    Machine *m = self->m;
    Proc *p = machine_proc(m);
    if (is_observed())
        return park_observed(self, deadline);
    if (UNLIKELY(deadline != NEVER || self->cancel || !p))
        return park_with_limits(self, deadline);
    park_goroutine(m, p, self);
    return 0;
}

static NOINLINE void wake_slowly(Goroutine *self, Goroutine *g)
{
    GoroutineList list = {0};
    goroutine_list_push(&list, g);
    wake_all(self, &list);
}

/* Parking in a select is dear, and the few goroutines ahead of it are mostly about to make its
 * other cases ready. So it lets them, where that takes only microseconds. */
ALWAYS_INLINE bool waits_its_turn(const Proc *p, const Goroutine *g)
{
    return g->wait_reason == WAIT_SELECT && proc_is_brisk(p) &&
           run_queue_length(&p->queue) - 1 < SHORT_QUEUE - 2;
}

void wake(Goroutine *self, Goroutine *g)
{
    Proc *p = machine_proc(self->m);
    if (UNLIKELY(!p || (g->flags & G_THREAD))) {
        wake_slowly(self, g);
        return;
    }
    observe(EVENT_READY, g, 0);
    goroutine_ready(p, g, G_WAITING);
    Goroutine *displaced = waits_its_turn(p, g) ? g : run_queue_set_next(&p->queue, g);
    if (displaced)
        queue_back(p, displaced);
    queue_offer(p);
}

void wake_all(Goroutine *self, GoroutineList *list)
{
    Proc *p = machine_proc(self->m);
    make_runnable(p, list);
    if (!p) {
        queue_global_list(list);
    } else if (list->head) {
        for (Goroutine *g; (g = goroutine_list_pop(list));)
            queue_back(p, g);
        queue_offer(p);
    }
}

/* Whether somebody who is not on p's queue should run before a yielder with nothing else to do. */
static NOINLINE bool others_wait_elsewhere(Proc *p)
{
    if (checkpoint_has_chores(p))
        return true;
    return sched_pending() != 0;
}

/* Whether some that the running goroutine has just started did not fit in the ring. */
ALWAYS_INLINE bool has_flooded(const Machine *m, const Proc *p)
{
    return p->flood_run == LOAD_RELAXED(&m->runs);
}

static NOINLINE void yield_slowly(Machine *m, Proc *p, Goroutine *self)
{
    driver->note_yield(self);
    if (!p) {
        os_thread_yield();
        return;
    }
    bool alone = run_queue_is_empty(&p->queue);
    if (world_is_stopped_by(m))
        return;
    if (alone && !others_wait_elsewhere(p)) {
        ADD_RELAXED(&m->runs, 1);
        return;
    }
    if (alone) {
        p->preempted_turn_at = 0;
        p->favoured_thread = false;
        if (sched_pending() & PENDING_GLOBAL)
            queue_take_global(p, RUN_QUEUE_SIZE / 4 + 1);
    }
    goroutine_ready(p, self, G_RUNNING);
    if (has_flooded(m, p))
        queue_global(self); /* behind them all, or a loop would start more than ever run */
    else
        queue_back(p, self);
    if (pin_is_needed(m)) {
        p->until_checkpoint = 0;
        pin_park(self);
    } else {
        switch_to_g0(m, self);
    }
}

ALWAYS_INLINE void yield_inline(Goroutine *self)
{
    Machine *m = self->m;
    Proc *p = machine_proc(m);
    if (UNLIKELY(!p || run_queue_is_empty(&p->queue) || has_flooded(m, p) || pin_is_needed(m))) {
        yield_slowly(m, p, self);
        return;
    }
    goroutine_ready(p, self, G_RUNNING);
    queue_back(p, self);
    Goroutine *next = successor(m, p, self);
    if (LIKELY(next != self))
        switch_away(m, self, next);
}

void goro_yield(void)
{
    Goroutine *self = runtime_enter();
    yield_inline(self);
    runtime_leave(self);
}

bool spin_is_worthwhile(Goroutine *self)
{
    Proc *p = machine_proc(self->m);
    int busy = LOAD_RELAXED(&sched.count) - LOAD_RELAXED(&sched.idle_count) -
               LOAD_RELAXED(&sched.spinning);
    return p ? busy > 1 && run_queue_is_empty(&p->queue) : busy > 0;
}

void timer_start(Goroutine *self, Timer *timer)
{
    Proc *p = machine_proc(self->m);
    if (!p)
        start_threads();
    int64_t deadline = timer->deadline;
    if (!timer_heap_add(&(p ? p : sched_proc(0))->timers, timer))
        return;
    /* A distant timer on a running P can wait until that P goes idle, or sysmon next looks. */
    if (!p || deadline - p->now < SYSMON_SLOW_TICK) {
        if (!p ||
            (LOAD_RELAXED(&sched.idle_count) && deadline < LOAD_RELAXED(&sched.watched_until)))
            idle_recheck();
        sysmon_expect(deadline);
    }
}

void poll_soon(Goroutine *self)
{
    /* A goroutine's own P polls before it goes idle. */
    if (!machine_proc(self->m)) {
        start_threads();
        idle_recheck();
    }
}
