/* The part of gate.pml that stands for sched/run/world.c. */

byte epoch; /* the latest value of EPOCH, as the kernel sees it */

bool at_rest[SPARE + 1]; /* from world_quiet_begin until world_quiet_end returns */

inline world_quiet_begin() {
    store(QUIET(_pid), true, ORDER(RELEASE, quiet_release));
    at_rest[_pid] = true
}

inline world_quiet_end() {
    do
    :: store(QUIET(_pid), false, (WITHOUT(quiet_store_order) -> RELEASE : SEQ_CST));
       load(seen, EPOCH, (WITHOUT(epoch_load_order) -> ACQUIRE : SEQ_CST));
       when(seen % 2 == 0 || stops_world) break fi;
       world_quiet_begin();
       await(epoch != seen); /* futex_wait */
       when(WITHOUT(thaw_recheck))
           load(seen, EPOCH, SEQ_CST);
           store(QUIET(_pid), false, SEQ_CST);
           break
       fi;
       seen = 0
    od;
    seen = 0;
    at_rest[_pid] = false
}

inline world_answer() {
    when(!WITHOUT(clear_first)) machine_clear_request(STOP) fi;
    world_quiet_end();
    when(WITHOUT(clear_first)) machine_clear_request(STOP) fi
}

#define change_epoch(order) modify(EPOCH, OLD + 1, order); epoch++

#define load_quiet(thread) \
    load(seen, QUIET(thread), (WITHOUT(quiet_load_order) -> ACQUIRE : SEQ_CST))

/* The spare thread needs no request, as it is about to sleep again. */
inline announce_stop() {
    stops_world = true;
    when(_pid == WORKER) store(STOPS_WORLD, true, RELAXED) fi;
    change_epoch((WITHOUT(epoch_change_order) -> ACQ_REL : SEQ_CST));
    when(_pid != WORKER)
        load_quiet(WORKER);
        when(!seen) machine_request(STOP); any = true fi
    fi;
    load_quiet(SPARE);
    when(any || !seen) seen = 0; gate_fence_others() fi;
    seen = 0; any = false
}

/* Of the worker; the result is in `seen`. */
inline world_has_stopped() {
    load(seen, QUIET(WORKER), ORDER(ACQUIRE, stopped_quiet_acquire));
    when(!seen)
        when(!WITHOUT(stopped_gate_check))
            load(seen, IN_RUNTIME, ORDER(ACQUIRE, stopped_gate_acquire))
        fi;
        if
        :: seen -> seen = false
        :: else -> load(seen, BLOCKING, RELAXED)
        fi
    fi
}

#define machine_disables_stops() load(deferring, PREEMPT_OFF, ORDER(ACQUIRE, defers_acquire))

/* For the worker. Sets `seen` if it has stopped. */
inline find_stragglers() {
    when(!WITHOUT(inside_first) && !WITHOUT(stopped_gate_check))
        load(seen, QUIET(WORKER), ORDER(ACQUIRE, stopped_quiet_acquire));
        when(!seen) load(inside, IN_RUNTIME, ORDER(ACQUIRE, stopped_gate_acquire)) fi;
        seen = 0
    fi;
    when(!WITHOUT(defers_before_stopped)) machine_disables_stops() fi;
    when(!inside && !deferring) world_has_stopped() fi;
    when(WITHOUT(defers_before_stopped)) machine_disables_stops(); seen = seen && !deferring fi;
    when(!inside && !deferring && !seen) /* signal_to_stop */
        check(LATEST_IS(IN_RUNTIME, != 0) || LATEST_IS(REQUEST_BITS, & STOP),
              "a running thread was not asked to stop");
        load(inside, IN_RUNTIME, RELAXED);
        when(!inside) modify(SIGURG, true, RELEASE) fi
    fi;
    inside = false; deferring = false
}

#define WORTH_ANOTHER_LOOK \
    (LATEST_IS(PREEMPT_OFF, == 0) && \
     (LATEST_IS(QUIET(WORKER), != 0) || \
      (LATEST_IS(IN_RUNTIME, == 0) && (LATEST_IS(BLOCKING, != 0) || LATEST_IS(SIGURG, == 0)))))

/* It never gives up, and is content to see each thread stopped once. Then it reads the roots. */
inline world_halt() {
    announce_stop();
    do
    :: _pid == WORKER -> break
    :: else ->
        find_stragglers();
        when(seen) break fi;
        await(WORTH_ANOTHER_LOOK)
    od;
    do
    :: load(seen, QUIET(SPARE), ORDER(ACQUIRE, stopped_quiet_acquire));
       when(seen) break fi;
       await(LATEST_IS(QUIET(SPARE), != 0))
    od;
    seen = 0;
    stopped = true;
    touch(GOROUTINE(WORKER), "a goroutine's memory");
    touch(GOROUTINE(SPARE), "a goroutine's memory");
    check(_pid == WORKER || at_rest[WORKER] || LATEST_IS(BLOCKING, != 0),
          "a stopped thread had no saved registers")
}

inline resume() {
    change_epoch((WITHOUT(resume_release) -> SEQ_CST - RELEASE : SEQ_CST));
    stopped = false;
    stops_world = false;
    when(_pid == WORKER) store(STOPS_WORLD, false, RELAXED) fi
}
