/* What the programs of docs/tour.md share. Each writes its trace to trace.json. */
#pragma once

#include <goro.h>

#include <stdatomic.h>

/* Each program defines these. scene runs in the goroutine "main", on that many Ps. */
extern const int procs;
void scene(void);

/* Starts a goroutine with that name. The trace ends when all have. */
void start(const char *name, void (*fn)(void));

/* Keeps the CPU busy, with no call to goro. */
void compute(int64_t duration);

/* Spins until `done` is set, with no call at all. */
void loop(void);
extern atomic_bool done;
