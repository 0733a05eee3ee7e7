#include "arch/signal_context.h"
#include "base/time.h"
#include "core/sanitizer/sanitizer.h"
#include "debug/common/unwind.h"
#include "debug/profile/recording.h"
#include "debug/profile/thread_timers.h"
#include "os/profile_timer.h"
#include "sched/state/machine.h"

#include <goro/profile.h>

#define PERIOD_DEFAULT (10 * MILLISECOND)

static Recording recording;

static size_t read_stack(const ucontext_t *context, uintptr_t pcs[UNWIND_DEPTH])
{
    if (!sanitizer_watches_gate())
        return unwind_interrupted(context, pcs, UNWIND_DEPTH);
    /* The unwinder calls strlen, and ThreadSanitizer's may need a lock that this thread holds. */
    pcs[0] = signal_context_pc(context);
    return 1;
}

/* It may interrupt anything, so it reads nothing of the runtime but the thread's current goroutine.
 * That one runs on no other thread, even in the middle of a switch, and lets go of its labels and
 * name before it frees them. */
static void on_sigprof(int number, siginfo_t *info, void *context)
{
    (void)number;
    uint64_t periods = profile_signal_periods(info);
    Profile *profile = periods ? recording_visit(&recording) : NULL;
    if (!profile)
        return;
    const Machine *m = machine_current();
    uintptr_t pcs[UNWIND_DEPTH];
    profile_add(profile, &(Sample){.pcs = pcs,
                                   .depth = read_stack(context, pcs),
                                   .g = m ? LOAD_RELAXED(&m->current) : NULL,
                                   .count = periods,
                                   .amount = periods * (uint64_t)profile->period});
    recording_leave(&recording);
}

static int begin(const Profile *profile)
{
    /* The unwinder sets itself up on first use, which a signal handler must not be. */
    uintptr_t pc;
    (void)unwind_here(&pc, 1);
    int error = profile_signal_take(on_sigprof);
    return error ? error : thread_timers_start(profile->period);
}

static const RecordingKind kind = {
    .units = {.counted = "samples", .timed = "cpu"}, .begin = begin, .end = thread_timers_stop};

int goro_cpu_profile_start(int fd, int64_t period)
{
    if (period <= 0)
        period = PERIOD_DEFAULT;
    if (period < MILLISECOND || period > SECOND)
        return -EINVAL;
    return recording_start(&recording, &kind, fd, period);
}

int goro_cpu_profile_stop(void)
{
    return recording_stop(&recording, &kind);
}
