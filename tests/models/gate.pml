/* The gate, the retaking of a P, and world stops: gate.[ch], retake.c and world.c of sched/, with
 * the parts of handoff.c, loan.c and blocking_call.c that they meet. A worker makes goro calls while
 * its P is passed to a spare thread and the world is stopped. Only a P's holder may use it, no
 * goroutine may run during a stop, each must see what the other wrote, and nobody may wait for good.
 */
#include "memory.pml"

#define WORKER 1
#define SPARE 2

/* The worker's record; the spare thread never leaves the runtime. */
#define IN_RUNTIME 0
#define REQUEST_BITS 1
#define BLOCKING 2
#define STOPS_WORLD 3
#define SIGURG 4
#define PREEMPT_OFF 5

#define EPOCH 6
#define SCHED_LOCK 7
#define PROC 8
#define QUIET(thread) (8 + (thread))
#define HAS_PROC(thread) (10 + (thread))  /* Machine.p */
#define GOROUTINE(thread) (12 + (thread)) /* what its goroutine writes, and a stopper reads */

#define RETAKE 1
#define LOST 2
#define STOP 8
#define FENCE 32
#define ON_ENTERING (RETAKE | STOP | LOST)

bool have_barrier, have_spare, have_stopper, stopped;

/* Under SCHED_LOCK. */
byte holder = WORKER;
bool owed_to_worker; /* it has lent the P, or is on a global queue */

inline use_proc() {
    check(holder == _pid, "a thread used a P that it had lost");
    touch(PROC, "the P")
}

inline run_goroutine() {
    check(!stopped || stops_world, "a goroutine ran during a stop");
    touch(GOROUTINE(_pid), "a goroutine's memory")
}

#define machine_request(bits) modify(REQUEST_BITS, OLD | (bits), SEQ_CST)
#define machine_clear_request(bits) \
    modify(REQUEST_BITS, OLD & ~(bits), (WITHOUT(clear_release) -> ACQUIRE : SEQ_CST))

inline gate_fence_others() {
    fence_unless(others_fence);
    when(have_barrier && _pid != WORKER && !WITHOUT(membarrier)) interrupt(WORKER) fi
}

inline proc_attach(to) {
    holder = to;
    touch(PROC, "the P");
    store(HAS_PROC(to), true, ORDER(RELEASE, attach_release));
    when(to == WORKER) machine_clear_request(LOST) fi
}

#include "gate_world.pml"

inline sleep_until_given_proc() {
    do
    :: await(LATEST_IS(HAS_PROC(MY_PID), != 0));
       load(seen, HAS_PROC(_pid), ORDER(ACQUIRE, given_acquire));
       when(seen) break fi
    od;
    seen = 0;
    if
    :: WITHOUT(wake_recheck) -> store(QUIET(_pid), false, SEQ_CST)
    :: else -> world_quiet_end()
    fi
}

inline handoff_regain() {
    lock(SCHED_LOCK);
    if
    :: holder == WORKER && !WITHOUT(regain_recheck) -> unlock(SCHED_LOCK) /* a loan has come back */
    :: holder == NOBODY -> proc_attach(WORKER); unlock(SCHED_LOCK)
    :: else ->
        check(holder != WORKER, "a thread queued for a second P");
        owed_to_worker = true;
        unlock(SCHED_LOCK);
        world_quiet_begin();
        sleep_until_given_proc()
    fi
}

#define actionable(wanted) \
    load(requests, REQUEST_BITS, ORDER(ACQUIRE, actionable_acquire)); \
    requests = requests & (wanted) & ~(defers * STOP)

inline handle_requests(wanted) {
    fence_unless(handle_fence);
    do
    :: actionable(wanted);
       when(WITHOUT(retake_wait)) requests = requests & ~RETAKE fi;
       if
       :: requests == 0 -> break
       :: requests & RETAKE -> requests = 0; await(!LATEST_IS(REQUEST_BITS, & RETAKE))
       :: (requests & (RETAKE | STOP)) == STOP -> requests = 0; world_answer()
       :: requests == LOST -> requests = 0; handoff_regain()
       fi
    od
}

#define set_in_runtime(inside) store(IN_RUNTIME, inside, ORDER(RELEASE, set_release))

/* With gate_handle_entering. */
inline runtime_enter() {
    when(!WITHOUT(compiler_fence)) store(IN_RUNTIME, true, RELAXED) fi;
    load(requests, REQUEST_BITS, ORDER(ACQUIRE, enter_acquire));
    when(WITHOUT(compiler_fence)) store(IN_RUNTIME, true, RELAXED) fi;
    when(requests)
        requests = 0;
        fence_unless(enter_fence);
        actionable(ON_ENTERING);
        when(requests) requests = 0; handle_requests(ON_ENTERING) fi
    fi
}

/* With gate_handle_leaving. */
inline runtime_leave() {
    store(IN_RUNTIME, false, ORDER(RELEASE, leave_release));
    load(requests, REQUEST_BITS, RELAXED);
    do
    :: requests ->
        actionable(STOP);
        when(requests)
            set_in_runtime(true);
            handle_requests(ON_ENTERING);
            set_in_runtime(false)
        fi
    :: else -> break
    od
}

inline goro_preempt_enable() {
    store(PREEMPT_OFF, false, ORDER(RELEASE, enable_release));
    defers = false;
    load(requests, REQUEST_BITS, RELAXED); /* runtime_poll */
    when(requests) requests = 0; runtime_enter(); runtime_leave() fi
}

/* An alarm's handler goes on to preempt the goroutine, for which it needs the P. */
inline answer_signal() {
    when(!blocking && !defers)
        set_in_runtime(true);
        handle_requests(RETAKE | STOP | from_alarm * LOST);
        when(from_alarm) use_proc() fi;
        set_in_runtime(false)
    fi;
    from_alarm = false
}

/* After its calls it stays in the program's code. A stopper's calls are goro_stop_world and
 * goro_start_world. Another's may be goro_block_begin, and then the next is goro_block_end. */
proctype worker(byte calls; bool is_stopper) {
    byte requests, seen;
    bool blocking, defers, from_alarm, stops_world, any, inside, deferring;
    atomic {
        do
        :: when(!blocking) run_goroutine() fi;
end_in_program:
           await(calls || defers || LATEST_IS(SIGURG, != 0));
           when(!blocking) run_goroutine() fi;
           if
           :: calls ->
               calls--;
               runtime_enter();
               use_proc();
               run_goroutine();
               if
               :: is_stopper && !stops_world -> world_halt()
               :: is_stopper && stops_world -> resume()
               :: !is_stopper && !blocking
               :: SCENARIO(stop_deferred) && !blocking && !defers -> /* goro_preempt_disable */
                   defers = true;
                   store(PREEMPT_OFF, true, RELAXED)
               :: !is_stopper && (blocking || have_stopper) ->
                   blocking = !blocking;
                   store(BLOCKING, blocking, RELAXED)
               fi;
               runtime_leave()
           :: defers -> goro_preempt_enable()
           :: (calls && !is_stopper) || LATEST_IS(SIGURG, != 0) ->
               if
               :: calls && !is_stopper -> calls--; from_alarm = true
               :: LATEST_IS(SIGURG, != 0) -> update_now(a_value, SIGURG, false, ACQUIRE)
               fi;
               answer_signal()
           fi
        od
    }
}

/* Asleep until it is given the P. It runs a goroutine, and then calls handoff_release. */
proctype spare() {
    byte seen;
    bool stops_world;
end:
    atomic {
        await(holder == SPARE);
        sleep_until_given_proc();
        use_proc();
        run_goroutine();
        lock(SCHED_LOCK);
        holder = NOBODY;
        when(owed_to_worker) owed_to_worker = false; proc_attach(WORKER) fi;
        unlock(SCHED_LOCK);
        world_quiet_begin();
        finish()
    }
}

/* Sets `taken`, holding SCHED_LOCK, or else clears the request. */
inline retake_begin() {
    load(seen, IN_RUNTIME, RELAXED);
    when(!seen)
        update(seen, REQUEST_BITS, OLD | RETAKE, ACQUIRE);
        when(!(seen & RETAKE) || WITHOUT(one_taker))
            seen = 0;
            gate_fence_others();
            lock(SCHED_LOCK);
            seen = (holder != WORKER && !WITHOUT(holder_recheck));
            when(!seen && !WITHOUT(retake_recheck))
                load(seen, IN_RUNTIME, ORDER(ACQUIRE, retake_acquire))
            fi;
            when(!seen && !WITHOUT(stopper_keeps_proc)) load(seen, STOPS_WORLD, RELAXED) fi;
            taken = !seen;
            when(!taken) unlock(SCHED_LOCK) fi;
            seen = 0;
            when(!taken) machine_clear_request(RETAKE) fi
        fi
    fi;
    seen = 0
}

/* retake, or loan_start. */
proctype taker() {
    byte seen;
    bool taken;
    atomic {
        retake_begin();
        when(taken)
            check(holder == WORKER, "a P was taken from the wrong thread");
            touch(PROC, "the P");
            holder = NOBODY; /* proc_detach */
            store(HAS_PROC(WORKER), false, RELAXED);
            machine_request(LOST);
            if
            :: true /* the P goes idle */
            :: have_spare ->
                have_spare = false;
                if :: owed_to_worker = true :: true fi;
                proc_attach(SPARE)
            fi;
            unlock(SCHED_LOCK);
            machine_clear_request(RETAKE)
        fi;
        finish()
    }
}

/* A plain thread. */
proctype stopper(byte stops) {
    byte seen;
    bool stops_world, any, inside, deferring;
    atomic {
        do
        :: stops -> stops--; world_halt(); resume()
        :: else -> break
        od;
        finish()
    }
}

#define STOPPER THREAD(SPARE + takers + 1)
#define TAKERS (STOPPER - THREAD(SPARE + 1))

init {
    byte takers, stops, calls = 2;
    atomic {
        have_barrier = !SCENARIO(retake_fenced) && !SCENARIO(stop_fenced);
        if
        :: SCENARIO(retake) || SCENARIO(retake_fenced) || SCENARIO(stopper_retaken) -> takers = 1
        :: SCENARIO(two_takers) -> takers = 2
        :: SCENARIO(stop) || SCENARIO(stop_fenced) -> stops = 2
        :: SCENARIO(stop_deferred) -> stops = 1; calls = 4
        :: SCENARIO(retake_and_stop) -> takers = 1; stops = 1; calls = 1
        fi;
        have_spare = true;
        have_stopper = (stops > 0);

        /* A thread that is listed but never reads would only keep old values alive. */
        declare_atomic(IN_RUNTIME, TAKERS | STOPPER);
        declare_atomic(REQUEST_BITS, THREAD(WORKER));
        declare_atomic(BLOCKING, STOPPER);
        declare_atomic(PREEMPT_OFF, STOPPER);
        declare_atomic(STOPS_WORLD, TAKERS);
        declare_atomic(SIGURG, NOBODY);
        declare_atomic(EPOCH, THREAD(WORKER) | (takers -> THREAD(SPARE) : 0));
        declare_lock(SCHED_LOCK);
        declare_plain(PROC);
        declare_atomic(QUIET(WORKER), STOPPER);
        declare_atomic(QUIET(SPARE), (stops -> STOPPER : THREAD(WORKER)));
        declare_atomic(HAS_PROC(WORKER), THREAD(WORKER));
        declare_atomic(HAS_PROC(SPARE), THREAD(SPARE));
        declare_plain(GOROUTINE(WORKER));
        declare_plain(GOROUTINE(SPARE));
        initialise(REQUEST_BITS, (have_barrier -> 0 : FENCE));
        initialise(QUIET(SPARE), true);
        initialise(HAS_PROC(WORKER), true);
        start_threads(SPARE + takers + have_stopper);

        run worker(calls, SCENARIO(stopper_retaken));
        run spare();
        when(takers > 0) run taker() fi;
        when(takers > 1) run taker() fi;
        when(stops) run stopper(stops) fi
    }
}
