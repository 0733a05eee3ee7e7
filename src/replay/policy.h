/* Who runs next in deterministic mode. An odd seed picks uniformly at every step. An even one uses
 * probabilistic concurrency testing (Burckhardt et al., 2010): each contender has a random
 * priority, the highest runs, and at a few random steps the one that is running drops below the
 * rest.
 *
 * All of it is under sched.lock. */
#pragma once

#include "core/goroutine.h"

void policy_setup(uint64_t seed);

/* Adds a goroutine, or a plain thread's g0, to those that are ready. */
void policy_add(Goroutine *g);
bool policy_has_ready(void);

/* Removes the one to run next; NULL if none is ready. */
Goroutine *policy_take(void);

/* At a step: returns `running`, or adds it and takes another. If `reluctant`, it switches only as
 * often as fairness needs. */
Goroutine *policy_step(Goroutine *running, bool reluctant);

/* It has said that it waits for others, so it goes below them. */
void policy_note_yield(const Goroutine *g);

/* Random bits for the choices of select. */
uint64_t policy_draw(void);
