#include "sched/state/sched.h"

#include "core/observe.h"
#include "poll/poller.h"
#include "sched/state/driver.h"
#include "sched/state/mailbox.h"

#include <string.h>

const Driver *driver;
Sched sched = {.watched_until = NEVER};

NOINLINE void sched_lock(void)
{
    lock_acquire(&sched.lock, RANK_SCHED);
}

unsigned sched_pending_now(void)
{
    return (sched.global.head ? PENDING_GLOBAL : 0U) | (sched.urgent.head ? PENDING_URGENT : 0U) |
           (sched.returning.head ? PENDING_RETURNING : 0U) |
           (sched.preempted.head ? PENDING_PREEMPTED : 0U);
}

void sched_unlock(void)
{
    unsigned pending = sched_pending_now();
    if (pending != sched_pending())
        STORE_RELAXED(&sched.pending, pending);
    Doorbell *rings[COUNT_OF(sched.rings)];
    memcpy(rings, sched.rings, sizeof rings);
    unsigned ring_count = sched.ring_count;
    bool interrupt_poller = sched.interrupt_poller;
    sched.ring_count = 0;
    sched.interrupt_poller = false;
    lock_release(&sched.lock, RANK_SCHED);

    for (unsigned i = 0; i < ring_count; i++)
        doorbell_ring(rings[i]);
    if (interrupt_poller)
        poller_interrupt();
}

void sched_ring_later(Doorbell *bell)
{
    if (sched.ring_count < COUNT_OF(sched.rings))
        sched.rings[sched.ring_count++] = bell;
    else
        doorbell_ring(bell);
}

int64_t sched_earliest_timer(void)
{
    int64_t earliest = NEVER;
    for (int id = sched_limit() - 1; id >= 0; id--)
        earliest = time_min(earliest, timer_heap_earliest(&sched_proc(id)->timers));
    return earliest;
}

void proc_change(Proc *p, ProcState from, ProcState to)
{
    if (proc_state(p) != from)
        fatal("internal error: P %d should go from state %d to %d, but is in %d", p->id, from, to,
              proc_state(p));
    STORE_RELAXED(&p->state, (uint8_t)to);
}

void proc_attach(Proc *p, Machine *m)
{
    REQUIRE(proc_state(p) == P_RUNNING && !LOAD_RELAXED(&p->m) && !machine_proc(m));
    STORE_RELAXED(&p->m, m);
    p->until_checkpoint = 0;
    m->last_p = p;
    machine_change(m, M_ACTIVE);
    observe(EVENT_PROC_ATTACH, LOAD_RELAXED(&m->current), p->id);
    /* Release: pairs with the load in machine_await_proc. */
    STORE_RELEASE(&m->p, p);
    if (LOAD_RELAXED(&m->attention) & ATTEND_LOST)
        machine_clear_request(m, ATTEND_LOST);
}

void proc_detach(Proc *p, MachineState to)
{
    Machine *m = LOAD_RELAXED(&p->m);
    REQUIRE(m && machine_proc(m) == p);
    observe(EVENT_PROC_DETACH, LOAD_RELAXED(&m->current), p->id);
    STORE_RELAXED(&p->m, NULL);
    STORE_RELAXED(&m->p, NULL);
    machine_change(m, to);
    if (to == M_STRAY)
        machine_request(m, ATTEND_LOST);
}

void idle_proc_put(Proc *p)
{
    REQUIRE(run_queue_is_empty(&p->queue) && !LOAD_RELAXED(&p->lender));
    proc_change(p, P_RUNNING, P_IDLE);
    STORE_RELAXED(&p->brisk, false);
    p->next_idle = sched.idle_procs;
    sched.idle_procs = p;
    ADD_RELAXED(&sched.idle_count, 1);
}

Proc *idle_proc_take(const Machine *m)
{
    Proc **link = &sched.idle_procs;
    if (m && m->last_p && proc_state(m->last_p) == P_IDLE) {
        while (*link != m->last_p)
            link = &(*link)->next_idle;
    }
    Proc *p = *link;
    if (!p)
        return NULL;
    *link = p->next_idle;
    ADD_RELAXED(&sched.idle_count, -1);
    proc_change(p, P_IDLE, P_RUNNING);
    sysmon_note_activity();
    return p;
}

void machine_list_push(MachineList *list, Machine *m)
{
    m->next = NULL;
    if (list->head)
        list->tail->next = m;
    else
        list->head = m;
    list->tail = m;
    list->length++;
}

Machine *machine_list_pop(MachineList *list)
{
    Machine *m = list->head;
    if (m) {
        list->head = m->next;
        list->length--;
    }
    return m;
}

Machine *machine_list_take_after(MachineList *list, Machine *before)
{
    Machine *m = before->next;
    before->next = m->next;
    if (list->tail == m)
        list->tail = before;
    list->length--;
    return m;
}
