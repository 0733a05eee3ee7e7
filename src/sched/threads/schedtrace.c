#include "sched/threads/schedtrace.h"

#include "base/hooks.h"
#include "base/settings.h"
#include "sched/state/sched.h"

#include <inttypes.h>
#include <stdio.h>

static void print_state(int64_t age)
{
    /* As many queues as one line of a warning holds. */
    char queues[512] = "";
    size_t length = 0;
    int id = 0;
    for (; id < sched_limit() && length < sizeof queues - 8; id++) {
        const RunQueue *queue = &sched_proc(id)->queue;
        length += (size_t)snprintf(queues + length, sizeof queues - length, id ? " %u" : "%u",
                                   run_queue_length(queue) + (LOAD_RELAXED(&queue->next) != NULL));
    }
    sched_lock();
    unsigned threads = sched.threads;
    unsigned idle_threads = LOAD_RELAXED(&sched.spare_count);
    unsigned suspended = 0;
    for (int work_class = 0; work_class < WORK_CLASSES; work_class++)
        suspended += sched.global[work_class].threads;
    size_t global = sched_global_goroutines();
    sched_unlock();
    warn("sched %" PRId64 "ms: procs=%d idleprocs=%d threads=%u spinning=%d idlethreads=%u "
         "suspended=%u global=%zu [%s%s]",
         age / MILLISECOND, LOAD_RELAXED(&sched.count), LOAD_RELAXED(&sched.idle_count), threads,
         LOAD_RELAXED(&sched.spinning), idle_threads, suspended, global, queues,
         id < sched_limit() ? " ..." : "");
}

int64_t schedtrace_tick(int64_t now)
{
    static int64_t start, due;
    if (!settings.schedtrace)
        return NEVER;
    if (!start)
        start = due = now;
    if (now >= due) {
        print_state(now - start);
        if (settings.scheddetail)
            hooks.print_sched_detail();
        due = time_after(time_max(due, now - settings.schedtrace / 2), settings.schedtrace);
    }
    return due;
}
