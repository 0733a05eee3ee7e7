#include "sched/state/delay.h"

#include "os/clock.h"

/* One in so many is timed. Primes, so that a cycle of goroutines is not always sampled at one. */
enum {
    SAMPLE_PERIOD = 7,
    SHORT_RUN_SAMPLE_PERIOD = 251
};

void delay_begin(Proc *p, Goroutine *g)
{
    int period = !p ? 1 : proc_makes_short_runs(p) ? SHORT_RUN_SAMPLE_PERIOD : SAMPLE_PERIOD;
    if (p)
        p->until_sample = period - 1;
    g->ready_weight = (unsigned)period;
    g->ready_at = os_now();
    STORE_RELEASE(&g->state, G_RUNNABLE | G_TIMED); /* as in goroutine_change */
}

void delay_end(Proc *p, Goroutine *g)
{
    if (LOAD_RELAXED(&g->state) != (G_RUNNABLE | G_TIMED))
        goroutine_bad_change(g, G_RUNNABLE, G_RUNNING);
    delay_histogram_add(&p->delays, os_now() - g->ready_at, g->ready_weight);
}
