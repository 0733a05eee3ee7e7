/* The Boehm collector for goroutines: the library goro-gc. This header brings <gc/gc.h>, set up for
 * threads, so include it before any of Boehm's own. */
#ifndef GORO_GC_H
#define GORO_GC_H

#include <goro/common.h>

#ifndef GC_THREADS
#define GC_THREADS
#endif
#include <gc/gc.h>
#include <signal.h>

/* Call it first in main, in place of GC_INIT. From then on goroutines and threads may use Boehm's
 * ordinary calls, and all that goro_visit_roots shows is a root. A collection does not wait
 * for a goroutine between goro_block_begin and goro_block_end, so there it must not allocate, or
 * move pointers to collected objects. Returns 0, also if it has been called before, or -EBUSY if a
 * goroutine has been started or goro_wrap_threads has been called. */
GORO_API int goro_gc_init(void);

/* This header puts these in place of GC_do_blocking and GC_call_with_gc_active, which know only a
 * thread's own stack. In a goroutine, or on an added stack, they just call fn(arg). */
GORO_API void *goro_gc_do_blocking(GC_fn_type fn, void *arg);
GORO_API void *goro_gc_call_with_gc_active(GC_fn_type fn, void *arg);
#define GC_do_blocking goro_gc_do_blocking
#define GC_call_with_gc_active goro_gc_call_with_gc_active

#ifdef SIG_BLOCK
/* This header puts this in place of pthread_sigmask, as Boehm's does with its own. It never blocks
 * the signal that stops the caller for a collection: in a goroutine, SIGURG. */
GORO_API int goro_gc_pthread_sigmask(int how, const sigset_t *signals, sigset_t *old_mask);
#undef pthread_sigmask
#define pthread_sigmask goro_gc_pthread_sigmask
#endif

#endif
