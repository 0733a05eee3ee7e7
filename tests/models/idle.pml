/* Spinning and waking: sched/idle.[ch], under the loops of find_work and schedule. A producer
 * queues goroutines while the workers are going to sleep. There is a P for each goroutine, and none
 * ends or yields, so a lost wake-up leaves the producer waiting for good. */
#include "memory.pml"

#define PRODUCER 1
#define FIRST 2
#define SECOND 3

#define QUEUED 0 /* the length of the producer's run queue */
#define SPINNING 1
#define IDLE_COUNT 2
#define PENDING 3
#define SCHED_LOCK 4
#define NOTE(thread) (3 + (thread))

byte procs, goroutines, started;

/* Under SCHED_LOCK. */
byte global, idle_procs, cached[2], cached_count;
bool has_proc[SECOND + 1], is_spinning[SECOND + 1];
bool thread_starting, spawner_rung;

#define count_spinner(change) modify(SPINNING, OLD + (change), SEQ_CST)

inline change_idle_procs(change) {
    idle_procs = idle_procs + change;
    store(IDLE_COUNT, idle_procs, RELAXED)
}

inline sched_unlock() {
    when(LATEST_IS(PENDING, != (now.global > 0))) store(PENDING, global > 0, RELAXED) fi;
    unlock(SCHED_LOCK)
}

inline spawner_request_thread() {
    spawner_rung = spawner_rung || (cached_count == 0 && !thread_starting)
}

inline idle_wake_proc() {
    load(seen, SPINNING, RELAXED);
    when(!seen) compare_exchange(ok, SPINNING, seen, 1, SEQ_CST, RELAXED) fi;
    seen = 0;
    when(ok)
        ok = false;
        lock(SCHED_LOCK);
        when(idle_procs) /* idle_take_spare */
            when(cached_count)
                cached_count--;
                seen = cached[cached_count];
                cached[cached_count] = 0
            fi;
            spawner_request_thread()
        fi;
        if
        :: seen ->
            is_spinning[seen] = true;
            change_idle_procs(-1);
            has_proc[seen] = true;
            unlock(SCHED_LOCK);
            store(NOTE(seen), true, RELEASE);
            seen = 0
        :: !seen && WITHOUT(undo_under_lock) -> unlock(SCHED_LOCK); count_spinner(-1)
        :: else -> count_spinner(-1); unlock(SCHED_LOCK)
        fi
    fi
}

/* Sets ok if a P is idle and nobody spins. */
inline look_for_sleepers() {
    load(ok, IDLE_COUNT, RELAXED);
    when(ok)
        load(seen, SPINNING, RELAXED);
        ok = !seen;
        seen = 0
    fi
}

inline idle_offer_work() {
    fence_unless(offer_fence);
    look_for_sleepers();
    when(ok) ok = false; idle_wake_proc() fi
}

inline wake_if_work_remains() {
    fence_unless(remains_fence);
    look_for_sleepers();
    when(ok)
        ok = false;
        when(!WITHOUT(remains_shared_look)) load(seen, PENDING, RELAXED) fi;
        when(!seen && !WITHOUT(remains_local_look)) load(seen, QUEUED, RELAXED) fi;
        when(seen) seen = 0; idle_wake_proc() fi
    fi
}

inline idle_start_spinning() {
    when(!is_spinning[_pid])
        load(idle, IDLE_COUNT, RELAXED);
        load(seen, SPINNING, RELAXED);
        is_spinning[_pid] = (2 * seen < procs - idle);
        idle = 0; seen = 0;
        when(is_spinning[_pid]) count_spinner(1) fi
    fi
}

/* The last of its passes. */
inline steal_work() {
    load(seen, QUEUED, RELAXED);
    do
    :: seen && !found -> compare_exchange(found, QUEUED, seen, seen - 1, RELAXED, RELAXED)
    :: else -> break
    od;
    seen = 0
}

inline idle_release() {
    lock(SCHED_LOCK);
    when(!global)
        has_proc[_pid] = false;
        change_idle_procs(1);
        when(is_spinning[_pid]) count_spinner(-1) fi;
        is_spinning[_pid] = false
    fi;
    unlock(SCHED_LOCK)
}

inline look_for_local_work() {
    fence_unless(sleep_fence);
    load(seen, SPINNING, RELAXED);
    when(!seen && !WITHOUT(sleep_local_look)) load(ok, QUEUED, RELAXED) fi;
    seen = 0
}

/* With rest_in_cache. Nothing here rings a thread without giving it a P, so once is enough. */
inline idle_once() {
    when(WITHOUT(look_under_lock)) look_for_local_work() fi;
    lock(SCHED_LOCK);
    when(idle_procs && !WITHOUT(look_under_lock)) look_for_local_work() fi;
    if
    :: idle_procs && (ok || (global && !WITHOUT(sleep_shared_look))) ->
        ok = false;
        change_idle_procs(-1);
        has_proc[_pid] = true;
        is_spinning[_pid] = true;
        count_spinner(1);
        spawner_request_thread();
        unlock(SCHED_LOCK)
    :: else ->
        ok = false;
        cached[cached_count] = _pid;
        cached_count++;
        unlock(SCHED_LOCK);
end_asleep:
        await(LATEST_IS(NOTE(MY_PID), != 0));
        update_now(a_value, NOTE(_pid), false, ACQUIRE)
    fi
}

inline find_work() {
    do
    :: found || !has_proc[_pid] -> break
    :: else ->
        load(ok, PENDING, RELAXED);
        if
        :: ok -> /* queue_take_global */
            ok = false;
            lock(SCHED_LOCK);
            found = (global > 0);
            global = global - found;
            sched_unlock()
        :: else ->
            idle_start_spinning();
            when(is_spinning[_pid]) steal_work() fi;
            when(!found) idle_release() fi
        fi
    od
}

/* keep_a_spare, and then the start of worker_main. */
inline await_birth() {
    do
    :: thread_starting -> break
    :: else ->
end_unborn:
        await(spawner_rung);
        spawner_rung = false;
        lock(SCHED_LOCK);
        thread_starting = (cached_count == 0);
        unlock(SCHED_LOCK)
    od;
    lock(SCHED_LOCK);
    thread_starting = false;
    unlock(SCHED_LOCK)
}

/* schedule */
proctype worker(bool unborn) {
    byte seen, idle;
    byte ok;
    bool found;
    atomic {
        when(unborn) await_birth() fi;
        do
        :: found -> break
        :: else ->
            when(!has_proc[_pid]) idle_once() fi;
            find_work();
            when(is_spinning[_pid]) /* idle_stop_spinning */
                is_spinning[_pid] = false;
                count_spinner(-1);
                wake_if_work_remains()
            fi
        od;
        started++;
        finish()
    }
}

/* handoff_for_blocking, on a P that has no work. */
proctype blocker() {
    byte seen;
    byte ok;
    atomic {
        lock(SCHED_LOCK);
        change_idle_procs(1);
        unlock(SCHED_LOCK);
        when(!WITHOUT(idle_recheck)) wake_if_work_remains() fi;
        finish()
    }
}

proctype producer(bool shared) {
    byte seen, made;
    byte ok;
    atomic {
        do
        :: made < goroutines ->
            made++;
            if
            :: shared -> lock(SCHED_LOCK); global++; sched_unlock() /* queue_shared */
            :: else -> modify(QUEUED, OLD + 1, RELEASE)
            fi;
            idle_offer_work()
        :: else -> break
        od;
        finish();
        await(started == goroutines)
    }
}

init {
    bool shared;
    atomic {
        declare_atomic(QUEUED, THREAD(FIRST) | THREAD(SECOND));
        declare_atomic(SPINNING, ANYONE);
        declare_atomic(IDLE_COUNT, ANYONE);
        declare_atomic(PENDING, THREAD(FIRST) | THREAD(SECOND));
        declare_lock(SCHED_LOCK);
        declare_atomic(NOTE(FIRST), NOBODY);
        declare_atomic(NOTE(SECOND), NOBODY);
        start_threads(SECOND);

        /* Work for the global queue comes from a plain thread, which has no P. */
        shared = SCENARIO(one_shared) || SCENARIO(two_shared);
        goroutines = (SCENARIO(two_local) || SCENARIO(two_shared) -> 2 : 1);
        procs = goroutines + !shared;
        has_proc[FIRST] = true;
        has_proc[SECOND] = (goroutines == 2);
        run producer(shared);
        if
        :: SCENARIO(handoff) -> run blocker(); run worker(false)
        :: SCENARIO(one_local) || SCENARIO(one_shared) -> run worker(false); run worker(true)
        :: goroutines == 2 -> run worker(false); run worker(false)
        fi
    }
}
