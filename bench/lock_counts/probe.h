/* Counts the use of the scheduler's lock, from outside the library. The linker sends the calls of a
 * few functions here first, and the compiler calls here from each of the library's basic blocks. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

typedef struct Holds {
    _Atomic uint64_t count;
    _Atomic uint64_t blocks; /* basic blocks that ran meanwhile */
} Holds;

/* All are statistics, and order nothing. */
typedef struct Counts {
    Holds by_sysmon;
    Holds by_others;
    _Atomic uint64_t longest_loop; /* the most that one block has run in one hold */
    _Atomic uintptr_t loop_site;   /* where that hold began */
    _Atomic uint64_t rounds;
    _Atomic uint64_t searches; /* calls of steal_work */
    _Atomic uint64_t slice_ends;
} Counts;

extern Counts counts;

/* Zeroes the counts. */
void probe_reset(void);

/* Plants the faults that the check must find: each of sysmon's rounds then walks over the Ps under
 * the lock, and takes the lock `acquisitions` more times. */
void probe_plant_faults(unsigned acquisitions);
