/* The one seam through which tools watch the scheduler. While none does, an event costs a load and
 * a branch. */
#pragma once

#include "base/hooks.h"
#include "core/goroutine.h"

enum {
    OBSERVER_TRACE = 1 << 0,
    OBSERVER_BLOCKING = 1 << 1, /* the blocking profile */
    OBSERVER_ANCESTRY = 1 << 2,
    OBSERVER_SANITIZER = 1 << 3,
};

/* OBSERVER_ bits, which their tools set and clear at any time; so a tool may see either half of a
 * pair of events alone. */
INTERNAL _Atomic unsigned observers;

/* Each is reported inside the runtime, or by sysmon. "Locked" ones come under sched.lock, from any
 * thread. */
typedef enum Event {
    EVENT_SPAWN,  /* the caller has made g, which is not yet queued */
    EVENT_READY,  /* the caller makes g runnable, or wakes it if it is a plain thread's g0 */
    EVENT_SWITCH, /* the thread switches from its current goroutine to g; either may be its g0 */
    EVENT_PARK,   /* g, the caller, begins a wait, which a waker may already have ended */
    EVENT_UNPARK, /* g, the caller, is back from its wait */
    EVENT_EXIT,   /* g, the caller, ends */
    EVENT_STEAL,  /* the caller's P took goroutines from another; see steal_value. g is NULL */
    EVENT_PREEMPT_REQUEST, /* the caller asks g's thread to end its slice, by the Means `value` */
    EVENT_SIGNAL,          /* g, the caller, has been interrupted by SIGURG */
    EVENT_PREEMPT,         /* locked: g, the caller, is about to give up P `value`, and sleep */
    EVENT_SLICE_RENEWED,   /* locked: g, the caller, has used up a slice, but keeps P `value` */
    EVENT_MIGRATE,         /* g, the caller, is about to leave P `value` for the global queue */
    EVENT_HANDOFF,         /* locked: P `value` is about to leave g's thread, which blocks */
    EVENT_LOAN,            /* locked: P `value` is about to leave g's thread for a moment */
    EVENT_PROC_REMOVED,    /* locked: P `value` is about to leave g's thread for good */
    EVENT_RESIZE,          /* locked: there are now `value` Ps; g is NULL */
    EVENT_THREAD_STATE,    /* locked: g's thread is about to enter the MachineState `value` */
    EVENT_SYSMON_ROUND,    /* sysmon begins a round (`value` is 1) or ends it (0); g is NULL */
    EVENT_PROC_ATTACH,     /* locked: P `value` goes to the thread that is running g */
    EVENT_PROC_DETACH,     /* locked: P `value` leaves the thread that is running g */
    EVENT_WORLD_STOPPING,  /* g is NULL, here and in the next two */
    EVENT_WORLD_STOPPED,
    EVENT_WORLD_STARTED,
} Event;

/* How a thread learns that it is to be preempted. */
typedef enum Means {
    BY_FLAG, /* only at its next goro call */
    BY_CPU_TIMER,
    BY_TGKILL,
} Means;

enum {
    STEAL_COUNT_SHIFT = 16
};

static inline int steal_value(int victim_id, uint32_t count)
{
    return victim_id | (int)count << STEAL_COUNT_SHIFT;
}

ALWAYS_INLINE bool is_observed(void)
{
    return UNLIKELY(LOAD_RELAXED(&observers));
}

ALWAYS_INLINE bool is_observed_by(unsigned observer)
{
    return UNLIKELY(LOAD_RELAXED(&observers) & observer);
}

ALWAYS_INLINE void observe(Event event, Goroutine *g, int value)
{
    if (is_observed())
        hooks.observe((int)event, g, value);
}
