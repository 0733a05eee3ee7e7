/* For those who write a garbage collector. goro_stop_world and goro_visit_roots are in
 * <goro/sched.h>; to use Boehm's collector, see <goro/gc.h>. */
#ifndef GORO_COLLECT_H
#define GORO_COLLECT_H

#include <goro/local.h>
#include <goro/sched.h>

/* For goro_wrap_threads: ignore GORO_MIGRATE from now on. That flag moves a goroutine anywhere in
 * the program's own code, which is unsafe inside an allocator that is linked into the program. */
#define GORO_WRAP_NO_MIGRATION 1U

/* Called on a thread that is about to run goroutines. It must call run(arg) once. */
typedef void (*goro_thread_wrapper)(void (*run)(void *), void *arg);

/* Has every thread run its goroutines inside wrap: each of goro's threads for all its life, and a
 * caller of goro_main for that call. A collector or a virtual machine registers the thread there.
 * wrap may block, but of goro's calls it may make only those allowed in a freeze. Returns 0,
 * -EINVAL for NULL or an unknown flag, or -EBUSY if there is a wrapper or such a thread already. */
GORO_API int goro_wrap_threads(goro_thread_wrapper wrap, unsigned flags);

/* A world stop for a conservative collector to make from inside its allocator, under its own lock.
 * Unlike goro_stop_world it also stops goroutines inside goro_preempt_disable or
 * goro_safepoints_only, which may be waiting for that lock, and it neither needs a P nor lets the
 * caller be preempted. In between, the only goro calls allowed are goro_visit_roots,
 * goro_visit_locals, goro_run_markers and goro_call_suspended. */
GORO_API void goro_freeze_world(void);
GORO_API void goro_thaw_world(void);

/* For a collector that suspends plain threads with a signal, and scans their own stacks: its
 * handler waits inside fn(arg), and the collecting thread scans inside it too. If the caller is a
 * plain thread in goro_call_with_stack or a generator, fn runs on the thread's own stack, and
 * meanwhile goro_visit_roots shows the added ones. Returns 0, -EINVAL if fn is NULL, or without
 * calling it -EAGAIN if the thread is busy inside goro or on a signal stack: signal it again
 * shortly. */
GORO_API int goro_call_suspended(void (*fn)(void *), void *arg);

/* While this is on, no signal preempts the calling goroutine or stops it for goro_stop_world. Both
 * happen only in its goro calls, so a precise collector needs to know where its pointers are only
 * there. It must call goro_safepoint in loops, and goro_block_begin before a call that blocks.
 * Returns the old setting. A new goroutine starts with it off; a plain thread is never stopped. */
GORO_API bool goro_safepoints_only(bool on);

/* Lets a pending preemption or world stop happen. Returns the address of a word that is 0 while
 * none is pending, so that a loop can poll with a load and a branch. Under goro_safepoints_only the
 * address holds until the caller's next goro call.
 *
 *     for (const volatile uint32_t *pending = goro_safepoint(); more; step())
 *         if (*pending)
 *             pending = goro_safepoint(); */
GORO_API const volatile uint32_t *goro_safepoint(void);

/* One more than the largest id that goro_proc_pin returns. */
#define GORO_PIN_IDS 1025

/* Returns the id of the caller's P, for an index into per-P data. Nobody else gets that id until
 * goro_proc_unpin, which takes it back. Meanwhile the caller is inside goro_preempt_disable, so
 * whoever has stopped the world may touch every P's data. If the caller blocks, its P runs others,
 * and those that call goro_proc_pin wait for the id. A nested call returns the same id. Plain
 * threads take turns at the last id, also during a stop. */
GORO_API int goro_proc_pin(void);
GORO_API void goro_proc_unpin(int id);

/* Called with a goroutine's id (0 for a plain thread), the place of its value, and the argument
 * given to goro_visit_locals. It may store another value there, but not NULL. */
typedef void (*goro_local_visitor)(uint64_t goroutine, void **value, void *arg);

/* Calls visit for every goroutine and plain thread that has a value for the key, such as the top of
 * a shadow stack. Returns 0, -EINVAL if key or visit is NULL, or -EPERM unless the caller has
 * stopped the world. */
GORO_API int goro_visit_locals(const goro_local *key, goro_local_visitor visit, void *arg);

/* Makes sure that goro_run_markers has at least n markers, the caller being one; 0 means one for
 * each P, but no more than there are CPUs. The others are threads that sleep between uses. Returns
 * how many markers there are, -EINVAL outside 0..1024, -EPERM if the caller has stopped the world,
 * or -EAGAIN if a thread could not start. */
GORO_API int goro_start_markers(int n);

/* Called with its marker's number, from 0, and how many markers there are. */
typedef void (*goro_marker)(int index, int count, void *arg);

/* Calls mark once on each marker, all at the same time, and returns when all have returned. The
 * caller is number 0, and is alone if goro_start_markers has not been called. mark may call only
 * what a signal handler may, and nothing of goro's. Returns 0, -EINVAL if mark is NULL, or -EPERM
 * unless the caller has stopped the world. */
GORO_API int goro_run_markers(goro_marker mark, void *arg);

#endif
