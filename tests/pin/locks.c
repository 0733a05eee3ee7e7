/* A goroutine that holds one of libc's locks keeps its thread. */
#include "support.h"

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <threads.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spinlock;
static mtx_t c11_mutex;
static const struct timespec far = {.tv_sec = INT32_MAX};

/* A name, how to take the lock, and how to release it. */
#define EACH_WAY(X)                                                                                \
    X(lock, pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex))                              \
    X(trylock, pthread_mutex_trylock(&mutex), pthread_mutex_unlock(&mutex))                        \
    X(timedlock, pthread_mutex_timedlock(&mutex, &far), pthread_mutex_unlock(&mutex))              \
    X(rdlock, pthread_rwlock_rdlock(&rwlock), pthread_rwlock_unlock(&rwlock))                      \
    X(tryrdlock, pthread_rwlock_tryrdlock(&rwlock), pthread_rwlock_unlock(&rwlock))                \
    X(timedrdlock, pthread_rwlock_timedrdlock(&rwlock, &far), pthread_rwlock_unlock(&rwlock))      \
    X(wrlock, pthread_rwlock_wrlock(&rwlock), pthread_rwlock_unlock(&rwlock))                      \
    X(trywrlock, pthread_rwlock_trywrlock(&rwlock), pthread_rwlock_unlock(&rwlock))                \
    X(timedwrlock, pthread_rwlock_timedwrlock(&rwlock, &far), pthread_rwlock_unlock(&rwlock))      \
    X(spin, pthread_spin_lock(&spinlock), pthread_spin_unlock(&spinlock))                          \
    X(tryspin, pthread_spin_trylock(&spinlock), pthread_spin_unlock(&spinlock))                    \
    X(c11, mtx_lock(&c11_mutex), mtx_unlock(&c11_mutex))                                           \
    X(c11_try, mtx_trylock(&c11_mutex), mtx_unlock(&c11_mutex))                                    \
    X(c11_timed, mtx_timedlock(&c11_mutex, &far), mtx_unlock(&c11_mutex))                          \
    X(file, (flockfile(stdin), 0), (funlockfile(stdin), 0))                                        \
    X(tryfile, ftrylockfile(stdin), (funlockfile(stdin), 0))                                       \
    EACH_CLOCK_WAY(X)

/* ThreadSanitizer knows these only in later versions. */
#define EACH_CLOCK_WAY(X)                                                                          \
    X(clockrdlock, pthread_rwlock_clockrdlock(&rwlock, CLOCK_MONOTONIC, &far),                     \
      pthread_rwlock_unlock(&rwlock))                                                              \
    X(clockwrlock, pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, &far),                     \
      pthread_rwlock_unlock(&rwlock))                                                              \
    X(clocklock, pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &far),                           \
      pthread_mutex_unlock(&mutex))

#define DEFINE_WAY(name, take, release)                                                            \
    static void holding_##name(void)                                                               \
    {                                                                                              \
        CHECK_EQ(take, 0);                                                                         \
        wait_here();                                                                               \
        CHECK_EQ(release, 0);                                                                      \
    }                                                                                              \
    static void after_##name(void)                                                                 \
    {                                                                                              \
        CHECK_EQ(take, 0);                                                                         \
        CHECK_EQ(release, 0);                                                                      \
        wait_here();                                                                               \
    }
EACH_WAY(DEFINE_WAY)

TEST_ONCE(every_way_to_lock_pins_until_the_unlock)
{
    CHECK_EQ(pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE), 0);
    CHECK_EQ(mtx_init(&c11_mutex, mtx_timed), thrd_success);
#define CHECK_WAY(name, take, release)                                                             \
    if (!test_is_under_tsan() || !strstr(#name, "clock")) {                                        \
        CHECK_EQ(stats_during_wait(holding_##name).pinned_by_lock, 1);                             \
        CHECK_EQ(pinned(stats_during_wait(after_##name)), 0);                                      \
    }
    EACH_WAY(CHECK_WAY)
}

static void holding_the_outer_of_two(void)
{
    pthread_mutex_lock(&recursive);
    pthread_mutex_lock(&recursive);
    pthread_mutex_unlock(&recursive);
    wait_here();
    CHECK_EQ(pthread_mutex_unlock(&recursive), 0);
}

TEST_ONCE(locks_nest_and_dumps_name_them)
{
    CHECK_EQ(stats_during_wait(holding_the_outer_of_two).pinned_by_lock, 1);
    CHECK_CONTAINS(dump_during_wait(), "pinned by a pthread or FILE lock");
}

static void after_failing_to_lock(void)
{
    CHECK_EQ(pthread_mutex_trylock(&mutex), EBUSY);
    CHECK_EQ(pthread_mutex_timedlock(&mutex, &(struct timespec){0}), ETIMEDOUT);
    wait_here();
}

TEST_ONCE(a_lock_that_was_not_taken_does_not_pin)
{
    pthread_mutex_lock(&mutex);
    CHECK_EQ(pinned(stats_during_wait(after_failing_to_lock)), 0);
    pthread_mutex_unlock(&mutex);
}

enum {
    WORKERS = 6,
    ROUNDS = 20
};
static atomic_int inside;

static void be_alone(long round)
{
    CHECK_EQ(inside++, 0);
    if (round % 2)
        goro_yield();
    else
        goro_sleep(50 * GORO_US);
    inside--;
}

static void take_turns(UNUSED void *arg)
{
    for (long round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(&recursive);
        be_alone(round);
        CHECK_EQ(pthread_mutex_unlock(&recursive), 0);
    }
}

TEST(a_recursive_mutex_excludes_across_waits)
{
    run_goroutines(WORKERS, take_turns);
}

static pthread_mutex_t robust;

static void end_while_holding(UNUSED void *arg)
{
    CHECK_EQ(pthread_mutex_lock(&robust), 0);
}

static void holding_what_the_dead_left(void)
{
    CHECK_EQ(pthread_mutex_lock(&robust), EOWNERDEAD);
    wait_here();
    CHECK_EQ(pthread_mutex_consistent(&robust), 0);
    CHECK_EQ(pthread_mutex_unlock(&robust), 0);
}

/* Or the next goroutine there would seem to own the lock. */
TEST_ONCE(a_goroutine_that_ends_with_a_lock_takes_its_thread_along)
{
    if (test_is_slow())
        test_skip("robust mutexes need the kernel itself, and no sanitizer");
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    CHECK_EQ(pthread_mutex_init(&robust, &attributes), 0);
    run_goroutines(1, end_while_holding);
    CHECK_EQ(stats_during_wait(holding_what_the_dead_left).pinned_by_lock, 1);
}

static int hold_in_main(UNUSED void *arg)
{
    int thread = thread_id();
    pthread_mutex_lock(&recursive);
    goro_sleep(GORO_MS);
    CHECK_EQ(thread_id(), thread);
    return pthread_mutex_unlock(&recursive);
}

TEST(the_main_goroutine_keeps_its_thread_too)
{
    IN_GOROUTINE(hold_in_main);
}

static FILE *stream;
static char written[WORKERS * ROUNDS * 2 + 1];

static ssize_t write_slowly(void *cookie, const char *bytes, size_t size)
{
    be_alone(0);
    strncat(cookie, bytes, size);
    return (ssize_t)size;
}

static void print_lines(UNUSED void *arg)
{
    for (int round = 0; round < ROUNDS; round++)
        CHECK(fputs("x\n", stream) >= 0);
}

TEST(a_cookie_stream_may_wait)
{
    if (test_is_under_tsan())
        test_skip("ThreadSanitizer does not see a FILE's lock");
    stream = fopencookie(written, "w", (cookie_io_functions_t){.write = write_slowly});
    CHECK_EQ(setvbuf(stream, NULL, _IOLBF, 0), 0);
    run_goroutines(WORKERS, print_lines);
    CHECK_EQ(fclose(stream), 0);
    CHECK_EQ(occurrences(written, "x\n"), WORKERS * ROUNDS);
}

static void without_preemption(void)
{
    goro_preempt_disable();
    wait_here();
    goro_preempt_enable();
}

TEST_ONCE(a_request_is_counted_apart)
{
    CHECK_EQ(stats_during_wait(without_preemption).pinned_by_request, 1);
}

static void with_a_locale(void)
{
    locale_t own = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t before = uselocale(own);
    wait_here();
    CHECK(uselocale(before) == own);
    freelocale(own);
}

static void after_a_locale(void)
{
    locale_t own = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    freelocale(uselocale(uselocale(own)));
    wait_here();
}

TEST_ONCE(a_threads_own_locale_pins)
{
    CHECK_EQ(stats_during_wait(with_a_locale).pinned_by_request, 1);
    CHECK_EQ(pinned(stats_during_wait(after_a_locale)), 0);
}
