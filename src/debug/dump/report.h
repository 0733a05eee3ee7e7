/* The text of a dump. */
#pragma once

#include "debug/dump/frames.h"
#include "debug/dump/snapshot.h"

/* Prints each group of goroutines that have the same state, stack and origin, in order of their
 * lowest ids. It uses the snapshot's list up. */
void report_groups(Text *text, Snapshot *snapshot, FrameDetail detail);
