/* Sending SIGURG so that goro's handler can tell it from the program's, and from Go's. */
#pragma once

#include "base/compiler.h"

#include <signal.h>

/* Sends it to a thread, having first made sure that goro's handler is installed. */
void os_sigurg_send(int tid);

/* A timer on the monotonic clock that sends it to a thread. Unlike a signal that is simply sent,
 * a timer's never merges with one that is pending. Returns the timer, or a negative errno. */
int os_sigurg_timer_create(int tid);
/* It rings once, after a delay of at least 1 ns. A delay of 0 stops it. */
void os_sigurg_timer_set(int timer, int64_t delay);
void os_sigurg_timer_delete(int timer);

/* Whether the signal came from one of the above. */
bool os_sigurg_is_marked(const siginfo_t *info);
