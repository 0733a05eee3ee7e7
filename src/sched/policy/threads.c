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
    convoy->full_for += elapsed;
    if (convoy->full_for >= TIME_SLICE) {
        convoy->extension += CONVOY_GROWTH;
        convoy->full_for = 1;
    }
}
