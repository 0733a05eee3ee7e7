/* Scopes: cancellation, deadlines and groups of goroutines, with no context to pass around.
 *
 * Scopes nest, and cancellation and deadlines flow inward. Inside a cancelled or expired scope,
 * send, receive, select, sleep, I/O, the _cancellable calls and the waits for conditions,
 * semaphores, tasks and words return what goro_cancelled does, even if they could proceed. Plain
 * locking, goro_wg_wait, try_ calls, select with timeout 0 and closing ignore cancellation.
 * goro_go, goro_spawn and goro_wg_go start outside every scope. */
#ifndef GORO_SCOPE_H
#define GORO_SCOPE_H

#include <goro/goroutine.h>

/* A scope. Once it has ended it may be begun again, or freed. */
typedef struct goro_scope {
    uint64_t reserved[24];
} goro_scope;

/* Puts the caller inside the scope until goro_scope_end. It expires after the timeout, which may be
 * GORO_FOREVER; 0 has already expired. */
GORO_API void goro_scope_begin(goro_scope *scope, int64_t timeout);

/* As goro_scope_begin, for clean-up: outer scopes do not reach in. */
GORO_API void goro_scope_begin_shielded(goro_scope *scope, int64_t timeout);

/* As goro_scope_begin, around a setjmp or a call that makes one, such as lua_pcall. Ending this
 * scope first cancels and ends those that a longjmp has left open inside it, and stops the hooks
 * that the caller has left set, which must not be used again. End it as soon as the jump lands.
 * The children of a skipped scope run until then, and must not point into the skipped frames. */
GORO_API void goro_scope_begin_catching(goro_scope *scope, int64_t timeout);

/* Start fn(arg) as a child inside the scope, even a cancelled one. A result other than 0 cancels
 * the scope. Children may add children while goro_scope_end waits. They return what goro_spawn
 * does, and -EINVAL if the scope has not begun or has ended. */
GORO_API int goro_scope_go(goro_scope *scope, int (*fn)(void *), void *arg);
GORO_API int goro_scope_spawn(goro_scope *scope, int (*fn)(void *), void *arg,
                              const goro_attr *attr);

/* From now on, starting a child waits while n are alive; SIZE_MAX is no limit. Such a start may
 * change threads, and returns what goro_cancelled does if the caller's scope ends the wait. A child
 * that waits to start another keeps its own place. Returns 0, or -EINVAL if the scope has not begun
 * or has ended. */
GORO_API int goro_scope_limit(goro_scope *scope, size_t n);

/* Cancels the scope and those inside it, from any goroutine or thread. It does nothing on a zeroed
 * or ended scope. It is deliberate: for this scope, the -ECANCELED that it causes counts as 0. */
GORO_API void goro_scope_cancel(goro_scope *scope);

/* Waits for the children and leaves the scope. Returns the first child's result other than 0.
 * Failing that, it returns the reason if a call inside was cut short or goro_cancelled gave one, so
 * that truncated work never looks complete; else 0. An inner scope's own deadline or failure is
 * reported by that scope alone.
 *
 * Scopes end in the goroutine that began them, innermost first, before it returns. Anything else is
 * fatal. */
GORO_API int goro_scope_end(goro_scope *scope);

/* Why the caller should stop: -ECANCELED, -ETIMEDOUT, or 0 if it need not. The first reason
 * stays. */
GORO_API int goro_cancelled(void);

/* The time until the caller's deadline, to pass to a library's own timeout: GORO_FOREVER if there
 * is none, and 0 once the scope is cancelled or has expired. Asking does not count as cut short. */
GORO_API int64_t goro_time_left(void);

/* A call that waits for a scope to be cancelled. Once stopped it may be set again, or freed. */
typedef struct goro_cancel_hook {
    uint64_t reserved[4];
} goro_cancel_hook;

/* Runs fn(arg) once, as a goroutine outside every scope, when the caller's innermost scope is
 * cancelled or expires; at once if it already has. If the caller is in no scope, fn never runs.
 * goro_on_cancel_stop must follow before that scope ends; anything else is fatal. Returns 0,
 * -EINVAL if hook or fn is NULL, or -ENOMEM; after an error fn never runs. */
GORO_API int goro_on_cancel(goro_cancel_hook *hook, void (*fn)(void *), void *arg);

/* Returns true if fn will never run. Otherwise it waits, even in a cancelled scope, until fn has
 * returned, and returns false. A further call gives the same answer. From fn itself it only returns
 * false, and stops nothing. */
GORO_API bool goro_on_cancel_stop(goro_cancel_hook *hook);

#endif
