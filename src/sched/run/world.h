/* Stopping the world.
 *
 * A stop freezes threads, and leaves every P where it is. A thread is quiet while it sleeps in the
 * runtime; before it touches a goroutine again it checks for a stop. The stopper announces the stop
 * and then looks at `quiet`, the thread clears `quiet` and then looks for a stop, both in seq_cst
 * order, so one sees the other. Threads that are not quiet get REQUEST_STOP, and SIGURG if they are
 * in the program's code; they freeze at their next safe point. One in a declared blocking call
 * counts as stopped, since it freezes at the gate.
 *
 * goro_stop_world cannot succeed while a goroutine defers it. It then undoes the stop, waits as
 * sched/run/admission.h describes, and tries again. A forced stop overrides deferrers. */
#pragma once

#include "sched/state/quiet.h"

/* Answers REQUEST_STOP. */
void world_answer(Machine *m);

/* Whether m's goroutine is inside goro_preempt_disable, other than to stop the world itself. */
bool machine_disables_stops(const Machine *m);

COLD _Noreturn void world_refuse_wait(void);

/* For dumps and crash reports, from anywhere, even a signal handler or inside the runtime; self is
 * NULL on a thread with no record. It stops whom it can within `patience`, whatever they have
 * disabled. Returns false if another stop outlasted `turn_patience`; else call world_resume_forced.
 * Not for a thread that has already stopped the world. */
bool world_stop_forced(Machine *self, int64_t turn_patience, int64_t patience);
void world_resume_forced(Machine *self);

/* For a plain thread whose stack a dump may be reading: returns once no forced stop is on. */
void world_outwait_forced_stop(void);

/* During a stop: whether m has stopped, so that its goroutine's registers can be read. */
bool world_has_stopped(const Machine *m);
