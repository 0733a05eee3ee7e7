/* The part of a thread's record that world stops, interruptible calls and the SIGURG handler use.
 * A field with no comment is written only by the thread and its signal handlers. */
#pragma once

#include "base/time.h"
#include "os/call_sample.h"
#include "os/clock.h"

typedef struct ThreadSignals {
    /* Between goro_interruptible_begin and _end; see sync/interruptible.c. */
    unsigned interruptible; /* the nesting depth. While it is set, the goroutine keeps the thread */
    const struct Goroutine *interruptible_caller;
    int64_t interruptible_since;
    bool watches_scope;
    _Atomic bool scope_ended; /* set by whoever ends the scope, after tick_timer */
    _Atomic int tick_timer;   /* while scope_ended; negative if the kernel refused one */
    int64_t tick_period;

    /* The call that a stop is about to cut; see sched/run/sigurg.h. */
    _Atomic bool has_sample; /* the stopper writes the next two while it is clear, then sets it */
    CallSample sample;
    int64_t sample_began;  /* the call began no later than this */
    _Atomic bool resuming; /* the handler is finishing a call that it cut */

    /* A stop has found a G_POLLS goroutine in the program's code, and it has yet to call goro. */
    _Atomic bool between_safepoints;

    /* When sysmon last found the thread blocked, and its CPU time then. Written by sysmon. */
    _Atomic int64_t blocked_since;
    _Atomic int64_t blocked_cpu_time;

    /* At goro_preempt_disable while a stop waits; see sched/run/admission.h. */
    _Atomic uint64_t admission_ticket;
    _Atomic uint32_t admitted; /* a futex, also written by stoppers */
} ThreadSignals;

/* For a record that passes to another thread. */
static inline void thread_signals_reset(ThreadSignals *signals)
{
    signals->interruptible = 0;
    signals->interruptible_caller = NULL;
    signals->watches_scope = false;
    STORE_RELAXED(&signals->scope_ended, false);
    STORE_RELAXED(&signals->resuming, false);
    STORE_RELAXED(&signals->between_safepoints, false);
    STORE_RELAXED(&signals->blocked_since, 0);
    STORE_RELAXED(&signals->blocked_cpu_time, 0);
}

/* As a blocked thread loses its P. */
static inline void thread_signals_note_blocked(ThreadSignals *signals, int tid)
{
    int64_t cpu_time = os_thread_cpu_time(tid);
    STORE_RELAXED(&signals->blocked_since, os_now());
    /* Release: pairs with the load in sigurg_send_for_stop. */
    STORE_RELEASE(&signals->blocked_cpu_time, cpu_time);
}
