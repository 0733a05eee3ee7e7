#include "sched/procs/handoff.h"

#include "core/clock.h"
#include "core/observe.h"
#include "os/thread.h"
#include "sched/procs/idle.h"
#include "sched/procs/loan.h"
#include "sched/procs/queue.h"
#include "sched/procs/resize.h"
#include "sched/state/driver.h"
#include "sched/state/quiet.h"

void handoff_give(Proc *p, Machine *m)
{
    bool in_poller = machine_state(m) == M_WATCHING;
    /* First, since sched_ring_later rings at once when it has too many to remember. */
    proc_attach(p, m);
    if (in_poller)
        sched.interrupt_poller = true;
    else
        sched_ring_later(&m->doorbell);
}

bool handoff_suspended_due(const Proc *p, unsigned pending)
{
    return !p->favoured_thread &&
           ((pending & PENDING_RETURNING) ||
            ((pending & PENDING_PREEMPTED) && p->now >= p->preempted_turn_at));
}

/* The CPU that falls idle as p changes hands, or -1 if the caller was not p's thread. */
static int vacated_cpu(const Proc *p)
{
    const Machine *self = machine_current();
    return self && self->last_p == p ? os_thread_cpu() : -1;
}

static Machine *take_nearest(MachineList *list, int cpu, int patience)
{
    Machine *before = NULL;
    Machine *near = list->head;
    int passed = 0;
    for (; near && near->sleeps_on != cpu && near->places_lost < patience && passed < patience;
         passed++) {
        before = near;
        near = near->next;
    }
    if (!before || !near || near->sleeps_on != cpu)
        return machine_list_pop(list);
    for (Machine *m = list->head; m != near; m = m->next)
        m->places_lost++;
    near->places_lost -= passed;
    return machine_list_take_after(list, before);
}

Machine *handoff_take_preempted(MachineList *list, int cpu, int patience)
{
    Machine *m = take_nearest(list, cpu, patience);
    /* Threads that come and go leave the others' balances askew, so those are bounded and lapse. */
    if (m->places_lost < -patience)
        m->places_lost = -patience;
    if (++m->turns % OVERTAKING_MEMORY == 0)
        m->places_lost = 0;
    return m;
}

Machine *handoff_take_suspended(Proc *p, bool has_other_work)
{
    /* By turns, not by the clock alone: on a busy machine a slice may last any time. */
    bool threads_turn = !(has_other_work && p->favoured_thread);
    bool returning_may = sched.returning.head && threads_turn;
    if (sched.preempted.head) {
        p->now = os_now();
        bool on_credit = sched.preempted_credit > 0 && !returning_may;
        bool due = threads_turn && p->now >= p->preempted_turn_at &&
                   !(returning_may && p->favoured_preempted);
        if (due || on_credit || (!has_other_work && !returning_may)) {
            sched.preempted_credit -= on_credit;
            /* Its own slice, and then one for everybody else. */
            p->preempted_turn_at = p->now + 2 * TIME_SLICE;
            p->favoured_thread = p->favoured_preempted = true;
            return handoff_take_preempted(&sched.preempted, vacated_cpu(p),
                                          OVERTAKING_LIMIT * LOAD_RELAXED(&sched.count));
        }
    }
    if (!returning_may)
        return NULL;
    handoff_end_turn(p);
    p->favoured_thread = true;
    p->favoured_preempted = false;
    return machine_list_pop(&sched.returning);
}

/* Takes the first goroutine that is pinned to its thread out of the list. */
static Machine *take_pinned(GoroutineList *list)
{
    Machine *owner = NULL;
    GoroutineList others = {0};
    for (Goroutine *g; !owner && (g = goroutine_list_pop(list));) {
        /* Relaxed: it is set under sched.lock. */
        if (LOAD_RELAXED(&g->pinned))
            owner = g->m;
        else
            goroutine_list_push(&others, g);
    }
    goroutine_list_append(&others, list);
    *list = others;
    return owner;
}

Machine *handoff_take_any_owner(void)
{
    Machine *m = machine_list_pop(&sched.returning);
    if (!m)
        m = machine_list_pop(&sched.preempted);
    if (!m && sched.threads_exhausted)
        m = take_pinned(&sched.urgent);
    if (!m && sched.threads_exhausted)
        m = take_pinned(&sched.global);
    return m;
}

static bool has_work(const Proc *p)
{
    int64_t earliest = timer_heap_earliest(&p->timers);
    return !run_queue_is_empty(&p->queue) || (sched_pending_now() & PENDING_GOROUTINES) ||
           (earliest != NEVER && earliest <= clock_now());
}

static Machine *take_successor(Proc *p)
{
    bool work = has_work(p);
    Machine *m = handoff_take_suspended(p, work);
    if (m || !work)
        return m;
    m = idle_take_spare_on(vacated_cpu(p));
    if (m)
        return m;
    if (sched.threads_exhausted)
        queue_move_to_global(p);
    return handoff_take_any_owner();
}

bool handoff(Proc *p)
{
    if (proc_is_removed(p)) {
        resize_destroy(p);
        return true;
    }
    if (LOAD_RELAXED(&p->lender)) {
        loan_repay(p);
        return false;
    }
    Machine *m = take_successor(p);
    if (m) {
        handoff_give(p, m);
        return false;
    }
    queue_move_to_global(p);
    idle_proc_put(p);
    return true;
}

bool handoff_from_blocked(Proc *p)
{
    sched.handoffs++;
    observe(EVENT_HANDOFF, LOAD_RELAXED(&LOAD_RELAXED(&p->m)->current), p->id);
    proc_detach(p, M_STRAY);
    /* It may wait for a lock that a preempted thread holds. */
    p->preempted_turn_at -= TIME_SLICE / 5;
    return driver->handoff(p);
}

void handoff_for_blocking(Machine *m)
{
    sched_lock();
    bool went_idle = handoff_from_blocked(machine_proc(m));
    sched_unlock();
    if (went_idle)
        idle_recheck();
}

void handoff_release(Machine *m, MachineState to)
{
    Proc *p = machine_proc(m);
    sched_lock();
    proc_detach(p, to);
    bool went_idle = driver->handoff(p);
    sched_unlock();
    if (went_idle)
        idle_recheck();
}

/* Under sched.lock. Returns false if it has to wait in `list`. */
static bool take_idle_or_queue(Machine *m, MachineList *list)
{
    Proc *p = idle_proc_take(m);
    if (p)
        proc_attach(p, m);
    else
        machine_list_push(list, m);
    return p != NULL;
}

bool handoff_preempted(Machine *m)
{
    Proc *p = machine_proc(m);
    bool newcomer = m->resumed_run != LOAD_RELAXED(&m->runs);
    bool owed_elsewhere;
    Machine *successor = NULL;
    sched_lock();
    if (newcomer)
        sched.preempted_credit += sched.preempted.length / 16;
    if (!sched.preempted.head) {
        sched.preempted_credit = 0;
        p->preempted_turn_at = os_now() + TIME_SLICE;
    }
    owed_elsewhere = proc_is_removed(p) || LOAD_RELAXED(&p->lender);
    if (!owed_elsewhere && !(successor = take_successor(p))) {
        sched_unlock();
        return false;
    }
    proc_detach(p, M_SUSPENDED);
    bool went_idle = false;
    if (successor)
        handoff_give(p, successor);
    else
        went_idle = driver->handoff(p);
    m->sleeps_on = os_thread_cpu();
    if (newcomer)
        m->places_lost = 0;
    (void)take_idle_or_queue(m, &sched.preempted);
    sched_unlock();
    if (went_idle)
        idle_recheck();
    return true;
}

static void sleep_until_given_proc(Machine *m)
{
    world_quiet_begin(m);
    /* Acquire: pairs with the store in proc_attach. */
    while (!LOAD_ACQUIRE(&m->p))
        doorbell_wait(&m->doorbell, NEVER);
    world_quiet_end(m);
}

void machine_await_proc(Machine *m)
{
    sleep_until_given_proc(m);
    ADD_RELAXED(&m->runs, 1);
}

void handoff_regain(Machine *m)
{
    sched_lock();
    if (machine_proc(m)) { /* a loan has come back */
        sched_unlock();
        return;
    }
    bool lent = loan_is_outstanding(m);
    if (lent && sched.idle_procs) {
        loan_forgive(m->last_p);
        lent = false;
    }
    bool waits = lent || !take_idle_or_queue(m, &sched.returning);
    if (waits)
        machine_change(m, M_SUSPENDED);
    sched_unlock();

    if (waits) {
        Goroutine *self = LOAD_RELAXED(&m->current);
        goroutine_change(self, G_RUNNING, G_PREEMPTED);
        sleep_until_given_proc(m);
        goroutine_change(self, G_PREEMPTED, G_RUNNING);
    }
    if (!lent)
        ADD_RELAXED(&m->runs, 1);
}

void handoff_review(Machine *m)
{
    machine_clear_request(m, ATTEND_REVIEW);
    Proc *p = machine_proc(m);
    if (!p)
        return;
    p->until_checkpoint = 0;
    if (proc_is_removed(p) && !LOAD_RELAXED(&m->stops_world))
        handoff_release(m, M_STRAY);
}
