/* Finding the C++ runtime's per-thread state, which a switch saves and restores.
 *
 * In a program that began without C++, a thread's `exceptions` points to a placeholder. When a
 * plugin brings a runtime in, each thread looks its own state up the next time that it leaves
 * goro's runtime, since the first look-up may call malloc. A goroutine that resumes there before
 * then has its state restored to the placeholder, from where it is copied. */
#pragma once

#include "os/elf.h"
#include "sched/state/machine.h"

/* Follows the module's C++ runtime, if it is one and none is followed yet. One caller at a time. */
void exceptions_consider_runtime(const ElfImage *image);

/* The address of __gxx_personality_v0 in the runtime that is followed, or 0. */
uintptr_t exceptions_personality(void);
bool exceptions_came_late(void);

/* Outside the runtime, on m's own thread. */
void exceptions_catch_up(Machine *m);

static inline bool exceptions_are_followed(const Machine *m)
{
    return m->exceptions != &m->placeholder_exceptions;
}
