#include "sched/procs/idle.h"

#include "core/clock.h"
#include "os/thread.h"
#include "poll/poller.h"
#include "sched/procs/handoff.h"
#include "sched/procs/queue.h"
#include "sched/state/mailbox.h"
#include "sched/state/quiet.h"

static void uncache(Machine *m)
{
    Machine **link = &sched.cached;
    while (*link != m)
        link = &(*link)->next;
    *link = m->next;
    sched.cached_count--;
    if (sched.timer_watcher == m) {
        sched.timer_watcher = NULL;
        STORE_RELAXED(&sched.watched_until, NEVER);
    }
}

static Machine *take_cached(Machine *m)
{
    uncache(m);
    if (!sched.cached)
        spawner_request_thread();
    return m;
}

Machine *idle_take_spare(void)
{
    Machine *m = sched.cached;
    if (m)
        return take_cached(m == sched.timer_watcher && m->next ? m->next : m);
    spawner_request_thread();
    /* It stays the poll watcher until it is out of the poller. */
    m = LOAD_RELAXED(&sched.poll_watcher);
    return m && machine_state(m) == M_WATCHING ? m : NULL;
}

Machine *idle_take_spare_on(int cpu)
{
    int left = 2 * LOAD_RELAXED(&sched.count);
    for (Machine *m = sched.cached; m && left > 0; m = m->next, left--) {
        if (m->sleeps_on == cpu && m != sched.timer_watcher)
            return take_cached(m);
    }
    return idle_take_spare();
}

static void count_spinner(int change)
{
    atomic_fetch_add_explicit(&sched.spinning, change, memory_order_seq_cst);
}

void idle_leave_timers(void)
{
    /* Partner: the fences in idle_offer_timer and begin_round, and this one in a woken watcher. */
    atomic_thread_fence(memory_order_seq_cst);
    int64_t earliest = sched_earliest_timer();
    /* A tick from now will do for one that is overdue, or a backlog would wake sysmon each time. */
    if (earliest < LOAD_RELAXED(&sched.watched_until))
        sysmon_expect(time_max(earliest, clock_now()));
}

void idle_wake_proc(void)
{
    int none = 0;
    if (LOAD_RELAXED(&sched.spinning) ||
        !atomic_compare_exchange_strong_explicit(&sched.spinning, &none, 1, memory_order_seq_cst,
                                                 memory_order_relaxed))
        return;
    sched_lock();
    Machine *m = sched.idle_procs ? idle_take_spare() : NULL;
    bool has_spinner = m != NULL;
    if (has_spinner) {
        m->spinning = true;
    } else {
        /* Whoever next makes a P idle, or is a new thread, looks for the work. */
        count_spinner(-1);
        if (sched.idle_procs)
            m = handoff_take_any_owner();
    }
    if (m)
        handoff_give(idle_proc_take(m), m);
    sched_unlock();
    if (!has_spinner)
        idle_leave_timers();
}

bool idle_sees_local_work(void)
{
    for (int id = sched_limit() - 1; id >= 0; id--) {
        Proc *p = sched_proc(id);
        if (proc_is_brisk(p) ? run_queue_length(&p->queue) >= SHORT_QUEUE
                             : !run_queue_is_empty(&p->queue))
            return true;
    }
    return false;
}

static void wake_if_work_remains(void)
{
    /* Partner: the fence in idle_offer_work. */
    atomic_thread_fence(memory_order_seq_cst);
    if (LOAD_RELAXED(&sched.idle_count) && !LOAD_RELAXED(&sched.spinning) &&
        (sched_pending() || idle_sees_local_work()))
        idle_wake_proc();
}

bool idle_start_spinning(Machine *m)
{
    int busy = LOAD_RELAXED(&sched.count) - LOAD_RELAXED(&sched.idle_count);
    if (!m->spinning && 2 * LOAD_RELAXED(&sched.spinning) < busy) {
        m->spinning = true;
        count_spinner(1);
    }
    return m->spinning;
}

void idle_stop_spinning(Machine *m)
{
    m->spinning = false;
    count_spinner(-1);
    wake_if_work_remains();
    idle_leave_timers();
}

void idle_offer_timer(int64_t deadline)
{
    /* Partner: the fences in idle_leave_timers, idle_once and begin_round. */
    atomic_thread_fence(memory_order_seq_cst);
    if (!LOAD_RELAXED(&sched.spinning))
        sysmon_expect(deadline);
}

bool idle_release(Machine *m)
{
    Proc *p = machine_proc(m);
    sched_lock();
    bool release = !sched_pending_now() && !proc_is_removed(p);
    if (release) {
        proc_detach(p, M_IDLE);
        idle_proc_put(p);
        if (m->spinning)
            count_spinner(-1);
        m->spinning = false;
    }
    sched_unlock();
    return release;
}

/* Under sched.lock: when a sleeping thread will next look at the timers. */
static int64_t timers_watched_until(void)
{
    int64_t until = LOAD_RELAXED(&sched.watched_until);
    return LOAD_RELAXED(&sched.poll_watcher) ? time_min(until, sched.poll_until) : until;
}

static bool poller_needs_watcher(void)
{
    return poller_has_waiters() && !LOAD_RELAXED(&sched.poll_watcher);
}

void idle_recheck(void)
{
    wake_if_work_remains();
    sched_lock();
    if (sched.idle_procs &&
        (poller_needs_watcher() || sched_earliest_timer() < timers_watched_until())) {
        if (sched.cached) {
            sched_ring_later(&sched.cached->doorbell);
        } else if (LOAD_RELAXED(&sched.poll_watcher)) {
            sched.interrupt_poller = true;
        } else {
            spawner_request_thread();
            sysmon_note_activity(); /* it watches until there is a thread */
        }
    }
    sched_unlock();
}

/* Called with sched.lock, which it releases. Returns true if m now has a P. */
static bool watch_poller(Machine *m, int64_t until)
{
    machine_change(m, M_WATCHING);
    STORE_RELAXED(&sched.poll_watcher, m);
    sched.poll_until = until;
    sched_unlock();

    GoroutineList woken = {0};
    world_quiet_begin(m);
    poller_poll(until == NEVER ? NEVER : time_max(until - clock_now(), 1), &woken);
    world_quiet_end(m);
    STORE_RELAXED(&sched.polled_at, os_now());
    make_runnable(NULL, &woken);

    sched_lock();
    STORE_RELAXED(&sched.poll_watcher, NULL);
    if (!machine_proc(m)) {
        machine_change(m, M_IDLE);
        if (woken.head && sched.idle_procs)
            proc_attach(idle_proc_take(m), m);
    }
    Proc *p = machine_proc(m);
    sched_unlock();
    if (p) {
        queue_prompt(p, &woken);
    } else if (woken.head) {
        queue_urgent(&woken);
        sysmon_hurry();
    }
    return p != NULL;
}

typedef enum Rest {
    REST_GOT_PROC,
    REST_LOOK_AGAIN,
    REST_RETIRE
} Rest;

/* Called with sched.lock, which it releases. */
static Rest rest_in_cache(Machine *m, int64_t watch_until)
{
    /* The first few stay for good, so that an idle runtime has no deadline to wake for. */
    bool surplus = sched.cached_count > (unsigned)LOAD_RELAXED(&sched.count);
    int64_t deadline = surplus ? os_now() + THREAD_RETIREMENT : NEVER;
    if (watch_until != NEVER) {
        sched.timer_watcher = m;
        STORE_RELAXED(&sched.watched_until, watch_until);
        deadline = watch_until;
    }
    machine_change(m, M_CACHED);
    m->sleeps_on = os_thread_cpu();
    m->next = sched.cached;
    sched.cached = m;
    sched.cached_count++;
    bool all_busy = !sched.idle_procs;
    sched_unlock();
    if (all_busy)
        idle_leave_timers();

    world_quiet_begin(m);
    doorbell_wait(&m->doorbell, deadline);
    world_quiet_end(m);
    /* Acquire: pairs with the store in proc_attach. */
    if (LOAD_ACQUIRE(&m->p))
        return REST_GOT_PROC;

    Rest rest = REST_GOT_PROC;
    sched_lock();
    if (!machine_proc(m)) {
        uncache(m);
        machine_change(m, M_IDLE);
        bool expired = watch_until == NEVER && deadline != NEVER && os_now() >= deadline;
        rest = expired && sched.cached ? REST_RETIRE : REST_LOOK_AGAIN;
    }
    sched_unlock();
    return rest;
}

static Rest idle_once(Machine *m, bool may_retire)
{
    sched_lock();
    int64_t watch_until = NEVER;
    if (sched.idle_procs) {
        /* Partner: the fence in idle_offer_work. While another thread spins, looking is up to it.
         * Under the lock, since a waker that finds no thread in the cache leaves its work to us. */
        atomic_thread_fence(memory_order_seq_cst);
        bool local_work = !LOAD_RELAXED(&sched.spinning) && idle_sees_local_work();
        int64_t earliest = sched_earliest_timer();
        if (local_work || sched_pending_now() || (earliest != NEVER && earliest <= clock_now())) {
            proc_attach(idle_proc_take(m), m);
            m->spinning = true;
            count_spinner(1);
            if (!sched.cached)
                spawner_request_thread();
            sched_unlock();
            return REST_GOT_PROC;
        }
        if (earliest < timers_watched_until())
            watch_until = earliest;
        if (poller_needs_watcher())
            return watch_poller(m, watch_until) ? REST_GOT_PROC : REST_LOOK_AGAIN;
    }
    if (may_retire && watch_until == NEVER) {
        machine_change(m, M_PLAIN);
        sched_unlock();
        return REST_RETIRE;
    }
    return rest_in_cache(m, watch_until);
}

bool idle_until_work(Machine *m)
{
    /* One that is due to retire looks once more, as it may have been rung just then. */
    Rest rest = REST_LOOK_AGAIN;
    while (rest != REST_GOT_PROC && machine_state(m) != M_PLAIN)
        rest = idle_once(m, rest == REST_RETIRE);
    return rest == REST_GOT_PROC;
}

void flush_idle_caches(void)
{
    sched_lock();
    for (Proc *p = sched.idle_procs; p; p = p->next_idle) {
        stack_cache_flush(&p->stacks);
        goroutine_cache_flush(&p->records);
    }
    sched_unlock();
}

bool all_procs_idle(void)
{
    return LOAD_RELAXED(&sched.idle_count) == sched_limit() && !sched_pending_now();
}
