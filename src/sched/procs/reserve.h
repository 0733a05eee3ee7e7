/* Keeping the reserve of threads (sched/policy/threads.h) for goroutines that give a thread back.
 *
 * A woken goroutine may block for good as well, and thousands like it would use the reserve up at
 * once. So the second half of the reserve is closed to a function while one of its goroutines has
 * kept a thread of the reserve. Its others are deferred until that lets go, or threads are back. */
#pragma once

#include "sched/state/sched.h"

COLD bool reserve_admit(Machine *m, Goroutine *g);
COLD void reserve_leave(Machine *m);

/* Whether the calling thread may run g, which it has taken off a queue. If not, g is deferred. */
static inline bool reserve_lets_run(Machine *m, Goroutine *g)
{
    return !sched_has_trouble(TROUBLE_RESERVE_IN_USE) || reserve_admit(m, g);
}

/* On g0: the goroutine that the calling thread ran has left it. */
static inline void reserve_note_thread_free(Machine *m)
{
    if (UNLIKELY(m->on_reserve))
        reserve_leave(m);
}

/* Under sched.lock: m is losing its P, but its goroutine keeps it. */
void reserve_note_thread_kept(const Machine *m);

/* Queues up to `most` deferred goroutines again, if there are threads beyond the reserve. */
void reserve_readmit(size_t most);
