/* Keeps a profile timer on every thread of the process, goro's or not. One timer for the whole
 * process would be simpler, but the kernel may give its signal to a thread that is in a call.
 * The two functions alternate, and are called outside the runtime. */
#pragma once

#include <stdint.h>

/* Returns 0, or a negative errno with no timer left. */
int thread_timers_start(int64_t period);
void thread_timers_stop(void);
