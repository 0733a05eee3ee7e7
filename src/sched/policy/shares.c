#include "sched/policy/shares.h"

#define HEAVY_WORK (ALL_WORK & ~WORK_SET(WORK_LIGHT))

static WorkClass furthest_behind(const Shares *shares, WorkSet waiting)
{
    WorkClass best = (WorkClass)__builtin_ctz(waiting);
    for (WorkClass work_class = best + 1; work_class < WORK_CLASSES; work_class++) {
        if ((waiting & WORK_SET(work_class)) && shares->lead[work_class] < shares->lead[best])
            best = work_class;
    }
    return best;
}

WorkClass shares_choose(Shares *shares, WorkSet waiting)
{
    if (!(waiting & HEAVY_WORK)) {
        *shares = (Shares){0}; /* nobody is kept waiting, so nothing is owed */
        return WORK_LIGHT;
    }
    WorkClass heavy = furthest_behind(shares, waiting & HEAVY_WORK);
    int64_t least = shares->lead[heavy];
    for (WorkClass work_class = WORK_NEW; work_class < WORK_CLASSES; work_class++)
        shares->lead[work_class] = time_max(shares->lead[work_class] - least, 0);
    shares->overrun_lead = time_max(shares->overrun_lead - least, 0);
    if (!(waiting & WORK_SET(WORK_NEW)))
        shares->lead[WORK_NEW] = time_min(shares->lead[WORK_NEW], TIME_SLICE / NEW_WEIGHT);
    return (waiting & WORK_SET(WORK_LIGHT)) && !shares->light_paused ? WORK_LIGHT : heavy;
}

/* `overrun` is the part of `time` that was not light after all. */
static void charge_light(Shares *shares, int64_t time, int64_t overrun)
{
    if (overrun > 0 && shares->overrun_lead + overrun <= 2 * TIME_SLICE) {
        shares->overrun_lead += overrun;
        time -= overrun;
    }
    shares->light_spent = time_min(shares->light_spent + time, LIGHT_BURST + 2 * TIME_SLICE);
    shares->light_paused |= shares->light_spent >= LIGHT_BURST;
}

void shares_charge(Shares *shares, WorkClass work_class, int64_t time)
{
    if (work_class == WORK_LIGHT || work_class == WORK_OVERRUN) {
        charge_light(shares, time, work_class == WORK_LIGHT ? time - HEAVY_RUN : time);
        return;
    }
    /* A run that could not be ended in time must not hold back the rest of its class. Loans
     * split a run into several charges, so the lead is limited too. */
    time = time_min(time, LONGEST_SLICE);
    int64_t weighted = work_class == WORK_NEW ? time / NEW_WEIGHT : time;
    shares->lead[work_class] = time_min(shares->lead[work_class] + weighted, LONGEST_SLICE);
    /* A pause lasts to the end of the slice, which is longer than the bucket holds. Light work gets
     * that time back, or it would have a third of the P and might never catch up. */
    int64_t least_spent = shares->light_paused ? -TIME_SLICE : time_min(shares->light_spent, 0);
    shares->light_spent = time_max(shares->light_spent - time, least_spent);
    shares->light_paused &= shares->light_spent > LIGHT_BURST / 2;
}

void shares_give_way(Shares *shares, WorkClass work_class)
{
    for (WorkClass other = WORK_NEW; other < WORK_CLASSES; other++) {
        if (other != work_class)
            shares->lead[work_class] = time_max(shares->lead[work_class], shares->lead[other] + 1);
    }
}

int64_t shares_credit_for_job(int64_t time, int64_t cpu_time)
{
    if (cpu_time > FINISH_EFFORT)
        time = FINISH_EFFORT * time_max(time / cpu_time, 1);
    /* Refund all but half the cost of starting a job, so that jobs start a little more slowly than
     * they finish. */
    int64_t kept_back = TIME_SLICE / NEW_WEIGHT / 2;
    return time_max(time - kept_back, 0);
}

int64_t shares_hold_starts(Shares *shares, int64_t credit)
{
    int64_t behind = shares->lead[WORK_PREEMPTED] + 1 - shares->lead[WORK_NEW];
    int64_t spent = time_min(time_max(behind, 0), credit);
    shares->lead[WORK_NEW] += spent;
    return credit - spent;
}
