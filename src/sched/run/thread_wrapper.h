/* The program's wrapper around every thread that runs goroutines; see goro_wrap_threads. */
#pragma once

#include "base/compiler.h"

/* A copy of the innermost frames at the outermost goro_block_begin, kept while there is a wrapper,
 * and so perhaps a conservative collector. The goroutine runs on during a stop. It may return from
 * a helper that had saved its caller's registers, or load a pointer and reuse its slot, and then
 * only its real registers have that pointer. Guarded as Machine.blocked_registers is. */
typedef struct BlockedFrames {
    size_t count;
    uintptr_t words[128];
} BlockedFrames;

/* Calls run(arg), inside the wrapper if there is one. The wrapper may block, so no world stop may
 * be waiting for this thread. */
void thread_wrapper_run(void (*run)(void *), void *arg);

/* Whether GORO_WRAP_NO_MIGRATION is in force. */
bool thread_wrapper_forbids_migration(void);
