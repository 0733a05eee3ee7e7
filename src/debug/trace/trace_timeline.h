/* Turns records, in order of time, into the events of Chrome's trace format. One thread uses it at
 * a time. */
#pragma once

#include "debug/trace/trace_ring.h"

/* With the file open. Records from before `now` will be left out. Returns 0 or -ENOMEM. */
int timeline_begin(int64_t now);

void timeline_add(const Record *record);

/* After each pass over the rings: reports what has been dropped. */
void timeline_caught_up(int64_t now);

/* Ends the slices that are open. */
void timeline_end(int64_t now);
