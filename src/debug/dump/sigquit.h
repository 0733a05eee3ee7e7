/* GORO_DEBUG=sigquit=1: SIGQUIT writes a dump to standard error, and the program goes on. */
#pragma once

#include <stdbool.h>

/* Once, as the runtime starts. */
void sigquit_setup(void);

/* Whether that is the thread that writes the dumps. */
bool sigquit_owns_thread(int tid);
