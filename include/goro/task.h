/* Tasks, which carry a result, and parallel loops. */
#ifndef GORO_TASK_H
#define GORO_TASK_H

#include <goro/chan.h>

/* A goroutine with a result. The handle lasts until goro_task_join. */
typedef struct goro_task goro_task;

/* Starts fn(arg) as a goroutine in a scope of its own, outside the caller's, and sets *task.
 * Returns 0, -EINVAL if task or fn is NULL, or -ENOMEM; after an error *task is NULL. */
GORO_API int goro_task_start(goro_task **task, void *(*fn)(void *), void *arg);

/* Waits until the task has ended, frees the handle, and returns what fn did; NULL for NULL. If the
 * caller's scope is cancelled or expires first, it cancels the task and goes on waiting. Every task
 * is joined once, after all other calls on it have returned. */
GORO_API void *goro_task_join(goro_task *task);

/* Waits until the task has ended, and stores what fn returned in *result unless that is NULL. Any
 * number may wait, any number of times. Returns 0, -EINVAL if task is NULL, or what goro_cancelled
 * does, and then the task runs on. */
GORO_API int goro_task_wait(goro_task *task, void **result);

/* Cancels the task's scope, even before it has begun to run. NULL does nothing. */
GORO_API void goro_task_cancel(goro_task *task);

/* A channel that is closed when the task ends, to select on; NULL for NULL. The task holds its
 * reference. */
GORO_API goro_chan *goro_task_chan(const goro_task *task);

/* Calls fn on disjoint ranges that cover 0..n, each from begin up to but not including end, and
 * returns when all have returned. It chooses the ranges, and runs them in the caller and on any
 * Ps. Loops may nest. Like a goroutine's function, fn must return: no longjmp may leave it.
 *
 * It behaves as a scope. The first result other than 0 cancels the calls under way, keeps the rest
 * from starting, and is returned. If the caller's scope stops the loop, it returns what
 * goro_cancelled does. Otherwise it returns 0, or -EINVAL if fn is NULL. */
GORO_API int goro_parallel_for(size_t n, int (*fn)(size_t begin, size_t end, void *arg), void *arg);

#endif
