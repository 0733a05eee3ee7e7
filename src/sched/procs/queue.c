#include "sched/procs/queue.h"
#include "core/observe.h"

/* More than this from one poll or one batch of timers is a queue in its own right. */
enum {
    PROMPT_MAX = 4
};

/* Walking a list misses the cache at every step, unless the walker is told what comes later. */
enum {
    LOOKAHEAD = 8
};

/* Takes out the front half of the ring, but for those that have earned their place: they go round
 * to the back. */
static void spill_half(Proc *p, GoroutineList *spilled)
{
    Goroutine *batch[RUN_QUEUE_SIZE / 2];
    uint32_t count = run_queue_grab(&p->queue, batch);
    for (uint32_t i = 0; i < count; i++) {
        if (UNLIKELY(batch[i]->place == PLACE_EARNED)) {
            REQUIRE(run_queue_push(&p->queue, batch[i]));
            continue;
        }
        batch[i]->ahead = batch[i + LOOKAHEAD < count ? i + LOOKAHEAD : i];
        goroutine_list_push(spilled, batch[i]);
    }
}

void queue_overflow(Proc *p, Goroutine *g)
{
    GoroutineList spilled = {0};
    for (int half = 0; half < 2 && !spilled.head; half++)
        spill_half(p, &spilled);
    if (!run_queue_push(&p->queue, g))
        goroutine_list_push(&spilled, g);
    queue_global_list(&spilled);
}

void queue_front(Proc *p, Goroutine *g)
{
    g->place = PLACE_JUMPED;
    if (!run_queue_push_front(&p->queue, g)) {
        g->place = PLACE_IN_TURN;
        queue_back(p, g);
    }
}

static void queue_shared(GoroutineList *queue, GoroutineList *list)
{
    if (!list->head)
        return;
    sched_lock();
    goroutine_list_append(queue, list);
    sched_unlock();
    idle_offer_work();
}

void queue_global_list(GoroutineList *list)
{
    queue_shared(&sched.global, list);
}

void queue_urgent(GoroutineList *list)
{
    queue_shared(&sched.urgent, list);
}

void queue_global(Goroutine *g)
{
    GoroutineList list = {0};
    goroutine_list_push(&list, g);
    queue_global_list(&list);
}

void queue_prompt(Proc *p, GoroutineList *list)
{
    if (!list->head)
        return;
    if (list->length > PROMPT_MAX || run_queue_is_empty(&p->queue)) {
        for (Goroutine *g; (g = goroutine_list_pop(list));)
            queue_back(p, g);
    } else {
        Goroutine *in_order[PROMPT_MAX + 1];
        size_t count = 0;
        while (list->head)
            in_order[count++] = goroutine_list_pop(list);
        in_order[count] = run_queue_take_next(&p->queue);
        count += in_order[count] != NULL;
        while (count > 0)
            queue_front(p, in_order[--count]);
    }
    /* The caller is about to run one itself. */
    if (run_queue_length(&p->queue) > 1)
        queue_offer(p);
}

static GoroutineList take_share(GoroutineList *queue, size_t most)
{
    GoroutineList taken = {0};
    sched_lock();
    size_t share = queue->length / (size_t)LOAD_RELAXED(&sched.count) + 1;
    while (taken.length < share && taken.length < most && queue->head) {
        goroutine_prefetch(queue->head->ahead);
        goroutine_list_push(&taken, goroutine_list_pop(queue));
    }
    sched_unlock();
    return taken;
}

void queue_take_global(Proc *p, size_t most)
{
    GoroutineList taken = take_share(&sched.global, most);
    bool several = taken.length > 1;
    for (Goroutine *g; (g = goroutine_list_pop(&taken));) {
        g->place = PLACE_EARNED;
        queue_back(p, g);
    }
    /* A P that went idle just now saw them on neither queue. */
    if (several)
        queue_offer(p);
}

void queue_take_urgent(Proc *p)
{
    GoroutineList taken = take_share(&sched.urgent, RUN_QUEUE_SIZE / 2);
    queue_prompt(p, &taken);
}

void queue_move_to_global(Proc *p)
{
    for (Goroutine *g; (g = queue_take(p));)
        goroutine_list_push(&sched.global, g);
}

void queue_rescue(Proc *p)
{
    GoroutineList rescued = {0};
    Goroutine *next = run_queue_steal_next(&p->queue);
    if (next)
        goroutine_list_push(&rescued, next);
    Goroutine *batch[RUN_QUEUE_SIZE / 2];
    uint32_t count = run_queue_grab(&p->queue, batch);
    for (uint32_t i = 0; i < count; i++)
        goroutine_list_push(&rescued, batch[i]);
    queue_global_list(&rescued);
}

static void wake_plain_thread(Goroutine *g0)
{
    Machine *m = g0->m;
    goroutine_change(g0, G_WAITING, G_RUNNING);
    doorbell_ring(&m->doorbell);
}

/* Whoever a timer or the poller wakes has mostly been away for long. */
static void prefetch_stack(const Goroutine *g)
{
    uintptr_t frame = (uintptr_t)LOAD_RELAXED(&g->context.frame);
    for (uintptr_t offset = 0; frame && offset < 6 * (uintptr_t)CACHE_LINE; offset += CACHE_LINE)
        __builtin_prefetch((const char *)(frame + offset));
}

void make_runnable(Proc *p, GoroutineList *list)
{
    GoroutineList runnable = {0};
    for (Goroutine *g; (g = goroutine_list_pop(list));) {
        observe(EVENT_READY, g, 0);
        if (g->flags & G_THREAD) {
            wake_plain_thread(g);
            continue;
        }
        if (goroutine_state(g) == G_IDLE) {
            count_spawned(p, g);
            goroutine_ready(p, g, G_IDLE);
        } else {
            prefetch_stack(g);
            goroutine_ready(p, g, G_WAITING);
        }
        goroutine_list_push(&runnable, g);
    }
    *list = runnable;
}
