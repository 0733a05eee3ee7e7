#include "sched/policy/threads.h"

void convoy_leave(Convoy *convoy)
{
    convoy->waiters--;
    if (!convoy_is_full(convoy))
        convoy->full_for = 0;
    if (convoy->waiters + CONVOY_GROWTH < CONVOY_LENGTH + convoy->extension && convoy->extension)
        convoy->extension--;
}

void convoy_review(Convoy *convoy, int64_t elapsed)
{
    /* A convoy that moves shrinks again, by one a tick. */
    if (convoy->full_for == 0 && convoy->extension)
        convoy->extension--;
    if (convoy->full_for < TIME_SLICE / 2)
        convoy->halfway_waiters = convoy->waiters;
    convoy->full_for += elapsed;
    if (convoy->full_for >= TIME_SLICE) {
        /* Every P may start a job before the first is seen to block, so even a convoy that moves
         * can be over its length for a slice. But then it is getting shorter. */
        if (convoy->waiters >= convoy->halfway_waiters)
            convoy->extension += CONVOY_GROWTH;
        convoy->full_for = 1;
    }
}
