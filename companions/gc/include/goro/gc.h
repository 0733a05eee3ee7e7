/* The Boehm collector for goroutines: the library goro-gc. This header brings <gc/gc.h>, set up for
 * threads, so include it before any of Boehm's own. */
#ifndef GORO_GC_H
#define GORO_GC_H

#include <goro/common.h>

#ifndef GC_THREADS
#define GC_THREADS
#endif
#include <gc/gc.h>

/* Call it first in main, in place of GC_INIT. From then on goroutines and threads may use Boehm's
 * ordinary calls, and all that goro_visit_roots shows is a root. Between goro_block_begin and
 * goro_block_end, which takes the place of GC_do_blocking, a goroutine must not allocate, or move
 * pointers to collected objects. Returns 0, also if it has been called before, or -EBUSY if a
 * goroutine has been started or goro_wrap_threads has been called. */
GORO_API int goro_gc_init(void);

#endif
