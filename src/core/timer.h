/* A timer. It is linked into a P's heap (core/timer_heap.h), so adding one cannot fail. */
#pragma once

#include "core/goroutine.h"

typedef struct Timer Timer;
typedef struct TimerHeap TimerHeap;

/* Runs under the heap's lock, on any thread inside the runtime. It appends the goroutines that it
 * claimed, or idle ones to start, to `woken`. Returns the next deadline, later than now, or NEVER.
 */
typedef int64_t TimerFire(Timer *timer, int64_t now, GoroutineList *woken);

/* Zeroed is stopped. The heap's lock guards everything while `heap` is set. */
struct Timer {
    _Atomic(TimerHeap *) heap;
    int64_t deadline;
    TimerFire *fire;
    Goroutine *sleeper; /* or NULL: whom `fire` will wake; the heap only prefetches it */

    /* The rest is the heap's own. */
    union {
        struct {          /* in a slot of a wheel */
            Timer **link; /* the pointer that points here */
            Timer *next;
            const Timer *ahead; /* further down the list, or gone; only prefetched */
        };
        struct { /* in a tree; see core/timer_tree.h */
            Timer *parent;
            Timer *left;
            Timer *right;
        };
    };
    uint32_t arrival; /* orders equal deadlines */
    uint8_t rank;     /* in a tree, the length of its rightmost path; 0 in a slot */
    bool in_crowd;    /* which of the heap's two wheels holds it */
};
