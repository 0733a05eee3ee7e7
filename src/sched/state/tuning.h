/* The scheduler's constants. Builds for tests may change those under #ifndef. */
#pragma once

#include "base/time.h"

/* How long a goroutine runs before it is preempted, if others wait. */
#ifndef TIME_SLICE
#define TIME_SLICE (10 * MILLISECOND)
#endif

/* How long goroutines that wake or start each other may keep the rest of the ring waiting. */
#define CHAIN_SLICE (TIME_SLICE / 5)

/* How many places, for each P, a preempted thread may fall behind its fair turn, and after how many
 * of its turns that is forgotten. */
#define OVERTAKING_LIMIT 4
#define OVERTAKING_MEMORY 128U

/* A P looks at the global queue at least every so many switches. */
#define GLOBAL_PERIOD 61

/* A P is brisk while its goroutines run for less than this on average. Moving such work to another
 * core costs more than it gains, so a brisk P keeps a queue shorter than SHORT_QUEUE to itself. */
#ifndef BRISK_RUN
#define BRISK_RUN (1 * MICROSECOND)
#endif
#define SHORT_QUEUE 8U

/* A brisk P offers the rest of its short queue at most this often: what is stolen may well be woken
 * back at once, and each offer costs a system call. */
#define OFFER_PERIOD (500 * MICROSECOND)

/* A goroutine's time slice ends early once it has started this many that still wait for a P. */
#define FLOOD_SIZE 4096U

/* How long a thief watches a P before deciding that it is not about to run what it has. */
#define STEAL_PATIENCE (3 * MICROSECOND)

/* Descriptors are polled this often while every P is busy. */
#define POLL_PERIOD (200 * MICROSECOND)

/* How long a borrowed P goes on starting urgent goroutines. */
#define LOAN_LENGTH (TIME_SLICE / 10)

/* sysmon's period while a P runs, and the longest before it sleeps for good. */
#define SYSMON_TICK (TIME_SLICE / 10)
#define SYSMON_SLOW_TICK (10 * MILLISECOND)

/* One thread that blocks is often followed by another. */
#define SYSMON_FAST_TICK (20 * MICROSECOND)

#ifndef THREAD_RETIREMENT
#define THREAD_RETIREMENT (5 * SECOND)
#endif

#define MAX_THREADS 10000U
#define MAX_PROCS 1024
