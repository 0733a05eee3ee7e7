/* A visitor counts itself and then reads `open`; a stop clears `open` and then reads the count, all
 * in seq_cst order. So either the visitor turns back, or the stop waits for it. */
#include "debug/profile/recording.h"

#include "core/lock.h"
#include "sched/run/gate.h"

#include <goro/common.h>

enum {
    STAGE_IDLE,
    STAGE_CHANGING,
    STAGE_RUNNING
};

static bool begin_change(Recording *recording, int from)
{
    /* Acquire: pairs with the store in end_change. */
    return atomic_compare_exchange_strong_explicit(&recording->stage, &from, STAGE_CHANGING,
                                                   memory_order_acquire, memory_order_relaxed);
}

static void end_change(Recording *recording, int to)
{
    STORE_RELEASE(&recording->stage, to);
}

static void close_to_visitors(Recording *recording)
{
    atomic_store_explicit(&recording->open, false, memory_order_seq_cst);
    for (unsigned round = 0; atomic_load_explicit(&recording->visitors, memory_order_seq_cst);)
        back_off(&round);
}

int recording_start(Recording *recording, const RecordingKind *kind, int fd, int64_t period)
{
    runtime_leave(runtime_enter()); /* which starts the runtime */
    if (!begin_change(recording, STAGE_IDLE))
        return -EBUSY;
    int error = profile_init(&recording->profile, fd, period);
    if (!error) {
        atomic_store_explicit(&recording->open, true, memory_order_seq_cst);
        error = kind->begin(&recording->profile);
    }
    if (error) {
        close_to_visitors(recording);
        profile_destroy(&recording->profile);
    }
    end_change(recording, error ? STAGE_IDLE : STAGE_RUNNING);
    return error;
}

int recording_stop(Recording *recording, const RecordingKind *kind)
{
    runtime_poll();
    if (!begin_change(recording, STAGE_RUNNING))
        return -EINVAL;
    close_to_visitors(recording);
    kind->end();
    int error = pprof_write(&recording->profile, &kind->units);
    profile_destroy(&recording->profile);
    end_change(recording, STAGE_IDLE);
    return error;
}

Profile *recording_visit(Recording *recording)
{
    /* Looking first lets the count fall to 0 once it is closed, however many keep coming. */
    if (!LOAD_RELAXED(&recording->open))
        return NULL;
    atomic_fetch_add_explicit(&recording->visitors, 1, memory_order_seq_cst);
    if (atomic_load_explicit(&recording->open, memory_order_seq_cst))
        return &recording->profile;
    recording_leave(recording);
    return NULL;
}

void recording_leave(Recording *recording)
{
    /* Release: pairs with the load in close_to_visitors. */
    atomic_fetch_sub_explicit(&recording->visitors, 1, memory_order_release);
}
