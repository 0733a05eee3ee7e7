/* The program's wrapper around every thread that runs goroutines; see goro_wrap_threads. */
#pragma once

#include "base/compiler.h"

/* Calls run(arg), inside the wrapper if there is one. The wrapper may block, so no world stop may
 * be waiting for this thread. */
void thread_wrapper_run(void (*run)(void *), void *arg);

/* Whether GORO_WRAP_NO_MIGRATION is in force. */
bool thread_wrapper_forbids_migration(void);
