/* When a goroutine that has not run yet may start. It may block or be preempted, and then holds its
 * thread for nobody knows how long. So it waits if threads are scarce, or would only queue up.
 *
 * The reserve. A few spare threads are left for goroutines that are woken. The system's limit is
 * found only by hitting it, so the reserve is made in advance, and grows with the program.
 *
 * The convoy. While many threads are blocked on pthread mutexes, one more would add no throughput,
 * so a goroutine starts only as one of them comes back. But the holder may be waiting for a
 * goroutine that has not started, so a convoy that stands still for a slice is allowed to grow. */
#pragma once

#include "base/compiler.h"
#include "sched/policy/tuning.h"

/* A third of the threads, so that a small limit leaves most of them for work. */
static inline unsigned reserve_size(unsigned threads)
{
    unsigned third = (threads + 1) / 3;
    return third < THREAD_RESERVE ? third : THREAD_RESERVE;
}

/* Zeroed is no convoy. */
typedef struct Convoy {
    unsigned waiters;         /* threads that lost their P while they waited for a mutex */
    unsigned extension;       /* how many are allowed beyond CONVOY_LENGTH */
    int64_t full_for;         /* how long it has been full without a break */
    unsigned halfway_waiters; /* as of the middle of the slice that full_for is counting */
} Convoy;

static inline bool convoy_is_full(const Convoy *convoy)
{
    return convoy->waiters >= CONVOY_LENGTH + convoy->extension;
}

static inline void convoy_join(Convoy *convoy)
{
    convoy->waiters++;
}

void convoy_leave(Convoy *convoy);

/* Called every tick or so, while it is full and new goroutines wait. */
void convoy_review(Convoy *convoy, int64_t elapsed);

typedef enum Starts {
    STARTS_OPEN,
    STARTS_ON_RUNNING_THREADS, /* no spare thread may be woken for one */
    STARTS_CLOSED,
} Starts;

static inline Starts starts_allowed(unsigned threads, unsigned spares, const Convoy *convoy)
{
    unsigned reserve = reserve_size(threads);
    if (spares < reserve || convoy_is_full(convoy))
        return STARTS_CLOSED;
    return spares == reserve ? STARTS_ON_RUNNING_THREADS : STARTS_OPEN;
}
