#include "debug/profile/blocking_profile.h"

#include "base/random.h"
#include "base/time.h"
#include "debug/common/unwind.h"
#include "debug/common/wait_reason.h"
#include "debug/profile/recording.h"
#include "os/clock.h"

#include <goro/profile.h>

static Recording recording;

/* The profile's, for a first look that writes nothing shared. It orders nothing. */
static _Atomic int64_t sampling_period;

static bool waits_for_others(const Goroutine *g)
{
    switch ((WaitReason)g->wait_reason) {
    case WAIT_SLEEP:
    case WAIT_FD_READ:
    case WAIT_FD_WRITE:
    case WAIT_FD:
    case WAIT_RESOLVER:
    case WAIT_MAIN:
        return false;
    default:
        return true;
    }
}

static NOINLINE void record(const Goroutine *g, uint64_t count, uint64_t amount)
{
    Profile *profile = recording_visit(&recording);
    if (!profile)
        return;
    /* An earlier time is left over from another wait, and this one's start was not seen. */
    if (g->parked_at >= profile->began) {
        uintptr_t pcs[UNWIND_DEPTH];
        Sample sample = {.pcs = pcs,
                         .depth = unwind_here_cached(pcs, UNWIND_DEPTH),
                         .g = g,
                         .state = wait_reason_name((WaitReason)g->wait_reason),
                         .count = count,
                         .amount = amount};
        sample_trim_runtime(&sample);
        profile_add(profile, &sample);
    }
    recording_leave(&recording);
}

/* A wait shorter than the period is kept with probability duration / period, and then stands for
 * period / duration waits, rounded at random. So both sums are unbiased. */
static void sample_wait(Goroutine *g)
{
    int64_t now = os_now();
    uint64_t duration = (uint64_t)time_max(now - g->parked_at, 1);
    uint64_t period = (uint64_t)LOAD_RELAXED(&sampling_period);
    /* Not the thread's own generator: watching must not change the scheduler's choices. */
    Random random = {(uint64_t)now};
    if (duration >= period)
        record(g, 1, duration);
    else if (random_next(&random) % period < duration)
        record(g, (period + random_next(&random) % duration) / duration, period);
}

void blocking_profile_observe(Event event, Goroutine *g, int value)
{
    (void)value;
    if (event == EVENT_PARK && waits_for_others(g))
        g->parked_at = os_now();
    else if (event == EVENT_UNPARK && waits_for_others(g))
        sample_wait(g);
}

static int begin(const Profile *profile)
{
    /* The unwinder sets itself up on first use, which may block. */
    uintptr_t pc;
    (void)unwind_here(&pc, 1);
    STORE_RELAXED(&sampling_period, profile->period);
    atomic_fetch_or_explicit(&observers, OBSERVER_BLOCKING, memory_order_relaxed);
    return 0;
}

static void end(void)
{
    atomic_fetch_and_explicit(&observers, ~(unsigned)OBSERVER_BLOCKING, memory_order_relaxed);
}

static const RecordingKind kind = {
    .units = {.counted = "contentions", .timed = "delay", .hides_runtime = true},
    .begin = begin,
    .end = end};

int goro_blocking_profile_start(int fd, int64_t period)
{
    return recording_start(&recording, &kind, fd, time_max(period, 1));
}

int goro_blocking_profile_stop(void)
{
    return recording_stop(&recording, &kind);
}
