#include "core/sanitizer/sanitizer.h"
#include "sched/api/holder.h"
#include "sched/api/spawn.h"
#include "sync/chan.h"
#include "sync/heap.h"
#include "sync/latch.h"
#include "sync/scope.h"

#include <goro/task.h>

struct goro_task {
    Latch ended; /* first, so that a dump shows the task's address */
    goro_chan *chan;
    void *(*fn)(void *);
    void *result;  /* written by the task before the latch opens */
    Holder holder; /* shows `result` to collectors */
    _Atomic bool cancelled;
    goro_scope scope;
};

static void list_result(Holder *holder, const RootVisit *visit)
{
    goro_task *task = CONTAINER_OF(holder, goro_task, holder);
    root_report(visit, 0, GORO_ROOT_ARGUMENT, &task->result, sizeof task->result);
}

static void run_task(Goroutine *self)
{
    goro_task *task = self->owner.task;
    goro_scope_begin(&task->scope, GORO_FOREVER);
    const CancelToken *token = self->cancel;
    /* Partner: the fence in goro_task_cancel. It finds the scope open, or we find the flag. */
    atomic_thread_fence(memory_order_seq_cst);
    /* Acquire: pairs with the store there. */
    if (LOAD_ACQUIRE(&task->cancelled)) {
        edge_acquire(&task->cancelled);
        goro_scope_cancel(&task->scope);
    }
    task->result = task->fn(self->arg);
    if (self->cancel != token)
        fatal("a goroutine returned inside a scope that it began");
    goro_scope_end(&task->scope);
    edge_release(&task->chan->closed); /* in finish_task, a sanitizer no longer knows us */
}

/* The latch is last, since a joiner then frees the task. */
static void finish_task(Goroutine *self)
{
    goro_task *task = self->owner.task;
    chan_close(self, task->chan);
    latch_open(self, &task->ended);
}

static void free_task(goro_task *task)
{
    holder_remove(&task->holder);
    goro_chan_unref(task->chan);
    heap_free(task);
}

int goro_task_start(goro_task **task, void *(*fn)(void *), void *arg)
{
    static const GoroutineKind kind = {.body = run_task, .finish = finish_task};
    if (task)
        *task = NULL;
    if (!task || !fn)
        return -EINVAL;
    goro_task *made = heap_allocate(sizeof *made);
    if (!made)
        return -ENOMEM;
    *made = (goro_task){.chan = goro_chan_new(0, 0), .fn = fn};
    holder_add(&made->holder, list_result);
    *task = made;
    SpawnRequest request = {
        .entry.plain = (void (*)(void *))(void (*)(void))fn, /* only to be named in dumps */
        .arg = arg,
        .kind = &kind,
        .owner.task = made,
        .creator_pc = CALLER_PC(),
    };
    int error = made->chan ? goroutine_spawn(&request) : -ENOMEM;
    if (error) {
        *task = NULL;
        free_task(made);
    }
    return error;
}

static int await_end(goro_task *task, unsigned flags)
{
    Goroutine *self = runtime_enter();
    int result = latch_wait(self, &task->ended, WAIT_TASK, flags);
    if (result == 0)
        edge_acquire(task); /* the task releases it as it ends */
    runtime_leave(self);
    return result;
}

int goro_task_wait(goro_task *task, void **result)
{
    int error = task ? goro_cancelled() : -EINVAL;
    if (error == 0)
        error = await_end(task, WAIT_CANCELLABLE);
    if (error == 0 && result)
        *result = task->result;
    return error;
}

void *goro_task_join(goro_task *task)
{
    if (!task)
        return NULL;
    if (await_end(task, WAIT_CANCELLABLE) != 0) {
        goro_task_cancel(task);
        await_end(task, 0);
    }
    void *result = task->result;
    free_task(task);
    return result;
}

void goro_task_cancel(goro_task *task)
{
    if (!task)
        return;
    edge_release(&task->cancelled);
    /* Release: pairs with the load in run_task. */
    STORE_RELEASE(&task->cancelled, true);
    /* Partner: the fence there. */
    atomic_thread_fence(memory_order_seq_cst);
    goro_scope_cancel(&task->scope);
}

goro_chan *goro_task_chan(const goro_task *task)
{
    return task ? task->chan : NULL;
}
