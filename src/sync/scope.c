/* Beginning, cancelling and ending scopes. */
#include "sync/scope.h"

#include "base/hash.h"
#include "core/clock.h"
#include "core/sanitizer/sanitizer.h"
#include "sync/heap.h"
#include "sync/interruptible.h"

enum {
    SCOPE_GUARD_BITS = 8
};

/* Not those of sync/guard.h, since a cancel holds one while it walks a tree of any size. */
typedef struct ScopeGuard {
    _Alignas(CACHE_LINE) Lock lock;
    ScopeLink *allocated; /* newest first */
} ScopeGuard;

static ScopeGuard scope_guards[1 << SCOPE_GUARD_BITS];

static ScopeGuard *guard_of(const goro_scope *handle)
{
    return &scope_guards[hash_bucket((uintptr_t)handle, SCOPE_GUARD_BITS)];
}

static bool is_allocated(const Scope *scope)
{
    return scope != (const Scope *)scope->handle;
}

/* The scope whose opener that is; NULL for a child, and outside every scope. */
static Scope *begun_by(CancelMember *member)
{
    return member && member == &member->token->opener ? CONTAINER_OF(member->token, Scope, token)
                                                      : NULL;
}

static Scope *find(const Goroutine *self, const ScopeGuard *guard, goro_scope *handle)
{
    Scope *innermost = self->cancel ? CONTAINER_OF(self->cancel, Scope, token) : NULL;
    if (innermost && innermost->handle == handle)
        return innermost;
    for (ScopeLink *link = guard->allocated; link; link = link->next) {
        Scope *scope = CONTAINER_OF(link, Scope, link);
        if (scope->handle == handle)
            return scope;
    }
    return (Scope *)handle;
}

void scope_lock(const goro_scope *handle)
{
    lock_acquire(&guard_of(handle)->lock, RANK_CANCEL);
}

Scope *scope_find_and_lock(const Goroutine *self, goro_scope *handle)
{
    ScopeGuard *guard = guard_of(handle);
    lock_acquire(&guard->lock, RANK_CANCEL);
    Scope *scope = find(self, guard, handle);
    /* Acquire: pairs with the store in open_scope. */
    return scope && LOAD_ACQUIRE(&scope->open) ? scope : NULL;
}

void scope_unlock(const goro_scope *handle)
{
    lock_release(&guard_of(handle)->lock, RANK_CANCEL);
}

/* `handle` and `catches` are set. */
static void open_scope(Goroutine *self, Scope *scope, int64_t deadline, bool shielded)
{
    cancel_open(&scope->token, self, deadline, shielded);
    scope->children = 0;
    scope->limit = SIZE_MAX;
    STORE_RELAXED(&scope->starters.first, NULL);
    scope->first_failure = 0;
    scope->ending = false;
    /* Release: pairs with the load in scope_find_and_lock. */
    STORE_RELEASE(&scope->open, true);
    if (LIKELY(!is_allocated(scope)))
        return;
    ScopeGuard *guard = guard_of(scope->handle);
    lock_acquire(&guard->lock, RANK_CANCEL);
    STORE_RELAXED(&((Scope *)scope->handle)->open, false);
    scope->link = (ScopeLink){.next = guard->allocated, .back = &guard->allocated};
    if (scope->link.next)
        scope->link.next->back = &scope->link.next;
    guard->allocated = &scope->link;
    lock_release(&guard->lock, RANK_CANCEL);
}

/* Leaves the runtime meanwhile. Beginning a scope cannot fail, so a shortage delays it. */
static COLD Scope *allocate(Goroutine *self)
{
    runtime_leave(self);
    Scope *scope;
    while (!(scope = heap_allocate(sizeof *scope))) {
        WARN_ONCE("out of memory; waiting for some to begin a scope with");
        os_sleep(10 * MILLISECOND);
    }
    runtime_enter();
    return scope;
}

static void begin(goro_scope *handle, int64_t timeout, bool shielded, bool catches)
{
    Goroutine *self = runtime_enter();
    if (UNLIKELY(!handle))
        fatal("goro_scope_begin of NULL");
    if (self->cancel && CONTAINER_OF(self->cancel, Scope, token)->handle == handle)
        fatal("goro_scope_begin of a scope that has not ended");
    const Scope *outer = begun_by(self->membership);
    bool may_be_skipped = outer && (outer->catches || is_allocated(outer));
    Scope *scope = may_be_skipped ? allocate(self) : (Scope *)handle;
    scope->handle = handle;
    scope->catches = catches;
    if (catches)
        scope->interruptible_depth = interruptible_depth(self);
    open_scope(self, scope, clock_deadline(timeout), shielded);
    interruptible_follow_scope(self);
    runtime_leave(self);
}

void goro_scope_begin(goro_scope *scope, int64_t timeout)
{
    begin(scope, timeout, false, false);
}

void goro_scope_begin_shielded(goro_scope *scope, int64_t timeout)
{
    begin(scope, timeout, true, false);
}

void goro_scope_begin_catching(goro_scope *scope, int64_t timeout)
{
    begin(scope, timeout, false, true);
}

void scope_cancel_and_unlock(Goroutine *self, Scope *scope, CancelCause cause)
{
    GoroutineList woken = {0};
    cancel_tree(&scope->token, cause, &woken);
    scope_unlock(scope->handle);
    if (woken.head && goroutine_state(woken.head) == G_IDLE)
        wake_all(self, &woken); /* which alone can start a hook's goroutine */
    else
        wake_list(self, &woken);
}

void goro_scope_cancel(goro_scope *scope)
{
    Goroutine *self = runtime_enter();
    Scope *target = scope_find_and_lock(self, scope);
    if (target)
        scope_cancel_and_unlock(self, target, CAUSE_REQUEST);
    else
        scope_unlock(scope);
    runtime_leave(self);
}

static void await_children(Goroutine *self, Scope *scope)
{
    scope_lock(scope->handle);
    if (scope->children == 0) {
        GoroutineList refused = {0};
        scope_shut(scope, &refused);
        scope_unlock(scope->handle);
        wake_list(self, &refused);
        return;
    }
    wait_begin(self, WAIT_SCOPE_END, (uintptr_t)scope->handle, 0);
    scope->ending = true;
    scope_unlock(scope->handle);
    wait_park(self, NEVER);
}

/* Leaves the runtime meanwhile. */
static COLD void deallocate(Goroutine *self, Scope *scope)
{
    ScopeGuard *guard = guard_of(scope->handle);
    lock_acquire(&guard->lock, RANK_CANCEL);
    *scope->link.back = scope->link.next;
    if (scope->link.next)
        scope->link.next->back = scope->link.back;
    lock_release(&guard->lock, RANK_CANCEL);
    runtime_leave(self);
    heap_free(scope);
    runtime_enter();
}

static int end_innermost(Goroutine *self, Scope *scope)
{
    await_children(self, scope);
    interruptible_leave_scope(self);
    if (UNLIKELY(scope->token.watches))
        fatal("goro_scope_end before a goro_on_cancel_stop inside it");
    edge_acquire(scope); /* the children release it as they end */
    int reason = cancel_close(&scope->token, self);
    interruptible_follow_scope(self);
    int result = scope->first_failure != 0 ? scope->first_failure : reason;
    if (UNLIKELY(is_allocated(scope)))
        deallocate(self, scope);
    return result;
}

/* Only the caller's own: children stop theirs. Leaves the runtime meanwhile. */
static void abandon_watches(Goroutine *self, CancelToken *token)
{
    for (;;) {
        lock_acquire(&token->lock, RANK_CANCEL);
        ScopeWatch *watch = token->watches;
        while (watch && watch->watcher != self)
            watch = watch->next;
        lock_release(&token->lock, RANK_CANCEL);
        if (!watch)
            return;
        runtime_leave(self);
        watch->abandon(watch);
        runtime_enter();
    }
}

/* Ends what the caller has left open inside a catching scope, and returns that. All are cancelled
 * before any is waited for, since the children of one may be waiting for those of another. */
static COLD Scope *unwind_to(Goroutine *self, const goro_scope *handle)
{
    Scope *target = begun_by(self->membership);
    while (target && target->handle != handle)
        target = begun_by(target->token.outer);
    if (!target || !target->catches)
        fatal("goro_scope_end of a scope that is not the innermost that this goroutine began");
    interruptible_unwind(self, target->interruptible_depth);
    for (Scope *scope = begun_by(self->membership);; scope = begun_by(scope->token.outer)) {
        abandon_watches(self, &scope->token);
        if (scope == target)
            break;
        scope_lock(scope->handle);
        scope_cancel_and_unlock(self, scope, CAUSE_REQUEST);
    }
    for (Scope *scope; (scope = begun_by(self->membership)) != target;)
        end_innermost(self, scope);
    return target;
}

int goro_scope_end(goro_scope *scope)
{
    Goroutine *self = runtime_enter();
    Scope *ended = begun_by(self->membership);
    if (UNLIKELY(!ended || ended->handle != scope || ended->catches))
        ended = unwind_to(self, scope);
    int result = end_innermost(self, ended);
    runtime_leave(self);
    return result;
}

int goro_cancelled(void)
{
    runtime_poll();
    return cancel_check(goroutine_current());
}

int64_t goro_time_left(void)
{
    runtime_poll();
    const CancelToken *token = goroutine_current()->cancel;
    if (token && cancel_cause(token) != CAUSE_NONE)
        return 0;
    if (!token || token->deadline == NEVER)
        return GORO_FOREVER;
    return time_max(token->deadline - clock_now(), 0);
}

static void begin_again(Goroutine *self, Scope *scope)
{
    for (ScopeWatch *watch = scope->token.watches; watch; watch = watch->next)
        watch->token = NULL;
    CancelCause cause = cancel_cause(&scope->token);
    bool cut_short = LOAD_RELAXED(&scope->token.cut_short);
    size_t limit = scope->limit;
    int first_failure = scope->first_failure;
    open_scope(self, scope, scope->token.deadline, scope->token.shielded);
    if (cause != CAUSE_NONE)
        STORE_RELAXED(&scope->token.cause, (uint8_t)cause);
    STORE_RELAXED(&scope->token.cut_short, cut_short);
    scope->limit = limit;
    scope->first_failure = first_failure;
}

void scopes_inherit(Goroutine *from)
{
    Scope *outermost = NULL;
    for (Scope *scope; (scope = begun_by(from->membership)); from->membership = scope->token.outer)
        outermost = scope;
    if (!outermost)
        return;
    from->cancel = from->membership ? from->membership->token : NULL;
    Goroutine *self = runtime_enter();
    for (CancelToken *token = &outermost->token, *inner; token; token = inner) {
        inner = token->opener.inner;
        begin_again(self, CONTAINER_OF(token, Scope, token));
    }
    runtime_leave(self);
}
