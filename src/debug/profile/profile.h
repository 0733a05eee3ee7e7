/* The samples of one profile, with equal ones merged. */
#pragma once

#include "core/goroutine.h"
#include "debug/profile/tally.h"

typedef struct Sample {
    const uintptr_t *pcs; /* as debug/common/unwind.h gives them */
    size_t depth;
    const Goroutine *g; /* gives the labels and the name; may be NULL */
    const char *state;  /* for the label goro.state; may be NULL */
    uint64_t count;
    uint64_t amount; /* nanoseconds */
} Sample;

/* A key in `samples` is a StackKey, then pairs of strings: the labels. */
typedef struct __attribute__((may_alias)) StackKey {
    size_t depth;
    uintptr_t pcs[];
} StackKey;

typedef struct Profile {
    Tally *samples;
    _Atomic uint64_t lost_count; /* for want of room; these two order nothing */
    _Atomic uint64_t lost_amount;
    int fd;
    int64_t period;
    int64_t began;
} Profile;

/* For a profile that will be written to fd. Returns 0, -EBADF or -ENOMEM. */
int profile_init(Profile *profile, int fd, int64_t period);
void profile_destroy(Profile *profile);

/* From any thread, inside the runtime or in a signal handler too. The goroutine is the calling
 * thread's, or stopped. */
void profile_add(Profile *profile, const Sample *sample);

/* Drops the frames inside the goro call that the stack is in: every wait has the same ones. */
void sample_trim_runtime(Sample *sample);
