/* Bounding the wait of a world stop for goroutines inside goro_preempt_disable.
 *
 * A stop cannot freeze the others while it waits for such a deferrer, since one of them may hold a
 * lock that the deferrer needs. Nor can it simply try again, since sections that overlap might
 * never leave a gap. So it lets the world run, but closes admission: a goroutine that comes to
 * goro_preempt_disable waits there until the stop has succeeded, and the deferrers drain away.
 *
 * One that waits for admission may itself hold what a deferrer needs. So whenever no deferrer has
 * left for a while, the stopper admits one: the latest, since a lock that blocks the others was
 * taken last. It does so soon if that one holds a lock of libc's, or if nothing else runs;
 * otherwise the deferrers are more likely just slow. If those whom it admitted outlast the rest, it
 * starts again with twice the patience. Sections of length L so hold a stop up for a small multiple
 * of L.
 *
 * The stopper also tries again now and then. libc's locks are not fair, and a try lets a deferrer
 * have one: its rivals freeze, and those that were queued for it go to the back.
 *
 * None of this is needed for safety, which world_halt alone ensures. */
#pragma once

#include "sched/state/quiet.h"

COLD void admission_await(void);

/* At goro_preempt_disable, outside the runtime. */
static inline void admission_pass(void)
{
    if (UNLIKELY(LOAD_RELAXED(&world.closed_by)))
        admission_await();
}

/* A stopper's wait for deferrers. Zeroed, it has not begun. */
typedef struct AdmissionWait {
    int64_t since;
    int64_t reported; /* how long it had waited at the last hooks.stop_delayed */
    uint32_t round;
    int64_t patience;
    unsigned fewest; /* deferrers from before this round, so far */
    int64_t progress_at;
} AdmissionWait;

/* Inside a declared blocking call: closes admission, and returns once no goroutine was seen inside
 * goro_preempt_disable, or it is time for another try. hooks.stop_delayed hears of a long wait. */
void admission_drain(AdmissionWait *wait);

/* Once the stop has succeeded. It admits all who wait, even if another stopper still drains. */
void admission_reopen(const AdmissionWait *wait);

/* Whether m waits at goro_preempt_disable. */
static inline bool admission_is_awaited_by(const Machine *m)
{
    return LOAD_RELAXED(&m->signals.admission_ticket) != 0;
}
