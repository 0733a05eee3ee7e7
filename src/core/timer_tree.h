/* Timers in exact order, earliest at the root, as a leftist heap: no rightmost path is longer than
 * log2 of the size, and only those are walked. So each single operation is short, which a pairing
 * heap promises only on average. */
#pragma once

#include "core/timer.h"

/* Zeroed is empty. */
typedef struct TimerTree {
    Timer *root;
    Timer *newest; /* the last to be added, or NULL if that has left */
} TimerTree;

void timer_tree_add(TimerTree *tree, Timer *timer);
void timer_tree_remove(TimerTree *tree, Timer *timer);
