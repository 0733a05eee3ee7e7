/* Scopes: a cancel token, and the children that goro_scope_end waits for.
 *
 * goro_scope_cancel may come at any time, even as the scope ends or begins again, and beginning
 * trusts nothing in the scope's memory. So the lock that guards a scope lies outside it, in a table
 * indexed by its address. Whoever holds that lock and finds the scope open may use it; the scope
 * cannot end, and so be freed, until the lock is released.
 *
 * The record normally lies in the program's goro_scope. But a longjmp would leave it in a dead
 * frame, which the next call overwrites while children and cancellers still use it. So inside a
 * catching scope, the records are from malloc, and are found by address in a list under the guard.
 */
#pragma once

#include "core/cancel.h"
#include "sched/api/spawn.h"
#include "sync/wait_queue.h"

#include <goro/scope.h>

/* A type of its own, since GCC 12 cannot compile for LTO a may_alias type that points to itself. */
typedef struct ScopeLink {
    struct ScopeLink *next;
    struct ScopeLink **back;
} ScopeLink;

/* Once `open` is set, the scope's guard covers all but the token. */
typedef struct __attribute__((may_alias)) Scope {
    CancelToken token;
    goro_scope *handle; /* the program's; fixed, as is `catches` */
    size_t children;
    size_t limit;       /* on children */
    WaitQueue starters; /* those who wait to add a child */
    int first_failure;
    unsigned interruptible_depth; /* the opener's as it began a scope that catches */
    bool catches;
    bool ending; /* the opener is parked in goro_scope_end */
    _Atomic bool open;
    ScopeLink link; /* in the guard's list, if it is from malloc */
} Scope;
_Static_assert(sizeof(Scope) <= sizeof(goro_scope), "the public size is frozen");

/* The next six are called inside the runtime. */

/* Takes the guard, and returns the scope's record, or NULL if it is not open. */
Scope *scope_find_and_lock(const Goroutine *self, goro_scope *handle);
void scope_lock(const goro_scope *handle); /* for one who has the record */
void scope_unlock(const goro_scope *handle);

/* With the guard held, once no child is left: refuses further ones, and those who wait to start. */
void scope_shut(Scope *scope, GoroutineList *woken);

/* With the guard held, which it releases: cancels the scope. */
void scope_cancel_and_unlock(Goroutine *self, Scope *scope, CancelCause cause);

/* Records a result other than 0 as a child's, and cancels the scope for it. */
void scope_fail(Goroutine *self, Scope *scope, int result);

/* Outside the runtime: goro_scope_spawn, or if `made` is not NULL, the like of goroutine_prepare.
 * It sets the request's owner. Its kind must call the next two as its body and its finish. */
int scope_make_child(goro_scope *handle, SpawnRequest *request, Goroutine **made);
void scope_run_child(Goroutine *self);
void scope_finish_child(Goroutine *self);

/* In the child of a fork, outside the runtime: moves the scopes that `from` had begun to the
 * caller, without their children and watches. */
void scopes_inherit(Goroutine *from);
