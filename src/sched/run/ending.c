#include "sched/run/ending.h"

#include "base/fork.h"
#include "base/time.h"
#include "core/goroutine_pool.h"
#include "os/clock.h"
#include "os/inherit.h"
#include "os/process.h"
#include "os/thread.h"
#include "sched/state/sched.h"

#include <pthread.h>
#include <stdlib.h>

#define LONGEST_PAUSE (200 * MILLISECOND)

enum {
    MAIN_HAS_ENDED = 1 << 0,
    HAS_THREADS = 1 << 1,
};

SURVIVES_FORK static pthread_key_t main_key; /* fixed by ending_setup */
static _Atomic unsigned facts;               /* whoever completes them starts the helper */

/* One that goro_after_func has yet to start counts too. */
static bool any_goroutine_remains(void)
{
    GoroutineCursor cursor = {0};
    for (const Goroutine *g; (g = goroutine_next(&cursor));) {
        if (!(g->flags & G_SYSTEM))
            return true;
    }
    return false;
}

static uint64_t goroutines_ended(void)
{
    uint64_t count = 0;
    /* Acquire: pairs with the store in goroutine_exit, so that what it started is seen too. */
    for (int id = 0; sched_proc(id); id++)
        count += LOAD_ACQUIRE(&sched_proc(id)->counters.ended);
    return count;
}

/* A thread that starts a goroutine and ends is caught by the second search. A goroutine that starts
 * either and ends moves the count. */
static bool program_has_ended(void)
{
    uint64_t ended = goroutines_ended();
    return !any_goroutine_remains() && os_threads_all(os_thread_is_own) == 1 &&
           !any_goroutine_remains() && goroutines_ended() == ended;
}

static void exit_when_ended(struct Machine *unused)
{
    (void)unused;
    os_thread_set_name("goro-exit");
    for (int64_t pause = MILLISECOND; !program_has_ended();) {
        os_sleep(pause);
        pause = time_min(2 * pause, LONGEST_PAUSE);
    }
    os_signal_set_mask(os_process_signal_mask()); /* for the program's exit handlers */
    exit(0);
}

static void note(unsigned fact)
{
    /* Acquire and release: the helper sees the runtime as its starter set it up. */
    unsigned known = atomic_fetch_or_explicit(&facts, fact, memory_order_acq_rel);
    if (known != ((MAIN_HAS_ENDED | HAS_THREADS) & ~fact))
        return;
    while (os_thread_start(exit_when_ended, NULL) != 0)
        os_sleep(LONGEST_PAUSE);
}

static void main_ends(void *unused)
{
    (void)unused;
    note(MAIN_HAS_ENDED);
}

int ending_setup(void)
{
    int error = pthread_key_create(&main_key, main_ends);
    if (!error)
        ending_watch_if_main();
    return -error;
}

void ending_watch_if_main(void)
{
    if (os_thread_id() == os_process_id())
        (void)pthread_setspecific(main_key, &main_key);
}

void ending_note_fork(void)
{
    STORE_RELAXED(&facts, 0);
    (void)pthread_setspecific(main_key, &main_key);
}

void ending_note_threads(void)
{
    note(HAS_THREADS);
}
