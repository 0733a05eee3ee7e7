/* Locks, condition variables, wait groups, semaphores, once, and waiting on a word. Each is ready
 * when zeroed. A wait that returns an int obeys the caller's scope; the others ignore it. */
#ifndef GORO_SYNC_H
#define GORO_SYNC_H

#include <goro/common.h>

/* A lock that is not recursive and has no owner: anyone may unlock it. A waiter spins briefly, then
 * parks; once it has waited a millisecond, the lock is handed straight to it. */
typedef struct goro_mutex {
    uint64_t reserved[4];
} goro_mutex;

/* Lock and unlock a mutex. Unlocking what is not locked is fatal. goro_mutex_trylock never waits,
 * and returns whether it took the lock. */
GORO_API void goro_mutex_lock(goro_mutex *mutex);
GORO_API bool goro_mutex_trylock(goro_mutex *mutex);
GORO_API void goro_mutex_unlock(goro_mutex *mutex);

/* As goro_mutex_lock, but a scope can end the wait. Returns 0 holding the lock, or what
 * goro_cancelled does without it. */
GORO_API int goro_mutex_lock_cancellable(goro_mutex *mutex);

/* A lock for one writer or many readers, which starves neither. A waiting writer holds back new
 * readers, so a reader must not lock it twice. While writes are rare, readers on different Ps write
 * to no shared cache line. */
typedef struct goro_rwmutex {
    uint64_t reserved[10];
} goro_rwmutex;

/* Lock and unlock for writing. Unlocking what is not locked for writing is fatal. */
GORO_API void goro_rwmutex_lock(goro_rwmutex *rwmutex);
GORO_API bool goro_rwmutex_trylock(goro_rwmutex *rwmutex);
GORO_API void goro_rwmutex_unlock(goro_rwmutex *rwmutex);

/* Lock and unlock for reading. Unlocking what is not locked for reading is fatal. */
GORO_API void goro_rwmutex_rlock(goro_rwmutex *rwmutex);
GORO_API bool goro_rwmutex_tryrlock(goro_rwmutex *rwmutex);
GORO_API void goro_rwmutex_runlock(goro_rwmutex *rwmutex);

/* As goro_rwmutex_lock and goro_rwmutex_rlock, but a scope can end the wait. They return 0 holding
 * the lock, or what goro_cancelled does without it. The lock must outlive a writer's call, even one
 * that has been cancelled. */
GORO_API int goro_rwmutex_lock_cancellable(goro_rwmutex *rwmutex);
GORO_API int goro_rwmutex_rlock_cancellable(goro_rwmutex *rwmutex);

/* A condition variable. It may be freed once a broadcast has returned, even if some of its waiters,
 * woken or cancelled, have not. */
typedef struct goro_cond {
    uint64_t reserved[4];
} goro_cond;

/* Unlocks the mutex, waits for a signal, and locks the mutex again. It never wakes spuriously.
 * Returns 0 or what goro_cancelled does, always holding the mutex. A cancelled wait uses up no
 * signal. */
GORO_API int goro_cond_wait(goro_cond *cond, goro_mutex *mutex);

/* Wake the longest waiter, or all of them. The caller need not hold the mutex. */
GORO_API void goro_cond_signal(goro_cond *cond);
GORO_API void goro_cond_broadcast(goro_cond *cond);

/* A wait group: a count of unfinished work. It can be used again once its waits have returned. */
typedef struct goro_wg {
    uint64_t reserved[4];
} goro_wg;

/* Add delta to the count, or subtract one. At zero every waiter wakes. A count below zero or above
 * INT_MAX is fatal. */
GORO_API void goro_wg_add(goro_wg *wg, int delta);
GORO_API void goro_wg_done(goro_wg *wg);

/* Waits until the count is zero. */
GORO_API void goro_wg_wait(goro_wg *wg);

/* As goro_wg_wait, but a scope can end the wait. Returns 0, or what goro_cancelled does; the work
 * then goes on, and the group must outlive it. */
GORO_API int goro_wg_wait_cancellable(goro_wg *wg);

/* Starts fn(arg) as a goroutine, outside every scope, that the group counts until it has ended.
 * Returns what goro_go does; a failure leaves the count as it was. */
GORO_API int goro_wg_go(goro_wg *wg, void (*fn)(void *), void *arg);

/* A weighted semaphore: a number of units, such as connections or bytes, that callers borrow.
 * Waiters are served in order, so a large request holds back smaller ones behind it. A zeroed one
 * has no units until goro_sem_resize. */
typedef struct goro_sem {
    size_t size; /* set only by GORO_SEM_INIT and goro_sem_resize */
    uint64_t reserved[5];
} goro_sem;

/* The initialiser of a semaphore of that many units. */
#define GORO_SEM_INIT(size)                                                                        \
    {                                                                                              \
        (size),                                                                                    \
        {                                                                                          \
            0, 0, 0, 0, 0                                                                          \
        }                                                                                          \
    }

/* Waits for n units. Returns 0 holding them. Otherwise it holds none, and returns what
 * goro_cancelled does, or -EINVAL if sem is NULL or n is above its size. */
GORO_API int goro_sem_acquire(goro_sem *sem, size_t n);

/* Takes n units if they are free and nobody waits, and returns whether it did. */
GORO_API bool goro_sem_try_acquire(goro_sem *sem, size_t n);

/* Gives n units back, from any goroutine or thread. More than are held is fatal. */
GORO_API void goro_sem_release(goro_sem *sem, size_t n);

/* Sets the number of units, at any time. Units that are held stay so. */
GORO_API void goro_sem_resize(goro_sem *sem, size_t size);

/* Something to be done once. */
typedef struct goro_once {
    uint64_t reserved[4];
} goro_once;

/* The first call runs fn(arg), which must return; no call returns before it has. */
GORO_API void goro_once_do(goro_once *once, void (*fn)(void *), void *arg);

/* A futex for goroutines and threads, to build other primitives from. If the aligned 32-bit word
 * holds `expected`, waits for goro_wake on its address; the check and the wait are one step.
 * Returns 0 when woken or if it holds something else, -EAGAIN after the timeout, what
 * goro_cancelled does, or -EINVAL if word is NULL or not aligned. */
GORO_API int goro_wait_on(const void *word, uint32_t expected, int64_t timeout);

/* Wakes up to n of the word's waiters, oldest first, and returns how many; INT_MAX wakes all. It
 * does not touch the word, which may have been freed. Returns -EINVAL if n is negative, or word is
 * NULL or not aligned. */
GORO_API int goro_wake(const void *word, int n);

#endif
