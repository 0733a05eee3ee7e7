#include "sched/procs/loan.h"

#include "os/clock.h"
#include "os/cpu_alarm.h"
#include "sched/procs/handoff.h"
#include "sched/procs/idle.h"
#include "sched/procs/queue.h"
#include "sched/procs/retake.h"

bool loan_start(Machine *m, Proc *p, int64_t now)
{
    if (now < LOAD_RELAXED(&p->next_loan_at) || LOAD_RELAXED(&p->lender) ||
        LOAD_RELAXED(&m->preempt_off) || !retake_begin(m, p))
        return false;
    Machine *borrower = NULL;
    if (sched.urgent.head && !LOAD_RELAXED(&p->lender) && !LOAD_RELAXED(&m->preempt_off))
        borrower = idle_take_spare();
    if (!borrower) {
        retake_end(m);
        return false;
    }
    proc_detach(p, M_STRAY);
    STORE_RELAXED(&p->lender, m);
    STORE_RELAXED(&p->brisk, false);
    p->loan_start = now;
    p->loan_takes_ring = run_queue_length(&p->queue) == 0;
    handoff_give(p, borrower);
    int timer = LOAD_RELAXED(&m->cpu_timer);
    retake_end(m);
    /* No perf alarm: most loans are over before it would be worth stopping the hog. */
    if (timer >= 0)
        (void)cpu_timer_arm(timer);
    return true;
}

Goroutine *loan_next(Proc *p)
{
    if (p->now - p->loan_start > LOAN_LENGTH)
        return NULL;
    Goroutine *g = NULL;
    if (sched_pending() & PENDING_URGENT) {
        sched_lock();
        g = goroutine_list_pop(&sched.urgent);
        sched_unlock();
    }
    if (!g)
        g = run_queue_take_next(&p->queue);
    if (!g && p->loan_takes_ring)
        g = run_queue_pop(&p->queue);
    return g;
}

bool loan_is_outstanding(const Machine *lender)
{
    return lender->last_p && LOAD_RELAXED(&lender->last_p->lender) == lender;
}

void loan_repay(Proc *p)
{
    int64_t now = os_now();
    /* Each loan is paid for with as much time again, out of a small allowance. */
    int64_t paid_until = time_max(LOAD_RELAXED(&p->next_loan_at), p->loan_start - TIME_SLICE / 2);
    STORE_RELAXED(&p->next_loan_at, paid_until + 2 * (now - p->loan_start));
    Machine *lender = LOAD_RELAXED(&p->lender);
    STORE_RELAXED(&p->lender, NULL);
    handoff_give(p, lender);
}

void loan_forgive(Proc *p)
{
    Machine *lender = LOAD_RELAXED(&p->lender);
    STORE_RELAXED(&p->lender, NULL);
    if (machine_state(lender) != M_SUSPENDED)
        return;
    if (sched.idle_procs)
        handoff_give(idle_proc_take(lender), lender);
    else
        machine_list_push(&sched.returning, lender);
}

void loan_review(Proc *p)
{
    if (!LOAD_RELAXED(&p->lender) || !LOAD_RELAXED(&sched.idle_count))
        return;
    sched_lock();
    if (LOAD_RELAXED(&p->lender) && sched.idle_procs)
        loan_forgive(p);
    sched_unlock();
}
