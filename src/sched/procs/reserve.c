#include "sched/procs/reserve.h"

#include "sched/procs/idle.h"

static ReserveHolder *find_holder(const Machine *m)
{
    for (size_t i = 0; i < COUNT_OF(sched.reserve_holders); i++) {
        if (sched.reserve_holders[i].m == m)
            return &sched.reserve_holders[i];
    }
    return NULL;
}

static bool function_holds_reserve(GoroutineEntry entry)
{
    for (size_t i = 0; i < COUNT_OF(sched.reserve_holders); i++) {
        const ReserveHolder *holder = &sched.reserve_holders[i];
        if (holder->m && holder->entry.plain == entry.plain)
            return true;
    }
    return false;
}

bool reserve_admit(Machine *m, Goroutine *g)
{
    /* With a stack but no frame, it is on a thread of its own. Acquire: as in can_switch_to. */
    if (!LOAD_ACQUIRE(&g->context.frame) && g->stack)
        return true;
    sched_lock();
    m->on_reserve = 2 * LOAD_RELAXED(&sched.spare_count) >= sched_reserve() ||
                    !function_holds_reserve(g->entry);
    if (!m->on_reserve)
        goroutine_list_push(&sched.deferred, g);
    sched_unlock();
    return m->on_reserve;
}

void reserve_note_thread_kept(const Machine *m)
{
    if (!m->on_reserve || find_holder(m))
        return;
    ReserveHolder *entry = find_holder(NULL);
    if (entry)
        *entry = (ReserveHolder){.m = m, .entry = LOAD_RELAXED(&m->current)->entry};
}

void reserve_leave(Machine *m)
{
    m->on_reserve = false;
    sched_lock();
    ReserveHolder *holder = find_holder(m);
    bool requeued = holder && sched.deferred.head;
    if (holder) {
        holder->m = NULL;
        goroutine_list_append(&sched.global[WORK_BUSY].goroutines, &sched.deferred);
    }
    sched_unlock();
    if (requeued)
        idle_offer_work(WORK_SET(WORK_BUSY));
}

void reserve_readmit(size_t most)
{
    if (!sched_has_trouble(TROUBLE_DEFERRED) || sched_has_trouble(TROUBLE_RESERVE_IN_USE))
        return;
    WorkSet queued = 0;
    sched_lock();
    if (LOAD_RELAXED(&sched.spare_count) > sched_reserve()) {
        /* Threads can be had, so whoever has kept one no longer has it from the reserve. */
        for (size_t i = 0; i < COUNT_OF(sched.reserve_holders); i++)
            sched.reserve_holders[i].m = NULL;
        for (Goroutine *g; most > 0 && (g = goroutine_list_pop(&sched.deferred)); most--) {
            goroutine_list_push(&sched.global[goroutine_class(g)].goroutines, g);
            queued |= WORK_SET(goroutine_class(g));
        }
    }
    sched_unlock();
    if (queued)
        idle_offer_work(queued);
}
