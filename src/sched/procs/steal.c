#include "sched/procs/steal.h"

#include "core/clock.h"
#include "core/observe.h"
#include "sched/procs/queue.h"

enum {
    STEAL_PASSES = 4
};

bool run_timers(Proc *p, Proc *owner, int64_t now)
{
    if (timer_heap_earliest(&owner->timers) > now)
        return false;
    GoroutineList woken = {0};
    timer_heap_fire(&owner->timers, now, &woken);
    timer_heap_pace(&owner->timers, now);
    make_runnable(p, &woken);
    bool any = woken.head != NULL;
    queue_prompt(p, &woken);
    return any;
}

static void spin_until(int64_t deadline)
{
    while (os_now() < deadline) {
        for (int i = 0; i < 4; i++)
            cpu_relax();
    }
}

static bool steal_half(Proc *p, Proc *victim)
{
    Goroutine *batch[RUN_QUEUE_SIZE / 2];
    uint32_t count = run_queue_grab(&victim->queue, batch);
    for (uint32_t i = 0; i < count; i++) {
        goroutine_prefetch(batch[i]);
        queue_back(p, batch[i]);
    }
    if (count > 0)
        observe(EVENT_STEAL, NULL, victim->id);
    return count > 0;
}

static uint32_t runs_of(const Proc *p)
{
    const Machine *m = LOAD_RELAXED(&p->m);
    return m ? LOAD_RELAXED(&m->runs) : 0;
}

/* `next`, and a brisk P's short ring, are taken only if their P is not getting to them. */
static bool steal_neglected(Proc *p, Proc *victim)
{
    uint64_t head = LOAD_RELAXED(&victim->queue.head);
    uint32_t runs = runs_of(victim);
    spin_until(os_now() + STEAL_PATIENCE);
    bool stalled = runs == runs_of(victim);
    if (run_queue_length(&victim->queue) > 0) {
        /* A thief that is back so soon gained nothing last time; see OFFER_PERIOD. */
        bool worthwhile = stalled || os_now() - p->last_steal >= OFFER_PERIOD / 2;
        return worthwhile && head == LOAD_RELAXED(&victim->queue.head) && steal_half(p, victim);
    }
    Goroutine *g = stalled ? run_queue_steal_next(&victim->queue) : NULL;
    if (!g)
        return false;
    queue_back(p, g);
    observe(EVENT_STEAL, NULL, victim->id);
    return true;
}

static uint32_t common_divisor(uint32_t a, uint32_t b)
{
    while (b) {
        uint32_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Visits every other P once, from a random start by a random coprime stride. */
static bool steal_pass(Machine *m, Proc *p)
{
    uint32_t limit = (uint32_t)sched_limit();
    uint32_t id = random_below(&m->random, limit);
    uint32_t stride = 1 + random_below(&m->random, limit);
    while (common_divisor(limit, stride) != 1)
        stride++;

    Proc *doubtful = NULL;
    for (uint32_t visited = 0; visited < limit; visited++, id = (id + stride) % limit) {
        Proc *victim = sched_proc((int)id);
        if (victim == p || run_queue_is_empty(&victim->queue))
            continue;
        uint32_t length = run_queue_length(&victim->queue);
        if (length >= (proc_is_brisk(victim) ? SHORT_QUEUE : 1) && steal_half(p, victim))
            return true;
        doubtful = victim;
    }
    if (doubtful)
        return steal_neglected(p, doubtful);
    spin_until(os_now() + STEAL_PATIENCE);
    return false;
}

static bool steal_timers(Proc *p)
{
    int64_t now = clock_now();
    for (int id = sched_limit() - 1; id >= 0; id--) {
        if (run_timers(p, sched_proc(id), now))
            return true;
    }
    return false;
}

/* Whether any other P is running goroutines, and so could make work. */
static bool others_are_busy(void)
{
    return sched_limit() - LOAD_RELAXED(&sched.idle_count) > LOAD_RELAXED(&sched.spinning);
}

bool steal_work(Machine *m)
{
    Proc *p = machine_proc(m);
    /* A thief that comes back at once takes a few at a time, and slows its victim with each. */
    spin_until(p->last_steal + 2 * STEAL_PATIENCE);
    for (int pass = 0; pass < STEAL_PASSES && (others_are_busy() || idle_sees_local_work());
         pass++) {
        if (steal_pass(m, p)) {
            ADD_RELAXED(&p->counters.steals, 1);
            p->last_steal = os_now();
            return true;
        }
        if (sched_pending())
            return true;
    }
    return steal_timers(p);
}
