/* goro_parallel_for: a scope, in which the caller and a child for each further P take ranges from
 * one counter. The ranges shrink as the work runs out, so that all finish together however uneven
 * it is. Each who starts while work remains starts two more, so a short or nested loop makes few.
 */
#include "sched/api/spawn.h"
#include "sched/state/sched.h"
#include "sync/mutex.h"
#include "sync/scope.h"

#include <goro/sched.h>
#include <goro/task.h>

enum {
    /* No range is more than a quarter of a worker's share of what is left, */
    SHARES_PER_WORKER = 4,
    /* or much less than this fraction of its share of the whole: taking one moves a cache line. */
    FINEST_PER_WORKER = 64,
    HELPERS_EACH = 2
};

typedef struct Loop {
    int (*fn)(size_t begin, size_t end, void *arg);
    void *arg;
    size_t n;
    size_t workers;
    size_t smallest; /* range */
    uintptr_t creator_pc;
    goro_scope scope;
    _Alignas(CACHE_LINE) _Atomic size_t next; /* the first index that nobody has taken */
    _Atomic size_t started;                   /* workers, the caller included */
    _Atomic size_t working;                   /* helpers that have begun to run and not finished */
} Loop;

static bool take_range(Loop *loop, size_t *begin, size_t *end)
{
    *begin = LOAD_RELAXED(&loop->next);
    do {
        size_t left = loop->n - *begin;
        if (left == 0)
            return false;
        size_t size = left / (loop->workers * SHARES_PER_WORKER);
        size = size > loop->smallest ? size : loop->smallest;
        *end = *begin + (size < left ? size : left);
    } while (!atomic_compare_exchange_weak_explicit(&loop->next, begin, *end, memory_order_relaxed,
                                                    memory_order_relaxed));
    return true;
}

static int help(void *arg);

/* If one cannot be started, the others do its share. */
static void recruit(Loop *loop)
{
    for (int i = 0; i < HELPERS_EACH && LOAD_RELAXED(&loop->next) < loop->n; i++) {
        if (atomic_fetch_add_explicit(&loop->started, 1, memory_order_relaxed) >= loop->workers)
            return;
        scope_spawn_child(&loop->scope, help, loop, NULL, loop->creator_pc);
    }
}

static int work(Loop *loop)
{
    size_t begin, end;
    for (bool first = true; take_range(loop, &begin, &end); first = false) {
        int result = goro_cancelled();
        if (result != 0)
            return result;
        if (first)
            recruit(loop);
        result = loop->fn(begin, end, loop->arg);
        if (result != 0)
            return result;
    }
    return 0;
}

static int help(void *arg)
{
    Loop *loop = arg;
    atomic_fetch_add_explicit(&loop->working, 1, memory_order_relaxed);
    int result = work(loop);
    atomic_fetch_sub_explicit(&loop->working, 1, memory_order_relaxed);
    return result;
}

int goro_parallel_for(size_t n, int (*fn)(size_t begin, size_t end, void *arg), void *arg)
{
    if (!fn)
        return -EINVAL;
    Loop loop = {.fn = fn, .arg = arg, .n = n, .creator_pc = CALLER_PC(), .started = 1};
    loop.workers = (size_t)goro_maxprocs(0);
    loop.smallest = n / (loop.workers * FINEST_PER_WORKER) + 1;
    goro_scope_begin(&loop.scope, GORO_FOREVER);
    Scope *scope = CONTAINER_OF(goroutine_current()->cancel, Scope, token);
    int result = work(&loop);
    Goroutine *self = runtime_enter();
    if (result != 0)
        scope_fail(self, scope, result);
    runtime_leave(self);
    return goro_scope_end(&loop.scope);
}
