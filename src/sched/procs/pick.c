#include "sched/procs/pick.h"

#include "os/thread.h"
#include "sched/procs/queue.h"
#include "sched/procs/watch.h"

/* A ring that is no longer than this can take a share from the global queue, and still not spill
 * any of it when it next overflows. */
#define ROOMY_RING (RUN_QUEUE_SIZE / 4)

static bool runs_are_long(const Proc *p)
{
    return proc_makes_long_runs(p) && !proc_makes_short_runs(p);
}

static bool next_is_of(const Proc *p, WorkClass work_class)
{
    const Goroutine *next = LOAD_RELAXED(&p->queue.next);
    return next && goroutine_class(next) == work_class;
}

/* Goroutines that wake or start each other run ahead of the ring, through `next` or from its front.
 * If the ring has not advanced for CHAIN_SLICE, they go to the back. */
static void limit_chain(Proc *p, WorkClass work_class)
{
    Ring *ring = p->ring;
    uint32_t head = ring_head(ring);
    int32_t out_of_turn = (int32_t)(p->chains[work_class].head - head);
    if (out_of_turn < 0)
        p->chains[work_class].head = head;
    if (ring_is_empty(ring))
        p->chains[work_class].since = NEVER;
    else if (out_of_turn < 0 || p->chains[work_class].since == NEVER)
        p->chains[work_class].since = p->now;
    if (p->now - p->chains[work_class].since < CHAIN_SLICE)
        return;

    p->chains[work_class].since = p->now;
    GoroutineList chain = {0};
    Goroutine *g = next_is_of(p, work_class) ? run_queue_take_next(&p->queue) : NULL;
    if (g)
        goroutine_list_push(&chain, g);
    for (; out_of_turn > 0 && (g = ring_pop(ring)); out_of_turn--)
        goroutine_list_push(&chain, g);
    /* Behind what it has spilled too, or it could add to that faster than it is run. */
    if (LOAD_RELAXED(&sched.goroutines_pending) & WORK_SET(work_class))
        queue_put_global_list(work_class, &chain);
    while ((g = goroutine_list_pop(&chain)))
        queue_put_in(p, work_class, g);
}

/* Between checkpoints `next` goes first, so a chain of another class would take the whole turn. */
static void keep_next_for(Proc *p, WorkClass work_class)
{
    Goroutine *g = next_is_of(p, work_class) ? NULL : run_queue_take_next(&p->queue);
    if (g)
        queue_put_first(p, goroutine_class(g), g);
}

bool pick_class(Proc *p)
{
    WorkSet waiting = work_to_run(proc_local_work(p), sched_starts()) | sched_pending();
    bool on_loan = LOAD_RELAXED(&p->lender) != NULL;
    if (on_loan)
        waiting &= p->shares.light_paused ? 0 : WORK_SET(WORK_LIGHT);
    else if (p->light_ran_dry && waiting != WORK_SET(WORK_LIGHT))
        waiting &= ~WORK_SET(WORK_LIGHT);
    if (!waiting)
        return false;
    WorkClass work_class = on_loan ? WORK_LIGHT : shares_choose(&p->shares, waiting);
    proc_serve(p, work_class);
    if (work_class == WORK_PREEMPTED) {
        proc_force_checkpoint(p);
    } else {
        limit_chain(p, work_class);
        if (work_class != WORK_LIGHT && proc_makes_short_runs(p))
            keep_next_for(p, work_class);
    }
    if (work_class != WORK_LIGHT && runs_are_long(p))
        watch_proc(p);
    return true;
}

bool pick_is_global(const Proc *p)
{
    WorkClass work_class = proc_serving(p);
    WorkSet set = WORK_SET(work_class);
    if (!(sched_pending() & set))
        return false;
    if (!(proc_local_work(p) & set))
        return true;
    /* Even if it is due: other classes' switches can make it so before each turn of this one. */
    if (p->global_went_last & set)
        return false;
    return ((p->global_due | LOAD_RELAXED(&sched.threads_pending)) & set) ||
           (work_class == WORK_LIGHT && ring_length(p->ring) <= ROOMY_RING);
}

Goroutine *pick_local(Proc *p)
{
    WorkClass work_class = proc_serving(p);
    if (work_class == WORK_PREEMPTED)
        return NULL;
    p->global_went_last &= ~WORK_SET(work_class);
    p->light_ran_dry = false;
    /* GLOBAL_PERIOD long runs would be a long time. */
    if (runs_are_long(p))
        p->global_due |= WORK_SET(work_class);
    Goroutine *g = next_is_of(p, work_class) ? run_queue_take_next(&p->queue) : NULL;
    return g ? g : ring_pop(p->ring);
}

Machine *pick_thread_of(WorkClass work_class)
{
    GlobalQueue *queue = &sched.global[work_class];
    return work_class == WORK_PREEMPTED ? global_pop_thread_near(queue, os_thread_cpu())
                                        : global_pop_thread(queue);
}

Machine *pick_thread(Proc *p)
{
    GlobalQueue *queue = &sched.global[proc_serving(p)];
    p->global_due &= ~WORK_SET(proc_serving(p));
    p->global_went_last |= WORK_SET(proc_serving(p));
    p->light_ran_dry = false;
    return global_thread_is_first(queue) ? pick_thread_of(proc_serving(p)) : NULL;
}

/* Long runs are left on the global queue, where every P has the same way to them. */
static size_t room_for_share(const Proc *p, WorkClass work_class)
{
    if (work_class == WORK_PREEMPTED || (work_class != WORK_LIGHT && runs_are_long(p)))
        return 1;
    uint32_t length = ring_length(p->ring);
    return length <= ROOMY_RING ? RUN_QUEUE_SIZE / 2 - length : 1;
}

GoroutineList pick_global_share(Proc *p)
{
    GlobalQueue *queue = &sched.global[proc_serving(p)];
    size_t room = room_for_share(p, proc_serving(p));
    size_t fair = queue->goroutines.length / (size_t)LOAD_RELAXED(&sched.count) + 1;
    GoroutineList share = {0};
    while (share.length < fair && share.length < room && queue->goroutines.head &&
           !global_thread_is_first(queue)) {
        goroutine_prefetch(queue->goroutines.head->ahead);
        goroutine_list_push(&share, global_pop_goroutine(queue));
    }
    return share;
}

Goroutine *pick_from_share(Proc *p, GoroutineList *share)
{
    WorkClass work_class = proc_serving(p);
    Goroutine *first = goroutine_list_pop(share);
    if (!share->head)
        return first;
    for (Goroutine *g; (g = goroutine_list_pop(share));)
        queue_put_in(p, work_class, g);
    /* A P that went idle just now saw them on neither queue. */
    queue_offer(p, WORK_SET(work_class));
    return first;
}

Goroutine *pick_from_other_ring(Proc *p)
{
    for (WorkClass work_class = 0; work_class < (int)RINGS; work_class++) {
        Goroutine *g = ring_pop(&p->queue.rings[work_class]);
        if (!g)
            continue;
        /* The turn is not charged to this ring's class. Were it, the class that was chosen would
         * stay first in line, and this one might never be chosen, nor its global queue served. */
        p->ring = &p->queue.rings[work_class];
        if (proc_serving(p) == WORK_LIGHT && work_class != WORK_LIGHT) {
            proc_serve(p, WORK_OVERRUN);
            p->light_ran_dry = true;
        }
        return g;
    }
    return NULL;
}
