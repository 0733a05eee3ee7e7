/* A scope's children, and the limit on their number. A child that ends hands its place to the
 * first of those who wait to start one, so they are served in order. */
#include "sched/api/spawn.h"
#include "sync/scope.h"

typedef struct Starter {
    Waiter link;
    bool admitted; /* set by whoever claims the wait; false if the scope has ended */
} Starter;

static void admit_starters(Scope *scope, GoroutineList *woken)
{
    for (Waiter *next;
         scope->children < scope->limit && (next = wait_queue_claim(&scope->starters));) {
        scope->children++;
        CONTAINER_OF(next, Starter, link)->admitted = true;
        goroutine_list_push(woken, next->goroutine);
    }
}

void scope_shut(Scope *scope, GoroutineList *woken)
{
    STORE_RELAXED(&scope->open, false);
    wait_queue_claim_all(&scope->starters, woken);
}

/* The failure is recorded before the cancel, so the siblings that it stops cannot come first. */
void scope_fail(Goroutine *self, Scope *scope, int result)
{
    scope_lock(scope->handle);
    bool requested = result == -ECANCELED && cancel_cause(&scope->token) == CAUSE_REQUEST;
    if (scope->first_failure == 0 && !requested) {
        scope->first_failure = result;
        scope_cancel_and_unlock(self, scope, CAUSE_FAILURE);
    } else {
        scope_unlock(scope->handle);
    }
}

void scope_run_child(Goroutine *self)
{
    Scope *scope = self->owner.scope;
    CancelMember member;
    runtime_enter();
    cancel_join(&scope->token, self, &member);
    runtime_leave(self);

    int result = self->entry.with_result(self->arg);
    if (self->membership != &member)
        fatal("a goroutine returned inside a scope that it began");

    runtime_enter();
    cancel_leave(self);
    if (result != 0)
        scope_fail(self, scope, result);
    runtime_leave(self);
}

/* With the guard held, which it releases. */
static NOINLINE int wait_for_place(Goroutine *self, Scope *scope)
{
    goro_scope *handle = scope->handle; /* the scope may end meanwhile, if the caller is outside */
    Starter starter = {0};
    wait_begin(self, WAIT_SCOPE_LIMIT, (uintptr_t)handle, WAIT_CANCELLABLE);
    wait_queue_append(&scope->starters, &starter.link, self);
    scope_unlock(handle);
    int result = wait_park(self, NEVER);
    if (result == 0)
        return starter.admitted ? 0 : -EINVAL;
    scope_lock(handle);
    wait_queue_remove(&scope->starters, &starter.link);
    scope_unlock(handle);
    return result;
}

static int add_child(goro_scope *handle, Scope **found)
{
    Goroutine *self = runtime_enter();
    Scope *scope = *found = scope_find_and_lock(self, handle);
    int result = scope ? 0 : -EINVAL;
    if (UNLIKELY(scope && scope->children >= scope->limit)) {
        result = wait_for_place(self, scope);
    } else {
        if (scope)
            scope->children++;
        scope_unlock(handle);
    }
    runtime_leave(self);
    return result;
}

/* The last child of an ending scope shuts it, so that nobody can add another before the opener
 * runs. */
static void remove_child(Goroutine *self, Scope *scope)
{
    GoroutineList woken = {0};
    goro_scope *handle = scope->handle;
    scope_lock(handle);
    scope->children--;
    admit_starters(scope, &woken);
    if (scope->children == 0 && scope->ending) {
        scope_shut(scope, &woken);
        REQUIRE(wait_claim(scope->token.opener.goroutine));
        goroutine_list_push(&woken, scope->token.opener.goroutine);
    }
    scope_unlock(handle);
    wake_list(self, &woken);
}

void scope_finish_child(Goroutine *self)
{
    remove_child(self, self->owner.scope);
}

int scope_make_child(goro_scope *handle, SpawnRequest *request, Goroutine **made)
{
    int result = request->entry.with_result ? add_child(handle, &request->owner.scope) : -EINVAL;
    if (result != 0)
        return result;
    result = made ? goroutine_prepare(request, made) : goroutine_spawn(request);
    if (UNLIKELY(result != 0)) {
        Goroutine *self = runtime_enter();
        remove_child(self, request->owner.scope);
        runtime_leave(self);
    }
    return result;
}

static int spawn_child(goro_scope *scope, int (*fn)(void *), void *arg, const goro_attr *attr,
                       uintptr_t creator_pc)
{
    static const GoroutineKind child = {.body = scope_run_child, .finish = scope_finish_child};
    SpawnRequest request = {.entry.with_result = fn,
                            .arg = arg,
                            .attr = attr,
                            .kind = &child,
                            .creator_pc = creator_pc};
    return scope_make_child(scope, &request, NULL);
}

int goro_scope_go(goro_scope *scope, int (*fn)(void *), void *arg)
{
    return spawn_child(scope, fn, arg, NULL, CALLER_PC());
}

int goro_scope_spawn(goro_scope *scope, int (*fn)(void *), void *arg, const goro_attr *attr)
{
    return spawn_child(scope, fn, arg, attr, CALLER_PC());
}

int goro_scope_limit(goro_scope *scope, size_t n)
{
    GoroutineList woken = {0};
    Goroutine *self = runtime_enter();
    Scope *limited = scope_find_and_lock(self, scope);
    if (limited) {
        limited->limit = n;
        admit_starters(limited, &woken);
    }
    scope_unlock(scope);
    wake_list(self, &woken);
    runtime_leave(self);
    return limited ? 0 : -EINVAL;
}
