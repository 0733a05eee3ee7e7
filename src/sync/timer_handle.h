/* What a timer with a channel and a delayed call share; each begins with this. */
#pragma once

#include "sched/api/park.h"

#include <goro/time.h>

struct goro_timer {
    Timer timer;
    atomic_flag busy; /* held to take `timer` off or put it on; not a Lock: it spans timer_start */
    bool repeats;     /* fixed, as is `chan` */
    goro_chan *chan;  /* NULL for a delayed call */
};

/* Both are called inside the runtime. */

/* Takes the timer off its heap, after which it is not firing. */
static inline void timer_begin_change(goro_timer *handle)
{
    /* Acquire: pairs with the clear in timer_end_change. */
    for (unsigned round = 0;
         atomic_flag_test_and_set_explicit(&handle->busy, memory_order_acquire);)
        back_off(&round);
    (void)timer_remove(&handle->timer);
}

/* A deadline of NEVER leaves it off the heaps, where it would hide a deadlock. */
static inline void timer_end_change(Goroutine *self, goro_timer *handle, int64_t deadline)
{
    handle->timer.deadline = deadline;
    if (deadline != NEVER)
        timer_start(self, &handle->timer);
    /* Release: pairs with timer_begin_change. */
    atomic_flag_clear_explicit(&handle->busy, memory_order_release);
}
