/* What goro's threads take over from the process.
 *
 * A new thread copies its creator, but the first goro call may come from a thread that is pinned,
 * real-time or deaf to signals. So goro's threads are modelled on the main thread instead. Nothing
 * is set unless it differs, since a sandbox may forbid the calls.
 *
 * A real-time thread runs until a higher priority wants its CPU. So under such a policy helpers
 * rank one above workers, or sysmon could never end a time slice. */
#pragma once

#include "os/signal.h"

#include <pthread.h>

typedef struct CpuMask {
    uint64_t words[32768 / 64]; /* four times what a kernel can be built for */
} CpuMask;

/* A thread's affinity, or with 0 the caller's. It is empty on failure. */
void os_cpu_mask(int tid, CpuMask *mask);

/* The signals that the main thread blocks; without /proc, those that the caller does. */
SignalMask os_process_signal_mask(void);

/* Before a call such as sigwait or ppoll, which unblocks these signals while it lasts. If the main
 * thread is in one, /proc shows that mask and not its own. */
void os_note_signals_opened(SignalMask signals);

/* Gives the caller the main thread's affinity and niceness, as far as it may. */
void os_inherit_from_main(void);

/* Has a new helper start with the main thread's policy. pthread_create may then fail with EPERM. */
void os_choose_helper_policy(pthread_attr_t *attributes);

/* For a new worker, which a helper has made. */
void os_rank_below_helpers(void);
