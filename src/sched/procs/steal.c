#include "sched/procs/steal.h"

#include "core/clock.h"
#include "core/observe.h"
#include "sched/procs/queue.h"

static void spin_until(int64_t deadline)
{
    while (os_now() < deadline) {
        for (int i = 0; i < 4; i++)
            cpu_relax();
    }
}

static bool steal_ring(Proc *p, Proc *victim, WorkClass work_class)
{
    Goroutine *batch[RUN_QUEUE_SIZE / 2];
    uint32_t count = ring_grab(&victim->queue.rings[work_class], batch);
    for (uint32_t i = 0; i < count; i++) {
        goroutine_prefetch(batch[i]);
        queue_put_in(p, work_class, batch[i]);
    }
    if (count > 0)
        observe(EVENT_STEAL, NULL, steal_value(victim->id, count));
    return count > 0;
}

/* Half of the first of the victim's rings that holds any of that work. */
static bool steal_half(Proc *p, Proc *victim, WorkSet work)
{
    for (WorkClass work_class = 0; work_class < (int)RINGS; work_class++) {
        if ((work & WORK_SET(work_class)) && steal_ring(p, victim, work_class))
            return true;
    }
    return false;
}

static uint32_t runs_of(const Proc *p)
{
    const Machine *m = LOAD_RELAXED(&p->m);
    return m ? LOAD_RELAXED(&m->runs) : 0;
}

/* `next`, and the short queue of a P that makes short runs, are taken only if their P is not
 * getting to them. */
static bool steal_neglected(Proc *p, Proc *victim, WorkSet work)
{
    uint32_t progress = run_queue_progress(&victim->queue);
    uint32_t runs = runs_of(victim);
    spin_until(os_now() + STEAL_PATIENCE);
    bool stalled = runs == runs_of(victim);
    /* Leave a P that is still switching alone if our last steal was only just now. */
    bool worthwhile = stalled || os_now() - p->last_steal >= OFFER_PERIOD / 2;
    if (worthwhile && progress == run_queue_progress(&victim->queue) && steal_half(p, victim, work))
        return true;
    Goroutine *g = stalled ? run_queue_steal_next(&victim->queue) : NULL;
    if (!g)
        return false;
    queue_put(p, g);
    observe(EVENT_STEAL, NULL, steal_value(victim->id, 1));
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

    WorkSet work = work_to_run(ALL_WORK, sched_starts());
    Proc *doubtful = NULL;
    for (uint32_t visited = 0; visited < limit; visited++, id = (id + stride) % limit) {
        Proc *victim = sched_proc((int)id);
        if (victim == p || !(proc_local_work(victim) & work))
            continue;
        uint32_t length = run_queue_length(&victim->queue);
        if (length >= (proc_makes_short_runs(victim) ? SHORT_QUEUE : 1) &&
            steal_half(p, victim, work))
            return true;
        doubtful = victim;
    }
    if (doubtful)
        return steal_neglected(p, doubtful, work);
    spin_until(os_now() + STEAL_PATIENCE);
    return false;
}

static bool steal_timers(Proc *p)
{
    int64_t now = clock_now();
    GoroutineList runnable = {0};
    for (int id = sched_limit() - 1; id >= 0 && !runnable.head; id--)
        fire_timers(p, sched_proc(id), now, &runnable);
    bool any = runnable.head != NULL;
    queue_put_all(p, &runnable);
    return any;
}

/* Whether any other P is running goroutines, and so could make work. */
static bool others_are_busy(void)
{
    return sched_limit() - LOAD_RELAXED(&sched.idle_count) > LOAD_RELAXED(&sched.spinning);
}

bool steal_work(Machine *m)
{
    Proc *p = machine_proc(m);
    /* Let the victims' queues fill: many small steals would slow them down for little gain. */
    spin_until(p->last_steal + 2 * STEAL_PATIENCE);
    for (int pass = 0; pass < STEAL_PASSES && (others_are_busy() || idle_stealable_work());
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

void steal_for_balance(Machine *m)
{
    Proc *p = machine_proc(m);
    uint32_t others = (uint32_t)sched_limit() - 1;
    if (others == 0 || LOAD_RELAXED(&p->lender) || proc_is_removed(p))
        return;
    int id = (int)random_below(&m->random, others);
    Proc *victim = sched_proc(id + (id >= p->id));
    WorkSet lacking = work_to_run(~(proc_local_work(p) | sched_pending()), sched_starts());
    for (WorkClass work_class = WORK_NEW; work_class <= WORK_BUSY; work_class++) {
        if ((lacking & WORK_SET(work_class)) && ring_length(&victim->queue.rings[work_class]) > 1 &&
            steal_ring(p, victim, work_class)) {
            ADD_RELAXED(&p->counters.steals, 1);
            idle_offer_work(WORK_SET(work_class));
        }
    }
}
