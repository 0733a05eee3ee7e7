/* Counts the locks of libc's that a thread holds. Such a lock belongs to the thread, so a goroutine
 * that holds one keeps its thread.
 *
 * Each wrapper sets the count from what it was before the call, so that it is right even if the
 * call passes through another wrapper, as in a static musl, whose flockfile calls ftrylockfile. */
#include "sched/run/held_locks.h"

#include "os/wrap.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <threads.h>

typedef struct Held {
    Machine *m; /* NULL on a thread that has never called goro */
    unsigned count;
} Held;

ALWAYS_INLINE Held held_now(void)
{
    Machine *m = machine_current();
    return (Held){m, m ? m->libc_locks : 0};
}

ALWAYS_INLINE void count_taken(Held before)
{
    if (before.m) {
        before.m->libc_locks = before.count + 1;
        before.m->bound = true;
    }
}

/* The count is 0 if another thread took the lock, or this one before it had a record. */
ALWAYS_INLINE void count_released(Held before)
{
    if (before.count) {
        before.m->libc_locks = before.count - 1;
        machine_update_bound(before.m);
    }
}

ALWAYS_INLINE void note_awaiting(Held before, bool awaiting)
{
    if (before.m)
        STORE_RELAXED(&before.m->awaits_mutex, awaiting);
}

void held_locks_enter(void)
{
    count_taken(held_now());
}

void held_locks_leave(void)
{
    count_released(held_now());
}

/* The body of a wrapper whose call gives 0 (or thrd_success) if it has taken the lock. A robust
 * mutex whose owner has died is taken too. */
#define TAKE(call)                                                                                 \
    Held before = held_now();                                                                      \
    int result = call;                                                                             \
    if (result == 0 || result == EOWNERDEAD)                                                       \
        count_taken(before);                                                                       \
    return result

/* As TAKE, for a call that may sleep on a mutex; sysmon treats such threads apart. */
#define AWAIT(call)                                                                                \
    Held before = held_now();                                                                      \
    note_awaiting(before, true);                                                                   \
    int result = call;                                                                             \
    note_awaiting(before, false);                                                                  \
    if (result == 0 || result == EOWNERDEAD)                                                       \
        count_taken(before);                                                                       \
    return result

#define RELEASE(call)                                                                              \
    Held before = held_now();                                                                      \
    int result = call;                                                                             \
    if (result == 0)                                                                               \
        count_released(before);                                                                    \
    return result

_Static_assert(thrd_success == 0, "TAKE and RELEASE serve both kinds of call");

LIBC_WRAPPER(int, pthread_mutex_lock, pthread_mutex_t *mutex)
{
    AWAIT(WRAPPED(pthread_mutex_lock)(mutex));
}

LIBC_WRAPPER(int, pthread_mutex_trylock, pthread_mutex_t *mutex)
{
    TAKE(WRAPPED(pthread_mutex_trylock)(mutex));
}

LIBC_WRAPPER(int, pthread_mutex_timedlock, pthread_mutex_t *mutex, const struct timespec *until)
{
    AWAIT(WRAPPED(pthread_mutex_timedlock)(mutex, until));
}

LIBC_WRAPPER(int, pthread_mutex_unlock, pthread_mutex_t *mutex)
{
    RELEASE(WRAPPED(pthread_mutex_unlock)(mutex));
}

LIBC_WRAPPER(int, pthread_rwlock_rdlock, pthread_rwlock_t *lock)
{
    TAKE(WRAPPED(pthread_rwlock_rdlock)(lock));
}

LIBC_WRAPPER(int, pthread_rwlock_tryrdlock, pthread_rwlock_t *lock)
{
    TAKE(WRAPPED(pthread_rwlock_tryrdlock)(lock));
}

LIBC_WRAPPER(int, pthread_rwlock_wrlock, pthread_rwlock_t *lock)
{
    TAKE(WRAPPED(pthread_rwlock_wrlock)(lock));
}

LIBC_WRAPPER(int, pthread_rwlock_trywrlock, pthread_rwlock_t *lock)
{
    TAKE(WRAPPED(pthread_rwlock_trywrlock)(lock));
}

LIBC_WRAPPER(int, pthread_rwlock_timedrdlock, pthread_rwlock_t *lock, const struct timespec *until)
{
    TAKE(WRAPPED(pthread_rwlock_timedrdlock)(lock, until));
}

LIBC_WRAPPER(int, pthread_rwlock_timedwrlock, pthread_rwlock_t *lock, const struct timespec *until)
{
    TAKE(WRAPPED(pthread_rwlock_timedwrlock)(lock, until));
}

LIBC_WRAPPER(int, pthread_rwlock_unlock, pthread_rwlock_t *lock)
{
    RELEASE(WRAPPED(pthread_rwlock_unlock)(lock));
}

LIBC_WRAPPER(int, pthread_spin_lock, pthread_spinlock_t *lock)
{
    TAKE(WRAPPED(pthread_spin_lock)(lock));
}

LIBC_WRAPPER(int, pthread_spin_trylock, pthread_spinlock_t *lock)
{
    TAKE(WRAPPED(pthread_spin_trylock)(lock));
}

LIBC_WRAPPER(int, pthread_spin_unlock, pthread_spinlock_t *lock)
{
    RELEASE(WRAPPED(pthread_spin_unlock)(lock));
}

LIBC_WRAPPER(int, mtx_lock, mtx_t *mutex)
{
    AWAIT(WRAPPED(mtx_lock)(mutex));
}

LIBC_WRAPPER(int, mtx_trylock, mtx_t *mutex)
{
    TAKE(WRAPPED(mtx_trylock)(mutex));
}

LIBC_WRAPPER(int, mtx_timedlock, mtx_t *mutex, const struct timespec *until)
{
    AWAIT(WRAPPED(mtx_timedlock)(mutex, until));
}

LIBC_WRAPPER(int, mtx_unlock, mtx_t *mutex)
{
    RELEASE(WRAPPED(mtx_unlock)(mutex));
}

LIBC_WRAPPER(int, ftrylockfile, FILE *file)
{
    TAKE(WRAPPED(ftrylockfile)(file));
}

LIBC_WRAPPER(void, flockfile, FILE *file)
{
    Held before = held_now();
    WRAPPED(flockfile)(file);
    count_taken(before);
}

LIBC_WRAPPER(void, funlockfile, FILE *file)
{
    Held before = held_now();
    WRAPPED(funlockfile)(file);
    count_released(before);
}

#ifdef __GLIBC__
GLIBC_WRAPPER(int, pthread_mutex_clocklock, pthread_mutex_t *mutex, clockid_t clock,
              const struct timespec *until)
{
    AWAIT(WRAPPED(pthread_mutex_clocklock)(mutex, clock, until));
}

GLIBC_WRAPPER(int, pthread_rwlock_clockrdlock, pthread_rwlock_t *lock, clockid_t clock,
              const struct timespec *until)
{
    TAKE(WRAPPED(pthread_rwlock_clockrdlock)(lock, clock, until));
}

GLIBC_WRAPPER(int, pthread_rwlock_clockwrlock, pthread_rwlock_t *lock, clockid_t clock,
              const struct timespec *until)
{
    TAKE(WRAPPED(pthread_rwlock_clockwrlock)(lock, clock, until));
}

#else
/* A static musl retakes the mutex through its wrapper, having released it behind that. */
#define RETAKE(call)                                                                               \
    Held before = held_now();                                                                      \
    int result = call;                                                                             \
    if (before.m) {                                                                                \
        before.m->libc_locks = before.count;                                                       \
        machine_update_bound(before.m);                                                            \
    }                                                                                              \
    return result

MUSL_WRAPPER(int, pthread_cond_wait, pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    RETAKE(WRAPPED(pthread_cond_wait)(cond, mutex));
}

MUSL_WRAPPER(int, pthread_cond_timedwait, pthread_cond_t *cond, pthread_mutex_t *mutex,
             const struct timespec *until)
{
    RETAKE(WRAPPED(pthread_cond_timedwait)(cond, mutex, until));
}

MUSL_WRAPPER(int, cnd_wait, cnd_t *cond, mtx_t *mutex)
{
    RETAKE(WRAPPED(cnd_wait)(cond, mutex));
}

MUSL_WRAPPER(int, cnd_timedwait, cnd_t *cond, mtx_t *mutex, const struct timespec *until)
{
    RETAKE(WRAPPED(cnd_timedwait)(cond, mutex, until));
}

#endif
