/* Deterministic mode: where the scheduler turns to it.
 *
 * There is one P and one turn. A goroutine or a plain thread runs only while it has the turn, and
 * keeps it until it waits, or loses it at a step: each entry into the runtime and each exit, which
 * REQUEST_STEP diverts here. Wakers fill the usual queues; each choice first drains those into a
 * set from which the seed picks (policy.h). The P is never idle, so nothing wakes a thread
 * to look for work.
 *
 * The run repeats because only the holder of the turn changes what a choice depends on, and because
 * nothing that a choice reads is an address, a real time or a count of threads. A choice is carried
 * out however long that takes. What comes from outside is the business of monitor.c. */
#pragma once

#include "sched/state/driver.h"

INTERNAL const Driver replay_driver;
