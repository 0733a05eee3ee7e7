/* Traces. Events become records (trace_events.c) in a ring for each P (trace_ring.c). A writer
 * thread (trace.c) merges them by time, works out slices and arrows (trace_timeline.c,
 * trace_threads.c) and writes those as JSON (trace_format.c, trace_json.c). */
#pragma once

#include "core/observe.h"

void trace_observe(Event event, Goroutine *g, int value);

/* Once, as the runtime starts: begins the trace that GORO_TRACE asks for. */
void trace_setup(void);

/* For a process that is about to end: completes the file, waiting a few seconds at most. It takes
 * no lock, and may be called from a signal handler or a forked child. */
void trace_finish(void);

/* Whether that is the writer thread, which wakes no goroutine. */
bool trace_is_writer(int tid);
