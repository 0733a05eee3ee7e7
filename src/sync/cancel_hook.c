/* goro_on_cancel. The goroutine is made when the hook is set, so starting it cannot fail. The
 * record is from malloc, so that it outlives a frame that a longjmp skips. */
#include "core/sanitizer/sanitizer.h"
#include "sched/api/spawn.h"
#include "sync/heap.h"
#include "sync/latch.h"
#include "sync/scope_watch.h"

#include <goro/scope.h>

typedef struct CancelHook {
    ScopeWatch watch;
    Goroutine *call; /* idle until the watch is notified */
    uint64_t call_id;
    Latch returned;
} CancelHook;

/* What the program's goro_cancel_hook holds. */
typedef struct __attribute__((may_alias)) HookHandle {
    CancelHook *record; /* NULL once stopped, and outside every scope */
    bool has_run;
} HookHandle;
_Static_assert(sizeof(HookHandle) <= sizeof(goro_cancel_hook), "the public size is frozen");

static void start_call(ScopeWatch *watch, GoroutineList *woken)
{
    goroutine_list_push(woken, CONTAINER_OF(watch, CancelHook, watch)->call);
}

static void run_call(Goroutine *self)
{
    edge_acquire(&self->owner.hook->watch.token->cause);
    self->entry.plain(self->arg);
}

static void finish_call(Goroutine *self)
{
    latch_open(self, &self->owner.hook->returned);
}

/* Frees the hook, and returns whether its function ran. The caller may have seen the scope expire
 * before the watch's timer has fired; with `catches_up` the function runs all the same. */
static bool stop(CancelHook *hook, bool catches_up)
{
    Goroutine *self = runtime_enter();
    CancelToken *token = hook->watch.token;
    bool started = scope_watch_stop(&hook->watch);
    if (token && !started && catches_up && cancel_is_due(token)) {
        GoroutineList woken = {0};
        start_call(&hook->watch, &woken);
        wake_all(self, &woken);
        started = true;
    }
    /* With no token this is the child of a fork, and the goroutine is the parent's. */
    if (token && started) {
        latch_wait(self, &hook->returned, WAIT_CANCEL_HOOK, 0);
        edge_acquire(hook); /* the call releases it as it ends */
    }
    runtime_leave(self);
    if (token && !started)
        goroutine_discard(hook->call);
    heap_free(hook);
    return started;
}

static void abandon(ScopeWatch *watch)
{
    stop(CONTAINER_OF(watch, CancelHook, watch), false);
}

int goro_on_cancel(goro_cancel_hook *hook, void (*fn)(void *), void *arg)
{
    static const GoroutineKind kind = {.body = run_call, .finish = finish_call};
    runtime_poll();
    if (!hook)
        return -EINVAL;
    HookHandle *handle = (HookHandle *)hook;
    *handle = (HookHandle){0};
    if (!fn)
        return -EINVAL;
    if (!goroutine_current()->cancel)
        return 0;
    CancelHook *made = heap_allocate(sizeof *made);
    if (!made)
        return -ENOMEM;
    *made = (CancelHook){.watch = {.notify = start_call, .abandon = abandon}};
    handle->record = made;
    SpawnRequest request = {.entry.plain = fn,
                            .arg = arg,
                            .kind = &kind,
                            .owner.hook = made,
                            .creator_pc = CALLER_PC()};
    int error = goroutine_prepare(&request, &made->call);
    if (error) {
        handle->record = NULL;
        heap_free(made);
        return error;
    }
    made->call_id = made->call->id;
    Goroutine *self = runtime_enter();
    scope_watch_start(self, &made->watch);
    runtime_leave(self);
    return 0;
}

bool goro_on_cancel_stop(goro_cancel_hook *hook)
{
    runtime_poll();
    HookHandle *handle = (HookHandle *)hook;
    if (!handle || !handle->record)
        return !handle || !handle->has_run;
    if (handle->record->call_id == goroutine_current()->id)
        return false;
    handle->has_run = stop(handle->record, true);
    handle->record = NULL;
    return !handle->has_run;
}
