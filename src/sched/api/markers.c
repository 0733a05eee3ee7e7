/* Marking on all cores while the world is stopped.
 *
 * The markers are threads of their own. The Ms cannot serve: a stopped one may sit in a signal
 * handler, on top of any of the program's code, and an idle P may have no M at all. Nor can a
 * thread start during a stop, since pthread_create takes malloc's lock. */
#include "core/sanitizer/sanitizer.h"
#include "os/cpus.h"
#include "os/sanitizer/sanitizer_api.h"
#include "os/thread.h"
#include "sched/policy/tuning.h"
#include "sched/run/gate.h"
#include "sched/state/quiet.h"

#include <goro/collect.h>

#include <pthread.h>

/* Both fields are futexes. */
typedef struct Helper {
    _Atomic uint32_t tid;     /* 0 until the thread has started */
    _Atomic uint32_t has_job; /* set by the stopper, cleared by the helper */
} Helper;

/* The markers from number 1 on. Number 0 is whoever has stopped the world. */
static Helper helpers[MAX_PROCS - 1];
static _Atomic int helper_count; /* written under `starting` */
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;

/* Written by the stopper while no helper has a job. */
static struct {
    goro_marker mark;
    void *arg;
    int markers;
    _Atomic uint32_t unfinished; /* a futex */
} job;

/* ThreadSanitizer ignores goro's own threads, but should check the program's marking. */
static void run_job(int index)
{
    sanitizer_ignore_end();
    if (under_tsan())
        tsan_acquire(&job.mark);
    job.mark(index, job.markers, job.arg);
    if (under_tsan())
        tsan_release(&job.markers);
    sanitizer_ignore_begin();
}

static void helper_main(Machine *unused)
{
    (void)unused;
    os_thread_set_name("goro-marker");
    int number = LOAD_RELAXED(&helper_count);
    Helper *self = &helpers[number];
    /* Release: pairs with the load in start_helper, which then changes the count. */
    STORE_RELEASE(&self->tid, (uint32_t)os_thread_id());
    futex_wake(&self->tid, 1);
    for (;;) {
        /* Acquire: pairs with the store in goro_run_markers. */
        while (!atomic_exchange_explicit(&self->has_job, 0, memory_order_acquire))
            futex_wait(&self->has_job, 0, NEVER);
        run_job(number + 1);
        /* Release: pairs with the load in goro_run_markers. */
        if (atomic_fetch_sub_explicit(&job.unfinished, 1, memory_order_release) == 1)
            futex_wake(&job.unfinished, 1);
    }
}

static bool start_helper(void)
{
    Helper *helper = &helpers[LOAD_RELAXED(&helper_count)];
    if (os_thread_start(helper_main, NULL) != 0)
        return false;
    while (!LOAD_ACQUIRE(&helper->tid))
        futex_wait(&helper->tid, 0, NEVER);
    ADD_RELAXED(&helper_count, 1);
    return true;
}

int goro_start_markers(int n)
{
    if (n < 0 || n > MAX_PROCS)
        return -EINVAL;
    if (world_is_stopped_by(goroutine_current()->m))
        return -EPERM;
    if (n == 0) {
        int procs = goro_maxprocs(0);
        int cpus = os_cpu_allowance();
        n = procs < cpus ? procs : cpus;
    }
    pthread_mutex_lock(&starting);
    while (LOAD_RELAXED(&helper_count) + 1 < n && start_helper()) {
    }
    int markers = LOAD_RELAXED(&helper_count) + 1;
    pthread_mutex_unlock(&starting);
    return markers < n ? -EAGAIN : markers;
}

int goro_run_markers(goro_marker mark, void *arg)
{
    if (!mark)
        return -EINVAL;
    if (!world_is_stopped_by(goroutine_current()->m))
        return -EPERM;
    int count = LOAD_RELAXED(&helper_count);
    job.mark = mark;
    job.arg = arg;
    job.markers = count + 1;
    STORE_RELAXED(&job.unfinished, (uint32_t)count);
    edge_release(&job.mark);
    for (Helper *helper = helpers; helper < helpers + count; helper++) {
        STORE_RELEASE(&helper->has_job, 1);
        futex_wake(&helper->has_job, 1);
    }
    mark(0, count + 1, arg);
    for (uint32_t left; (left = LOAD_ACQUIRE(&job.unfinished)) != 0;)
        futex_wait(&job.unfinished, left, NEVER);
    edge_acquire(&job.markers);
    return 0;
}
