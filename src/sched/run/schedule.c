/* What a worker does on g0: chores, finding work, and running it. */
#include "sched/run/dispatch.h"

#include "core/clock.h"
#include "poll/poller.h"
#include "sched/procs/handoff.h"
#include "sched/procs/loan.h"
#include "sched/procs/steal.h"
#include "sched/run/gate.h"
#include "sched/run/world.h"
#include "sched/state/mailbox.h"

NOINLINE void switch_to_g0(Machine *m, Goroutine *self)
{
    switch_away(m, self, &m->g0);
}

void release_dead_stack(Machine *m)
{
    stack_release(&machine_proc(m)->stacks, m->dead_stack, m->dead_stack_class);
    m->dead_stack = NULL;
}

static bool poll_now(Proc *p)
{
    GoroutineList woken = {0};
    STORE_RELAXED(&sched.polled_at, p->now);
    poller_poll(0, &woken);
    make_runnable(p, &woken);
    bool any = woken.head != NULL;
    queue_prompt(p, &woken);
    return any;
}

/* Sends to the back those that have been running ahead of their turn, in the same order. */
static void end_chain(Proc *p)
{
    p->chain_over = false;
    p->slices++;
    Goroutine *g = run_queue_take_next(&p->queue);
    if (g)
        queue_back(p, g);
    for (uint32_t left = run_queue_length(&p->queue); left > 0; left--) {
        g = run_queue_pop(&p->queue);
        if (!g)
            return;
        if (g->place != PLACE_JUMPED) {
            REQUIRE(run_queue_push_front(&p->queue, g));
            return;
        }
        g->place = PLACE_IN_TURN;
        queue_back(p, g);
    }
}

static void do_chores(Proc *p)
{
    bool chain_ended = p->chain_over;
    if (sched_pending() & PENDING_URGENT)
        queue_take_urgent(p);
    (void)run_timers(p, p, p->now);
    if (p->global_turn) {
        p->global_turn = false;
        p->global_seen_at = p->now;
        if (!run_queue_is_empty(&p->queue) && (sched_pending() & PENDING_GLOBAL))
            queue_take_global(p, 1);
    }
    if (!run_queue_is_empty(&p->queue) && checkpoint_poll_due(p->now))
        (void)poll_now(p);
    /* Last, so that nothing new jumps ahead of the goroutine that has waited. */
    if (chain_ended)
        end_chain(p);
}

/* Returns true if the P has gone to a suspended thread. */
static bool yield_to_suspended(Proc *p)
{
    unsigned pending = sched_pending();
    bool has_work = !run_queue_is_empty(&p->queue) || (pending & PENDING_GOROUTINES);
    if (!(pending & PENDING_THREADS) || (has_work && !handoff_suspended_due(p, pending)))
        return false;
    sched_lock();
    Machine *suspended = handoff_take_suspended(p, has_work);
    if (suspended) {
        proc_detach(p, M_IDLE);
        handoff_give(p, suspended);
    }
    sched_unlock();
    return suspended != NULL;
}

/* Returns true if it is worth looking at the queues again. */
static bool look_elsewhere(Machine *m, Proc *p)
{
    if (sched_pending() & PENDING_GLOBAL)
        queue_take_global(p, RUN_QUEUE_SIZE / 2);
    else if (!poller_has_waiters() || LOAD_RELAXED(&sched.poll_watcher) || !poll_now(p))
        return idle_start_spinning(m) && steal_work(m);
    /* A goroutine that found the queue empty as it parked counted on us to watch its timer. */
    sysmon_expect(time_max(timer_heap_earliest(&p->timers), p->now));
    return true;
}

/* Returns a goroutine to run, or NULL once the thread has let go of its P. */
static Goroutine *find_work(Machine *m)
{
    Proc *p = machine_proc(m);
    for (;;) {
        if (LOAD_RELAXED(&m->attention) & ATTEND_STOP)
            world_answer(m);
        p->now = os_now();
        if (proc_is_removed(p) || LOAD_RELAXED(&p->lender)) {
            Goroutine *g = proc_is_removed(p) ? NULL : loan_next(p);
            if (!g)
                handoff_release(m, M_IDLE);
            return g;
        }
        do_chores(p);
        /* One that has jumped the queue was woken just now, and goes first. */
        Goroutine *first = run_queue_peek(&p->queue, 0);
        if (!(first && first->place == PLACE_JUMPED) && yield_to_suspended(p))
            return NULL;
        Goroutine *g = queue_take(p);
        if (!g && look_elsewhere(m, p))
            g = queue_take(p);
        else if (!g && idle_release(m))
            return NULL;
        if (g) {
            handoff_end_turn(p);
            return g;
        }
    }
}

static void execute(Machine *m, Goroutine *g)
{
    /* It may still be on its way off another thread. Acquire: pairs with the store in pin_park. */
    for (unsigned round = 0; !can_switch_to(g); back_off(&round)) {
        if (LOAD_ACQUIRE(&g->pinned)) {
            Proc *p = machine_proc(m);
            sched_lock();
            proc_detach(p, M_IDLE);
            handoff_give(p, g->m);
            sched_unlock();
            return;
        }
    }
    goroutine_run(machine_proc(m), g);
    switch_away(m, &m->g0, g);
}

void schedule(Machine *m)
{
    while (!m->retiring) {
        bool was_idle = !machine_proc(m);
        if (was_idle && !idle_until_work(m))
            return;
        Goroutine *g = m->handed ? m->handed : find_work(m);
        m->handed = NULL;
        if (m->spinning)
            idle_stop_spinning(m);
        else if (was_idle && g)
            idle_leave_timers();
        if (g)
            execute(m, g);
    }
    handoff_release(m, M_PLAIN);
}
