/* Cancellation: the part of a scope that parking needs to know.
 *
 * A token has members: the goroutine that opened it, and the children that joined. Each member may
 * have opened one token inside, so tokens and members alternate down a tree. Opening and closing an
 * inner token takes only the member's own lock, and so connections that share a server's scope do
 * not meet on a lock for each deadline.
 *
 * A canceller walks down holding every lock on its path, which keeps that path alive. It gives each
 * token its cause before it looks at the members. So a goroutine that opens or joins too late to be
 * found reads the cause itself, and one that parks too late sees it in wait_park.
 *
 * No timer watches a deadline. Every waiter sleeps no later than its token's, and whoever first
 * sees that it has passed records that; so does a canceller that comes later. */
#pragma once

#include "core/lock.h"
#include "core/timer.h"

typedef enum CancelCause {
    CAUSE_NONE,
    CAUSE_REQUEST, /* goro_scope_cancel of this very scope */
    CAUSE_FAILURE, /* of one of its children */
    CAUSE_DEADLINE,
    CAUSE_OUTER_CANCEL,
    CAUSE_OUTER_DEADLINE,
} CancelCause;

typedef struct CancelToken CancelToken;
typedef struct CancelMember CancelMember;

struct CancelMember {
    Lock lock;
    CancelToken *inner; /* what the goroutine has opened, or NULL; under `lock` */
    Goroutine *goroutine;
    CancelToken *token;
    CancelMember *next; /* under the token's lock */
    CancelMember *previous;
};

/* Asks for a call when a token is cancelled or expires; see sync/scope_watch.h. */
typedef struct ScopeWatch ScopeWatch;
struct ScopeWatch {
    /* Runs at most once, on any thread, inside the runtime and under a lock. It may append
     * goroutines to `woken`, as a TimerFire does. */
    void (*notify)(ScopeWatch *watch, GoroutineList *woken);
    /* Runs on the watcher, outside the runtime, if a longjmp has skipped its scope_watch_stop. It
     * must make that call. */
    void (*abandon)(ScopeWatch *watch);

    /* The rest is set by scope_watch_start. */
    CancelToken *token; /* NULL in the child of a fork */
    const Goroutine *watcher;
    ScopeWatch *next; /* under the token's lock, as is `link` */
    ScopeWatch **link;
    Timer timer;
    _Atomic bool notified;
};

static inline void scope_watch_notify(ScopeWatch *watch, GoroutineList *woken)
{
    if (!atomic_exchange_explicit(&watch->notified, true, memory_order_relaxed))
        watch->notify(watch, woken);
}

/* A field with no comment is fixed while the token is open. */
struct CancelToken {
    Lock lock;
    _Atomic uint8_t cause;  /* a CancelCause; set once */
    _Atomic bool cut_short; /* somebody inside was given the reason; read once all have left */
    bool shielded;
    int64_t deadline;            /* its own or an outer scope's, whichever is first */
    CancelToken *deadline_owner; /* whose that is */
    CancelMember *outer;         /* the opener's place in the token around this one, or NULL */
    CancelMember opener;         /* heads the list of members */
    ScopeWatch *watches;         /* under the lock */
};

/* These five run inside the runtime. */

/* Makes `token`, whose memory may hold anything, the caller's innermost. */
void cancel_open(CancelToken *token, Goroutine *self, int64_t deadline, bool shielded);

/* Undoes cancel_open, once every other member has left. Returns the reason if work was cut short
 * other than on request, else 0. */
int cancel_close(CancelToken *token, Goroutine *self);

/* For a goroutine outside every scope. `member` lasts until cancel_leave. */
void cancel_join(CancelToken *token, Goroutine *self, CancelMember *member);
void cancel_leave(Goroutine *self);

/* Cancels the token and those inside it, unless it has a cause already. Appends the waiters that it
 * claimed, and the idle goroutines that watches start, to `woken`. */
void cancel_tree(CancelToken *token, CancelCause cause, GoroutineList *woken);

/* The rest take no lock, and may be called anywhere by a member of the token. */

/* Whether cancel_report would give a reason. It leaves no mark. */
bool cancel_is_due(CancelToken *token);

/* 0, or the reason, for a call that is about to return it: the scope notes that work was cut
 * short. A deadline that has passed becomes the reason here; no timer watches it. */
int cancel_report(CancelToken *token);

/* What a cancellable call asks first. */
ALWAYS_INLINE int cancel_check(Goroutine *self)
{
    return UNLIKELY(self->cancel) ? cancel_report(self->cancel) : 0;
}

/* Acquire: pairs with the CAS in settle, so what preceded a cancel is seen by those it stops. */
static inline CancelCause cancel_cause(const CancelToken *token)
{
    return (CancelCause)LOAD_ACQUIRE(&token->cause);
}
