/* Parking against cancellation, a waker and a deadline: core/wait.h, core/cancel.c, and
 * park_with_limits of sched/api/park.c. A goroutine in a scope waits twice on an object. Each wait must
 * be ended once, for a reason that applies to it, and no cancellable one may outlast the cancel. */
#include "memory.pml"

#define WAITER 1
#define SENDER 2
#define CANCELLER 3
#define TIMER 4

#define CLAIM 0
#define STATE 1
#define OUTER_CAUSE 2
#define INNER_CAUSE 3
#define TIMER_HEAP 4 /* Timer.heap: whether it is on one */
#define OBJECT_LOCK 5
#define MEMBER_LOCK 6
#define TIMERS_LOCK 7
#define OUTCOME 8
#define ELEMENT 9      /* what the sender copies to the waiter's stack */
#define BEFORE_CANCEL 10 /* what the canceller wrote first */
#define TIMER_RECORD 11

#define WAITS 2

#define CLOSED 0
#define SOLE 1
#define CONTESTED 2
#define CANCELLABLE 3

#define RUNNING 0
#define WAITING 1
#define RUNNABLE 2

#define WOKEN 0
#define DEADLINE 1
#define CANCELLED 2

byte in_queue;  /* which wait, counting from 1; under OBJECT_LOCK */
bool has_inner; /* under MEMBER_LOCK */
byte outcome;   /* Goroutine.wait_outcome, whose accesses touch OUTCOME */

/* About the current wait. */
byte number, kind;
bool ended, delivered, timed;

#define use_outcome() touch(OUTCOME, "wait_outcome")
#define use_timer() touch(TIMER_RECORD, "the timer")

inline note_end() {
    check(!ended, "a wait was ended twice");
    ended = true
}

inline goroutine_change(from, to) {
    load(seen, STATE, RELAXED);
    check(seen == from, "a goroutine was in the wrong state");
    seen = 0;
    store(STATE, to, ORDER(RELEASE, change_release))
}

/* This store and the waiter's load of it stand for the run queue too. */
#define wake() goroutine_change(WAITING, RUNNABLE)

inline wait_claim() {
    load(seen, CLAIM, RELAXED);
    if
    :: seen == CLOSED -> won = false
    :: seen == SOLE || (seen != CLOSED && WITHOUT(claim_cas)) ->
        store(CLAIM, CLOSED, RELAXED);
        won = true
    :: else -> compare_exchange(won, CLAIM, seen, CLOSED, RELAXED, RELAXED)
    fi;
    seen = 0;
    when(won) note_end() fi
}

inline wait_begin() {
    ended = false; delivered = false;
    use_outcome();
    outcome = WOKEN;
    goroutine_change(RUNNING, WAITING);
    store(CLAIM, kind, ORDER(RELEASE, begin_release))
}

#define cancel_cause(result, which) load(result, which, ORDER(ACQUIRE, cause_acquire))
#define OWN_CAUSE (has_inner -> INNER_CAUSE : OUTER_CAUSE)

inline cancel_report() {
    cancel_cause(seen, OWN_CAUSE);
    check(seen, "a cancelled wait found no cause");
    seen = 0;
    touch(BEFORE_CANCEL, "what preceded the cancel")
}

inline cancel_open() {
    lock(MEMBER_LOCK);
    has_inner = true;
    when(!WITHOUT(open_inherits))
        cancel_cause(seen, OUTER_CAUSE);
        store(INNER_CAUSE, seen, RELAXED);
        seen = 0
    fi;
    unlock(MEMBER_LOCK)
}

/* With timer_remove_from. */
inline timer_remove() {
    load(seen, TIMER_HEAP, ORDER(ACQUIRE, timer_acquire));
    when(seen)
        seen = 0;
        lock(TIMERS_LOCK);
        store(TIMER_HEAP, false, RELEASE);
        unlock(TIMERS_LOCK)
    fi;
    use_timer() /* its stack is used again */
}

inline park_until() {
    when(timed) /* timer_heap_add */
        use_timer();
        lock(TIMERS_LOCK);
        store(TIMER_HEAP, true, RELAXED);
        unlock(TIMERS_LOCK)
    fi;
    do
    :: await(LATEST_IS(STATE, == RUNNABLE));
       load(seen, STATE, ORDER(ACQUIRE, state_acquire));
       when(seen == RUNNABLE) break fi
    od;
    goroutine_change(RUNNABLE, RUNNING);
    when(timed && !WITHOUT(timer_removal)) timer_remove() fi
}

inline park_with_limits() {
    load(seen, CLAIM, RELAXED);
    when(seen == CANCELLABLE && !WITHOUT(park_recheck))
        seen = 0;
        fence_unless(park_fence);
        cancel_cause(seen, OWN_CAUSE); /* cancel_is_due */
        when(seen) /* withdraw */
            if
            :: WITHOUT(withdraw_claim) -> store(CLAIM, CLOSED, RELAXED); note_end(); won = true
            :: else -> wait_claim()
            fi
        fi
    fi;
    seen = 0;
    if
    :: won ->
        won = false;
        use_outcome();
        outcome = CANCELLED;
        goroutine_change(WAITING, RUNNING)
    :: else -> park_until()
    fi;
    use_outcome();
    when(outcome == CANCELLED) cancel_report() fi
}

/* As a receive on a channel. The last wait is one that only the cancel is sure to end. */
proctype waiter() {
    byte seen;
    bool won;
    atomic {
        do
        :: number++;
           when(SCENARIO(nested) && !has_inner)
               if :: true -> cancel_open() :: true fi
           fi;
           if
           :: kind = CANCELLABLE; timed = false
           :: number < WAITS && SCENARIO(deadline) -> kind = CANCELLABLE; timed = true
           :: number < WAITS && SCENARIO(deadline) -> kind = CONTESTED; timed = true
           :: number < WAITS && !SCENARIO(deadline) -> kind = SOLE
           fi;
           lock(OBJECT_LOCK);
           wait_begin();
           touch(ELEMENT, "the element");
           when(!in_queue) in_queue = number fi; /* else it is behind a forgotten one */
           unlock(OBJECT_LOCK);
           park_with_limits();

           check(delivered == (outcome == WOKEN), "a wait returned the wrong outcome");
           check(outcome != CANCELLED || kind == CANCELLABLE, "a wait returned the wrong outcome");
           check(outcome != DEADLINE || timed, "a wait returned the wrong outcome");
           when(outcome != WOKEN && !WITHOUT(dequeue))
               lock(OBJECT_LOCK);
               in_queue = 0;
               unlock(OBJECT_LOCK)
           fi;
           touch(ELEMENT, "the element");
           when(number == WAITS) break fi
        od;
        finish()
    }
}

/* wait_queue_claim. It may never come, unless nothing else could end the wait. */
proctype sender() {
    byte seen, found;
    bool won;
end:
    atomic {
        await(in_queue);
        if
        :: kind != SOLE -> skip
        :: true ->
            lock(OBJECT_LOCK);
            found = in_queue;
            in_queue = 0;
            when(WITHOUT(claim_under_lock)) unlock(OBJECT_LOCK) fi;
            when(found) wait_claim() fi;
            when(!WITHOUT(claim_under_lock)) unlock(OBJECT_LOCK) fi;
            when(won)
                check(found == number, "a claim landed on the next wait");
                touch(ELEMENT, "the element");
                delivered = true;
                wake()
            fi
        fi;
        finish()
    }
}

inline settle(token) {
    compare_exchange(won, token, seen, 1, (WITHOUT(settle_release) -> ACQUIRE : ACQ_REL), ACQUIRE);
    seen = 0
}

inline wait_claim_cancelled() {
    seen = CANCELLABLE;
    compare_exchange(won, CLAIM, seen, CLOSED, ORDER(ACQUIRE, cancelled_acquire), RELAXED);
    seen = 0;
    when(won)
        note_end();
        use_outcome();
        outcome = CANCELLED
    fi
}

/* cancel_tree and descend, without the tokens' locks, which only keep out other cancellers and
 * members that come and go. */
proctype canceller() {
    byte seen;
    bool won;
    atomic {
        touch(BEFORE_CANCEL, "what preceded the cancel");
        settle(OUTER_CAUSE);
        fence_unless(cancel_fence);
        lock(MEMBER_LOCK);
        when(has_inner)
            settle(INNER_CAUSE);
            when(won) fence_unless(inner_cancel_fence) fi
        fi;
        when(won) wait_claim_cancelled() fi;
        unlock(MEMBER_LOCK);
        when(won) wake() fi;
        finish()
    }
}

/* timer_heap_fire, with end_wait_at_deadline. */
proctype timer() {
    byte seen;
    bool won;
end:
    atomic {
        await(LATEST_IS(TIMER_HEAP, != 0));
        lock(TIMERS_LOCK);
        when(LATEST_IS(TIMER_HEAP, != 0))
            use_timer();
            wait_claim();
            when(won)
                use_outcome();
                outcome = DEADLINE
            fi;
            store(TIMER_HEAP, false, ORDER(RELEASE, timer_release))
        fi;
        unlock(TIMERS_LOCK);
        when(won) wake() fi;
        finish()
    }
}

init {
    atomic {
        declare_atomic(CLAIM, ANYONE);
        declare_atomic(STATE, ANYONE);
        declare_atomic(OUTER_CAUSE, THREAD(WAITER) | THREAD(CANCELLER));
        declare_atomic(INNER_CAUSE, THREAD(WAITER) | THREAD(CANCELLER));
        declare_atomic(TIMER_HEAP, THREAD(WAITER));
        declare_lock(OBJECT_LOCK);
        declare_lock(MEMBER_LOCK);
        declare_lock(TIMERS_LOCK);
        declare_plain(OUTCOME);
        declare_plain(ELEMENT);
        declare_plain(BEFORE_CANCEL);
        declare_plain(TIMER_RECORD);
        start_threads((SCENARIO(deadline) -> TIMER : CANCELLER));
        run waiter();
        run sender();
        run canceller();
        when(SCENARIO(deadline)) run timer() fi
    }
}
