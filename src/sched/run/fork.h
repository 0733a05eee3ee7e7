/* The child of a fork.
 *
 * Before fork returns, the child puts goro's static variables back to their initial values
 * (base/fork.h). That takes no lock and calls no malloc, so a child that
 * only calls exec is safe. The parent does nothing at all.
 *
 * The rest waits until the child starts the runtime again. The parent's records and stacks stay
 * mapped for good, since channels and locks may still list their waiters. Each such wait is closed,
 * so that a waker passes over it as over one that has timed out.
 *
 * The thread that forked, the heir, goes on as a plain thread with a new record. It keeps the
 * scopes that it had begun, its local storage and its labels. If it was running a goroutine, the
 * forker, it stays on that stack, and ends when the forker's function returns. */
#pragma once

#include "sched/state/machine.h"

/* Once, before any static variable has changed. Returns 0 or a negative errno. */
int fork_setup(void);

/* As the runtime starts: before anything else, and once `settings` is filled. */
void fork_note_start(void);
void fork_carry_settings(void);

/* Whether the caller is an heir that has no record yet. */
bool fork_has_heir(void);

/* For each thread that has just got its record, outside the runtime. */
void fork_hand_over(Machine *m);

/* For a goroutine whose function has returned. It does not return to a forker in the child. */
void fork_end_if_forker(Goroutine *self);
