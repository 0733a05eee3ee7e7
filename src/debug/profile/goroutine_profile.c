#include "debug/common/unwind.h"
#include "debug/dump/snapshot.h"
#include "debug/profile/pprof.h"
#include "sched/run/gate.h"

#include <goro/profile.h>

static void add_goroutine(Profile *profile, const Goroutine *g, const uintptr_t *pcs, size_t depth)
{
    if (g->flags & G_THREAD)
        return;
    Sample sample = {
        .pcs = pcs, .depth = depth, .g = g, .state = stopped_goroutine_state(g), .count = 1};
    sample_trim_runtime(&sample);
    profile_add(profile, &sample);
}

static void add_other(const Goroutine *g, const uintptr_t *pcs, size_t depth, void *profile)
{
    if (g != goroutine_current())
        add_goroutine(profile, g, pcs, depth);
}

/* Apart from the others, to keep the stopping of the world out of its stack. */
static NOINLINE void add_caller(Profile *profile)
{
    uintptr_t pcs[UNWIND_DEPTH];
    add_goroutine(profile, goroutine_current(), pcs, unwind_here(pcs, UNWIND_DEPTH));
}

int goro_goroutine_profile(int fd)
{
    runtime_poll();
    Profile profile;
    int error = profile_init(&profile, fd, 1);
    if (error)
        return error;
    add_caller(&profile);
    error = unwind_all(add_other, &profile);
    if (!error)
        error =
            pprof_write(&profile, &(ProfileUnits){.counted = "goroutine", .hides_runtime = true});
    profile_destroy(&profile);
    return error;
}
