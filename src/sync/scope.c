/* Scopes: a cancel token, and the children that goro_scope_end waits for.
 *
 * goro_scope_cancel may come at any time, even as the scope ends or begins again, and beginning
 * trusts nothing in the scope's memory. So the lock that guards a scope lies outside it, in a table
 * indexed by its address. Whoever holds that lock and finds the scope open may use it; the scope
 * cannot end, and so be freed, until the lock is released. */
#include "core/cancel.h"
#include "core/clock.h"
#include "core/sanitizer/sanitizer.h"
#include "sched/api/spawn.h"
#include "sync/wait_queue.h"

#include <goro/scope.h>

enum {
    GUARD_BITS = 8
};

/* Once `open` is set, the scope's guard covers all but the token. */
typedef struct __attribute__((may_alias)) Scope {
    CancelToken token;
    size_t children;
    int first_failure;
    bool ending; /* the opener is parked in goro_scope_end */
    _Atomic bool open;
} Scope;
_Static_assert(sizeof(Scope) <= sizeof(goro_scope), "the public size is frozen");

typedef struct Guard {
    _Alignas(CACHE_LINE) Lock lock;
} Guard;

static Guard guards[1 << GUARD_BITS];

static Lock *guard_of(const Scope *scope)
{
    return &guards[(uintptr_t)scope * UINT64_C(0x9e3779b97f4a7c15) >> (64 - GUARD_BITS)].lock;
}

/* Acquire: pairs with the store in begin. */
static bool is_open(const Scope *scope)
{
    return LOAD_ACQUIRE(&scope->open);
}

static void begin(Scope *scope, int64_t timeout, bool shielded)
{
    Goroutine *self = runtime_enter();
    if (UNLIKELY(!scope))
        fatal("goro_scope_begin of NULL");
    if (self->cancel == &scope->token)
        fatal("goro_scope_begin of a scope that has not ended");
    cancel_open(&scope->token, self, clock_deadline(timeout), shielded);
    scope->children = 0;
    scope->first_failure = 0;
    scope->ending = false;
    /* Release: pairs with the load in is_open. */
    STORE_RELEASE(&scope->open, true);
    runtime_leave(self);
}

void goro_scope_begin(goro_scope *scope, int64_t timeout)
{
    begin((Scope *)scope, timeout, false);
}

void goro_scope_begin_shielded(goro_scope *scope, int64_t timeout)
{
    begin((Scope *)scope, timeout, true);
}

/* The failure is recorded before the cancel, so the siblings that it stops cannot come first. */
static void fail(Goroutine *self, Scope *scope, int result)
{
    GoroutineList woken = {0};
    lock_acquire(guard_of(scope), RANK_CANCEL);
    bool requested = result == -ECANCELED && cancel_cause(&scope->token) == CAUSE_REQUEST;
    if (scope->first_failure == 0 && !requested) {
        scope->first_failure = result;
        cancel_tree(&scope->token, CAUSE_FAILURE, &woken);
    }
    lock_release(guard_of(scope), RANK_CANCEL);
    wake_list(self, &woken);
}

static void run_child(Goroutine *self)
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
        fail(self, scope, result);
    runtime_leave(self);
}

static bool add_child(Scope *scope)
{
    Goroutine *self = runtime_enter();
    lock_acquire(guard_of(scope), RANK_CANCEL);
    bool open = is_open(scope);
    if (open)
        scope->children++;
    lock_release(guard_of(scope), RANK_CANCEL);
    runtime_leave(self);
    return open;
}

/* The last child of an ending scope closes it, so that nobody can add another before the opener
 * runs. */
static void remove_child(Goroutine *self, Scope *scope)
{
    Goroutine *opener = NULL;
    Lock *guard = guard_of(scope);
    lock_acquire(guard, RANK_CANCEL);
    if (--scope->children == 0 && scope->ending) {
        STORE_RELAXED(&scope->open, false);
        opener = scope->token.opener.goroutine;
        REQUIRE(wait_claim(opener));
    }
    lock_release(guard, RANK_CANCEL);
    if (opener)
        wake(self, opener);
}

static void finish_child(Goroutine *self)
{
    remove_child(self, self->owner.scope);
}

static int spawn_child(Scope *scope, int (*fn)(void *), void *arg, const goro_attr *attr,
                       uintptr_t creator_pc)
{
    static const GoroutineKind child = {.body = run_child, .finish = finish_child};
    if (!scope || !fn || !add_child(scope))
        return -EINVAL;
    int result = goroutine_spawn(&(SpawnRequest){
        .entry.with_result = fn,
        .arg = arg,
        .attr = attr,
        .kind = &child,
        .owner.scope = scope,
        .creator_pc = creator_pc,
    });
    if (UNLIKELY(result != 0)) {
        Goroutine *self = runtime_enter();
        remove_child(self, scope);
        runtime_leave(self);
    }
    return result;
}

int goro_scope_go(goro_scope *scope, int (*fn)(void *), void *arg)
{
    return spawn_child((Scope *)scope, fn, arg, NULL, CALLER_PC());
}

int goro_scope_spawn(goro_scope *scope, int (*fn)(void *), void *arg, const goro_attr *attr)
{
    return spawn_child((Scope *)scope, fn, arg, attr, CALLER_PC());
}

void goro_scope_cancel(goro_scope *scope)
{
    Scope *target = (Scope *)scope;
    GoroutineList woken = {0};
    Goroutine *self = runtime_enter();
    lock_acquire(guard_of(target), RANK_CANCEL);
    if (target && is_open(target))
        cancel_tree(&target->token, CAUSE_REQUEST, &woken);
    lock_release(guard_of(target), RANK_CANCEL);
    wake_list(self, &woken);
    runtime_leave(self);
}

static void await_children(Goroutine *self, Scope *scope)
{
    lock_acquire(guard_of(scope), RANK_CANCEL);
    if (scope->children == 0) {
        STORE_RELAXED(&scope->open, false);
        lock_release(guard_of(scope), RANK_CANCEL);
        return;
    }
    wait_begin(self, WAIT_SCOPE_END, (uintptr_t)scope, 0);
    scope->ending = true;
    lock_release(guard_of(scope), RANK_CANCEL);
    wait_park(self, NEVER);
}

int goro_scope_end(goro_scope *scope)
{
    Scope *ended = (Scope *)scope;
    Goroutine *self = runtime_enter();
    if (!ended || self->membership != &ended->token.opener)
        fatal("goro_scope_end of a scope that is not the innermost that this goroutine began");
    await_children(self, ended);
    edge_acquire(scope); /* the children release it as they end */
    int reason = cancel_close(&ended->token, self);
    int result = ended->first_failure != 0 ? ended->first_failure : reason;
    runtime_leave(self);
    return result;
}

int goro_cancelled(void)
{
    runtime_poll();
    return cancel_check(goroutine_current());
}
