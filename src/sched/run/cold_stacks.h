/* Giving back the unused pages of stacks whose goroutines have waited long. One thread sweeps. */
#pragma once

#include "base/compiler.h"

typedef struct SweepTally {
    size_t stacks; /* in use */
    size_t warm;   /* suspended, but not yet for long enough */
} SweepTally;

void cold_sweep_begin(void);

/* Works until about the deadline, and returns whether more remains. */
bool cold_sweep_continue(int64_t deadline);

/* Of the last sweep. */
SweepTally cold_sweep_tally(void);
