#include "replay/turn.h"

#include "core/observe.h"
#include "core/wait.h"
#include "os/clock.h"
#include "os/private_table.h"
#include "os/process.h"
#include "poll/poller.h"
#include "replay/clock.h"
#include "replay/policy.h"
#include "sched/procs/handoff.h"
#include "sched/procs/queue.h"
#include "sched/procs/spare.h"

enum {
    /* Descriptors are polled once in so many moves, and whenever nobody is ready. */
    POLL_MOVES = 64,
    /* A ticker that nobody reads must not keep sched.lock held. The monitor goes on from here. */
    MOST_JUMPS = 1024,
};

Turn turn;

void turn_warn(const char *reason)
{
    WARN_ONCE("GORO_SEED: this run may not repeat: %s", reason);
}

static void add_woken(GoroutineList *woken)
{
    make_runnable(NULL, woken);
    for (Goroutine *g; (g = goroutine_list_pop(woken));)
        policy_add(g);
}

static void collect_sleepers(void)
{
    for (Machine **link = &turn.sleepers; *link;) {
        Machine *m = *link;
        if (goroutine_state(&m->g0) != G_WAITING) {
            replay_clock_note_progress();
        } else if (m->plain_deadline <= replay_clock_now() && wait_claim(&m->g0)) {
            m->g0.wait_outcome = OUTCOME_DEADLINE;
            goroutine_change(&m->g0, G_WAITING, G_RUNNING);
        } else {
            link = &m->next;
            continue;
        }
        *link = m->next;
        policy_add(&m->g0);
    }
}

void turn_collect(void)
{
    Proc *p = sched_proc(0);
    turn.moves++;
    queue_move_to_global(p);
    for (int work_class = 0; work_class < WORK_CLASSES; work_class++) {
        for (Goroutine *g; (g = global_pop_goroutine(&sched.global[work_class]));) {
            if (g != turn.yielder)
                replay_clock_note_progress();
            policy_add(g);
        }
    }
    turn.yielder = NULL;

    GoroutineList woken = {0};
    while (timer_heap_earliest(&p->timers) <= replay_clock_now()) {
        GoroutineList passed = timer_heap_fire(&p->timers, replay_clock_now(), &woken);
        goroutine_list_append(&woken, &passed);
    }
    if (poller_has_waiters()) {
        turn_warn("it waits for real I/O");
        if (turn.moves % POLL_MOVES == 0)
            poller_poll(0, &woken);
    }
    add_woken(&woken);
    collect_sleepers();
}

int64_t turn_next_deadline(void)
{
    int64_t next = sched_earliest_timer();
    for (const Machine *m = turn.sleepers; m; m = m->next)
        next = time_min(next, m->plain_deadline);
    return next;
}

/* A shortcut for the monitor's survey, which comes to the same. Only threads that certainly exist
 * are counted as known, so that no other can hide behind one. */
static bool nothing_is_outside(void)
{
    if (sched.without_p || turn.arrivals || poller_has_waiters())
        return false;
    unsigned known = turn.threads_inside + sched.threads - sched.threads_starting +
                     (LOAD_RELAXED(&sched.spawner_tid) != 0) +
                     (LOAD_RELAXED(&sched.sysmon_tid) != 0) +
                     (LOAD_RELAXED(&kernel_table.tid) != 0);
    return os_process_thread_count() == (int)known;
}

void turn_skip_ahead(void)
{
    for (int jumps = 0; jumps < MOST_JUMPS && !policy_has_ready() && turn_next_deadline() != NEVER;
         jumps++) {
        replay_clock_jump(turn_next_deadline());
        turn_collect();
    }
}

Goroutine *turn_choose(void)
{
    turn_collect();
    if (!policy_has_ready() && poller_has_waiters()) {
        GoroutineList woken = {0};
        poller_poll(0, &woken);
        add_woken(&woken);
        collect_sleepers();
    }
    if (!policy_has_ready() && turn_next_deadline() != NEVER && nothing_is_outside())
        turn_skip_ahead();
    return policy_take();
}

bool turn_has_own_thread(const Goroutine *g)
{
    /* Relaxed: `pinned` is set under sched.lock. */
    return (g->flags & G_THREAD) || goroutine_state(g) == G_PREEMPTED || LOAD_RELAXED(&g->pinned);
}

void turn_begin(Machine *m)
{
    Proc *p = sched_proc(0);
    p->now = os_now();
    proc_force_checkpoint(p);
    m->random.state = policy_draw();
    m->replay.just_chosen = true;
    /* Release: pairs with the load in await_turn. */
    STORE_RELEASE(&turn.holder, m);
}

/* New threads are all alike, and are used only when no other is free. So even the thread on which a
 * goroutine runs is the same in every run. */
static Machine *take_worker(void)
{
    Machine *m = turn.spares;
    if (!m)
        return spare_take();
    turn.spares = m->next;
    return m;
}

void turn_give(Goroutine *g)
{
    STORE_RELAXED(&turn.holder, NULL);
    turn.unplaced = NULL;
    if (!g) {
        sched_wake_later(&turn.monitor);
        return;
    }
    Machine *m = turn_has_own_thread(g) ? g->m : take_worker();
    if (!m) {
        turn.unplaced = g;
        return;
    }
    if (!turn_has_own_thread(g))
        m->handed = g;
    turn.held -= goroutine_state(g) == G_PREEMPTED;
    bool is_plain = g->flags & G_THREAD;
    turn_begin(m);
    if (is_plain)
        sched_wake_later(&m->note);
    else
        handoff_give(sched_proc(0), m);
}

void turn_admit(void)
{
    for (Machine *m; (m = turn.arrivals);) {
        turn.arrivals = m->next;
        Goroutine *g = LOAD_RELAXED(&m->current);
        if ((g->flags & G_THREAD) && m->replay.number == 0)
            m->replay.number = ++turn.threads_named;
        policy_add(g);
    }
    if (turn_is_free())
        turn_pass();
}

void turn_revoke(Machine *m)
{
    Proc *p = machine_proc(m);
    if (p) {
        sched.handoffs++;
        observe(EVENT_HANDOFF, LOAD_RELAXED(&m->current), p->id);
        proc_detach(p, M_WITHOUT_P);
    } else {
        STORE_RELAXED(&m->replay.inside, false);
        turn.threads_inside--;
    }
    turn_pass();
}
