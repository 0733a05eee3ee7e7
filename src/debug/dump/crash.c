/* Reading symbols takes a while. Meanwhile the other goroutines must not act on whatever went
 * wrong, and no thread must end the process with another status or report; so the first thread to
 * crash stops the world, and holds up exit and later crashes. */
#include "debug/dump/crash.h"

#include "core/sanitizer/sanitizer.h"
#include "debug/common/unwind.h"
#include "debug/dump/dump.h"
#include "debug/dump/report.h"
#include "debug/trace/trace.h"
#include "os/clock.h"
#include "os/loader.h"
#include "os/module_list.h"
#include "os/spare_stack.h"
#include "os/thread.h"
#include "os/watchdog.h"
#include "sched/run/world.h"

#include <inttypes.h>
#include <unistd.h>

/* Short, since others may be waiting for a lock of the runtime's that we hold. */
#define STOP_PATIENCE (50 * MILLISECOND)
/* Standard error may be a full pipe, whose reader we have stopped. */
#define REPORT_LIMIT (20 * SECOND)

enum {
    DEEPEST_STACK = 1 << 20
};

typedef struct Blame {
    bool everyone;
    const Goroutine *g;
    const ucontext_t *context;
    uintptr_t last_skipped; /* the PC in `fatal` */
} Blame;

static _Thread_local Blame blame SIGNAL_SAFE_TLS;
/* A thread that has a fatal error, and the one that writes the report. They order nothing. */
static _Atomic int doomed_tid, reporter_tid;

void crash_begin(void)
{
    STORE_RELAXED(&doomed_tid, os_thread_id());
}

void crash_blame(const Goroutine *g, const ucontext_t *context)
{
    blame.g = g;
    blame.context = context;
}

void crash_blame_everyone(void)
{
    blame.everyone = true;
}

__attribute__((destructor)) static void outwait_report(void)
{
    int reporter = LOAD_RELAXED(&reporter_tid);
    if (!reporter)
        reporter = LOAD_RELAXED(&doomed_tid);
    if (!reporter || reporter == os_thread_id())
        return;
    for (int64_t until = os_now() + REPORT_LIMIT; os_now() < until;)
        os_sleep(until - os_now());
}

/* Returns the frames that matter: not the report's own, nor those below a goroutine's entry. */
static const uintptr_t *culprit_frames(uintptr_t *pcs, size_t *count)
{
    size_t depth = blame.context ? unwind_interrupted(blame.context, pcs, DEEPEST_STACK)
                                 : unwind_here(pcs, DEEPEST_STACK);
    size_t first = 0;
    for (size_t i = 0; !blame.context && !first && i < depth; i++)
        first = pcs[i] == blame.last_skipped ? i + 1 : 0;
    size_t end = depth;
    while (end > first && os_code_is_goro(pcs[end - 1]))
        end--;
    *count = (end > first ? end : depth) - first;
    return pcs + first;
}

static void print_culprit(const Goroutine *g)
{
    Snapshot snapshot = {0};
    Text text = {.fd = STDERR_FILENO};
    uintptr_t *room = store_take(&snapshot.store, DEEPEST_STACK * sizeof *room);
    size_t depth = 0;
    const uintptr_t *pcs = room ? culprit_frames(room, &depth) : NULL;
    if (g && snapshot_add(&snapshot, g, pcs, depth)) {
        report_groups(&text, &snapshot, ALL_FRAMES);
    } else {
        if (g && g->id)
            text_format(&text, "\ngoroutine %" PRIu64 "\n", g->id);
        else
            text_format(&text, "\nthread %d\n", os_thread_id());
        print_frames(&text, pcs, depth, ALL_FRAMES);
    }
    (void)text_flush(&text);
    store_free(&snapshot.store);
}

static void write_report(void *unused)
{
    (void)unused;
    int nobody = 0;
    if (!atomic_compare_exchange_strong_explicit(&reporter_tid, &nobody, os_thread_id(),
                                                 memory_order_relaxed, memory_order_relaxed)) {
        outwait_report(); /* at once, if it is our own report that has failed */
        return;
    }
    os_signal_block_all();
    os_signal_set_mask(os_signal_mask() &
                       ~(SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS)));
    sanitizer_crash_begins();
    trace_finish();
    if (blame.everyone) {
        (void)dump_everything(STDERR_FILENO);
        return;
    }
    int watchdog = os_watchdog_start(REPORT_LIMIT);
    const Machine *m = machine_current();
    if (!m || !world_is_stopped_by(m))
        (void)world_stop_forced(machine_current(), STOP_PATIENCE, STOP_PATIENCE);
    os_modules_hold(); /* for good */
    os_modules_copy();
    if (!blame.g && m)
        blame.g = LOAD_RELAXED(&m->current);
    print_culprit(blame.g);
    if (watchdog >= 0)
        os_watchdog_cancel(watchdog);
}

void crash_report(void)
{
    /* From here on the caller is not preempted, stopped or moved to another thread. */
    Machine *m = machine_current();
    if (m)
        STORE_RELAXED(&m->in_runtime, true);
    atomic_signal_fence(memory_order_seq_cst); /* partner: this thread's SIGURG handler */
    blame.last_skipped = (uintptr_t)__builtin_return_address(0) - 1;
    if (os_on_spare_stack(write_report, NULL) != 0 && m)
        warn("in goroutine %" PRIu64 "; there is no memory to report more",
             LOAD_RELAXED(&m->current)->id);
}
