/* Timers in exact order, earliest at the root, as a leftist heap: no rightmost path is longer than
 * log2 of the size, and only those are walked. So each single operation is short, which a pairing
 * heap promises only on average. */
#pragma once

#include "core/timer.h"

void timer_tree_add(Timer **root, Timer *timer);
void timer_tree_remove(Timer **root, Timer *timer);
