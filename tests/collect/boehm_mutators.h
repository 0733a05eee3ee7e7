/* Goroutines and threads that keep collected objects in every way that goro offers, and check them.
 */
#pragma once

#include <goro/gc.h>

#include "support.h"

#include <goro/generator.h>
#include <goro/stack.h>

/* A list whose every word can be checked. Boehm overwrites the first word of what it frees, and
 * clears the rest when it hands it out again. */
typedef struct Cell {
    struct Cell *next;
    long seed;
    long rest; /* how many cells follow */
} Cell;

Cell *new_list(long seed);
void check_list(const Cell *list, long seed);

/* Runs the mutators until there have been that many more collections. Returns how many times a
 * GORO_MIGRATE goroutine was moved to another thread. */
long mutate_during(long collections);
