/* What the files of goro-gc share. */
#pragma once

#include <stdbool.h>

/* Whether the calling thread is one that runs goroutines, and that Boehm therefore leaves alone. */
bool goro_gc_runs_goroutines(void);

/* After GC_INIT: has Boehm's signal suspend each plain thread on its own stack, even one that was
 * in goro_call_with_stack or a generator. */
void goro_gc_wrap_suspend_handler(void);

/* After GC_INIT, so that Boehm's own handler comes first in a child. */
void goro_gc_watch_forks(void);
