#include "debug/dump/snapshot.h"

#include "arch/unwind.h"
#include "base/settings.h"
#include "debug/common/label_text.h"
#include "debug/common/unwind.h"
#include "debug/common/wait_reason.h"
#include "debug/dump/ancestry.h"
#include "os/clock.h"
#include "os/loader.h"
#include "sched/api/roots.h"
#include "sync/mutex.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool is_caller(const Goroutine *g)
{
    const Machine *m = machine_current();
    return m && LOAD_RELAXED(&m->current) == g;
}

bool snapshot_covers(SnapshotScope scope, const Goroutine *g)
{
    /* A thread in goro_main appears as the creator of its goroutine. */
    if (g->flags & G_THREAD)
        return scope == SNAPSHOT_EVERYTHING && g->wait_reason != WAIT_MAIN;
    if ((g->flags & G_SYSTEM) || goroutine_state(g) == G_IDLE)
        return false;
    return scope != SNAPSHOT_LEAKS || !((g->flags & G_MAIN) || is_caller(g));
}

static const char blocked_in_syscall[] = "blocked in a syscall";

static const char *describe_running(const Goroutine *g)
{
    const Machine *m = g->m;
    if (is_caller(g) || !m)
        return goroutine_state_name(G_RUNNING);
    if (machine_state(m) == M_SUSPENDED)
        return goroutine_state_name(G_RUNNABLE);
    if (LOAD_RELAXED(&m->blocking))
        return "in a blocking call";
    const ucontext_t *context = goroutine_stopped_at(g).interrupted;
    return context && signal_interrupted_call(context) ? blocked_in_syscall
                                                       : goroutine_state_name(G_RUNNING);
}

static bool has_started(const Goroutine *g)
{
    return g->stack || (g->flags & G_THREAD);
}

const char *stopped_goroutine_state(const Goroutine *g)
{
    GoroutineState state = goroutine_state(g);
    if (!has_started(g))
        return "not started";
    if (state == G_WAITING)
        return wait_reason_name(g->wait_reason);
    return state == G_RUNNING ? describe_running(g) : goroutine_state_name(state);
}

static uint64_t holder_awaited_by(const Goroutine *g)
{
    if (g->wait_reason != WAIT_MUTEX && g->wait_reason != WAIT_RWMUTEX_READ &&
        g->wait_reason != WAIT_RWMUTEX_WRITE)
        return 0;
    uint64_t holder = mutex_holder((const void *)g->wait_object);
    /* A writer that waits for readers has the writers' mutex itself. */
    return g->wait_reason == WAIT_RWMUTEX_WRITE && holder == g->id ? 0 : holder;
}

static void note_outside_call(Sighting *seen, const Machine *m, int64_t now)
{
    const ThreadSignals *signals = &m->signals;
    seen->interruptible = signals->interruptible != 0;
    seen->scope_ended = seen->interruptible && LOAD_RELAXED(&signals->scope_ended);
    /* The latest time at which it is known to have been running, or found blocked. */
    int64_t since =
        time_max(machine_state(m) == M_WITHOUT_P ? LOAD_RELAXED(&signals->blocked_since) : 0,
                 seen->interruptible ? signals->interruptible_since : 0);
    if (since && seen->state == blocked_in_syscall)
        seen->waited = time_max(now - since, 0);
}

static void note_state(Sighting *seen, const Goroutine *g, int64_t now)
{
    seen->started = has_started(g);
    seen->state = stopped_goroutine_state(g);
    seen->waited = -1;
    if (goroutine_state(g) == G_WAITING) {
        seen->wait_reason = g->wait_reason;
        seen->wait_object = g->wait_object;
        seen->holder = holder_awaited_by(g);
        seen->waited = time_max(now - LOAD_RELAXED(&g->waiting_since), 0);
    }
    const Machine *m = g->m;
    if (seen->started && m && LOAD_RELAXED(&m->current) == g) {
        seen->tid = LOAD_RELAXED(&m->tid);
        note_outside_call(seen, m, now);
        seen->pin_reason = LOAD_RELAXED(&m->pin_reason);
        seen->pin_pc = LOAD_RELAXED(&m->pin_pc);
        seen->locked = m->thread_locks && !(g->flags & G_THREAD);
    }
}

/* Keeps the program's frames, and of goro's only those that the program called: the way that the
 * runtime took from there would split groups that look alike. */
static size_t keep_program_frames(uintptr_t *kept, const uintptr_t *pcs, size_t depth)
{
    size_t count = 0;
    for (size_t i = 0; i < depth; i++) {
        if (!os_code_is_goro(pcs[i]) || (i + 1 < depth && !os_code_is_goro(pcs[i + 1])))
            kept[count++] = pcs[i];
    }
    return count;
}

static void copy_ancestry(Snapshot *snapshot, Sighting *seen, const Ancestry *ancestry)
{
    Store *store = &snapshot->store;
    if (!snapshot->scratch)
        snapshot->scratch =
            store_take(store, sizeof(uintptr_t) * settings.ancestors * (1 + ANCESTOR_DEPTH));
    uintptr_t *words = snapshot->scratch;
    if (!words)
        return;
    size_t count = 0;
    for (size_t i = 0; i < ancestry->count; i++) {
        const Ancestor *ancestor = ancestry->ancestors[i];
        words[count] = keep_program_frames(&words[count + 1], ancestor->pcs, ancestor->depth);
        count += 1 + words[count];
    }
    seen->ancestors = store_copy(store, words, count * sizeof *words);
    for (size_t i = 0; i < ancestry->count; i++)
        words[i] = ancestry->ancestors[i]->id;
    seen->ancestor_ids = store_copy(store, words, ancestry->count * sizeof *words);
}

Sighting *snapshot_add(Snapshot *snapshot, const Goroutine *g, const uintptr_t *pcs, size_t depth)
{
    Store *store = &snapshot->store;
    Sighting *seen = store_take(store, sizeof *seen);
    if (!seen)
        return NULL;
    if (!snapshot->now)
        snapshot->now = os_now();
    note_state(seen, g, snapshot->now);
    if (g->flags & G_THREAD) {
        snapshot->threads++;
    } else {
        snapshot->goroutines++;
        seen->id = g->id;
        seen->is_main = g->flags & G_MAIN;
        seen->creator_id = g->creator_id;
        seen->creator_pc = g->creator_pc ? g->creator_pc - 1 : 0;
        seen->entry = (uintptr_t)g->entry.plain;
    }
    const char *name = goroutine_name(g);
    if (name)
        seen->name = store_copy(store, name, strlen(name));
    if (g->labels)
        seen->labels = store_copy(store, g->labels->text, label_text_size(g->labels));
    if (g->ancestry)
        copy_ancestry(snapshot, seen, g->ancestry);
    seen->stack = store_copy(store, pcs, depth * sizeof *pcs);
    seen->next = snapshot->first;
    return snapshot->first = seen;
}

static void add_if_covered(const Goroutine *g, const uintptr_t *pcs, size_t depth, void *arg)
{
    Snapshot *snapshot = arg;
    if (!snapshot_covers(snapshot->scope, g))
        return;
    uintptr_t kept[UNWIND_DEPTH];
    Sighting *seen = snapshot_add(snapshot, g, kept, keep_program_frames(kept, pcs, depth));
    if (!seen)
        return;
    seen->cut_short = depth == UNWIND_DEPTH;
    if (depth == 0 && !is_caller(g))
        seen->state = "running, and did not stop";
}

static int compare_ids(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* For a snapshot of every goroutine: a holder that is not in it returned without unlocking. */
static void find_ended_holders(Snapshot *snapshot)
{
    const Sighting *waiter = snapshot->first;
    while (waiter && !waiter->holder)
        waiter = waiter->next;
    size_t count = snapshot->goroutines + snapshot->threads;
    uint64_t *ids = waiter ? store_take(&snapshot->store, count * sizeof *ids) : NULL;
    if (!ids)
        return;
    snapshot->first = sightings_sort(snapshot->first, sighting_has_lower_id);
    uint64_t *id = ids;
    for (const Sighting *seen = snapshot->first; seen; seen = seen->next)
        *id++ = seen->id;
    for (Sighting *seen = snapshot->first; seen; seen = seen->next)
        seen->holder_ended =
            seen->holder && !bsearch(&seen->holder, ids, count, sizeof *ids, compare_ids);
}

int snapshot_take(Snapshot *snapshot)
{
    int error = unwind_all(add_if_covered, snapshot);
    if (!error && snapshot->scope == SNAPSHOT_EVERYTHING)
        find_ended_holders(snapshot);
    return !error && snapshot->store.exhausted ? -ENOMEM : error;
}

bool sighting_has_lower_id(const Sighting *a, const Sighting *b)
{
    return a->id != b->id ? a->id < b->id : a->tid < b->tid;
}

static Sighting *merge(Sighting *left, Sighting *right, SightingOrder must_precede)
{
    Sighting *merged = NULL;
    Sighting **end = &merged;
    while (left && right) {
        Sighting **from = must_precede(right, left) ? &right : &left;
        *end = *from;
        end = &(*from)->next;
        *from = *end;
    }
    *end = left ? left : right;
    return merged;
}

Sighting *sightings_sort(Sighting *list, SightingOrder must_precede)
{
    Sighting *runs[64] = {0}; /* run i is empty, or holds 2^i that came before those below it */
    while (list) {
        Sighting *run = list;
        list = list->next;
        run->next = NULL;
        size_t i = 0;
        for (; runs[i]; runs[i++] = NULL)
            run = merge(runs[i], run, must_precede);
        runs[i] = run;
    }
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        list = merge(runs[i], list, must_precede);
    return list;
}
