/* Ending a time slice.
 *
 * sysmon sets REQUEST_PREEMPT and has SIGURG sent. The thread acts at its next safe point: in the
 * handler if it is in the program's code, else as it leaves the runtime. There are two endings. By
 * default the goroutine keeps its thread, which sleeps while the P goes to another; C code cannot
 * tell this from the kernel's own preemption. A GORO_MIGRATE goroutine leaves the thread and joins
 * the global queue, as in Go. */
#pragma once

#include "sched/state/machine.h"

/* sysmon: asks m to end the time slice numbered `run`. */
void preempt_request(Machine *m, uint32_t run);

/* The rest is for the thread itself, inside the runtime and holding a P. */

/* Clears the request. Returns false if it was meant for an earlier slice. */
bool preempt_accept(Machine *m);

void preempt_keeping_thread(Goroutine *self);

bool preempt_may_migrate(const Goroutine *self);
void preempt_migrating(Goroutine *self);

/* From the handler: has the interrupted code migrate, if that is safe where it stands. */
bool preempt_inject_migration(Goroutine *self, ucontext_t *context);
