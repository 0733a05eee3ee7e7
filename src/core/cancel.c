#include "core/cancel.h"

#include "core/clock.h"
#include "core/sanitizer/sanitizer.h"
#include "core/wait.h"

#include <errno.h>

static bool is_deadline(CancelCause cause)
{
    return cause == CAUSE_DEADLINE || cause == CAUSE_OUTER_DEADLINE;
}

static int reason_for(CancelCause cause)
{
    return is_deadline(cause) ? -ETIMEDOUT : -ECANCELED;
}

/* What a token's cause means to the tokens inside it. */
static CancelCause inherited(CancelCause cause)
{
    if (cause == CAUSE_NONE)
        return CAUSE_NONE;
    return is_deadline(cause) ? CAUSE_OUTER_DEADLINE : CAUSE_OUTER_CANCEL;
}

/* Returns false if the token had a cause already. */
static bool settle(CancelToken *token, CancelCause cause)
{
    uint8_t none = CAUSE_NONE;
    /* Release: pairs with the load in cancel_cause. */
    return atomic_compare_exchange_strong_explicit(&token->cause, &none, (uint8_t)cause,
                                                   memory_order_acq_rel, memory_order_acquire);
}

/* For sanitizers: a cancel happens before the calls that it cuts short. A canceller releases each
 * cause that it sets, and this does so for a cause that is copied inward. */
static void pass_edge_on(const CancelToken *from, const CancelToken *to)
{
    if (is_sanitized() && inherited(cancel_cause(from)) == CAUSE_OUTER_CANCEL) {
        sanitizer_acquire(NULL, &from->cause);
        sanitizer_release(NULL, &to->cause);
    }
}

/* For a token whose deadline has passed. An outer deadline is recorded at its owner first. If a
 * cancel came just before it and is still on its way down, that is the first reason here too. Every
 * token on the way gets the cause, so that no later call walks there again. */
static void expire(CancelToken *token)
{
    settle(token->deadline_owner, CAUSE_DEADLINE);
    const CancelToken *source = token;
    while (cancel_cause(source) == CAUSE_NONE)
        source = source->outer->token;
    for (; token != source; token = token->outer->token) {
        pass_edge_on(source, token);
        settle(token, inherited(cancel_cause(source)));
    }
}

static bool deadline_has_passed(const CancelToken *token)
{
    return token->deadline != NEVER && clock_now() >= token->deadline;
}

bool cancel_is_due(CancelToken *token)
{
    return cancel_cause(token) != CAUSE_NONE || deadline_has_passed(token);
}

int cancel_report(CancelToken *token)
{
    if (cancel_cause(token) == CAUSE_NONE) {
        if (!deadline_has_passed(token))
            return 0;
        expire(token);
    }
    edge_acquire(&token->cause);
    if (!LOAD_RELAXED(&token->cut_short))
        STORE_RELAXED(&token->cut_short, true);
    return reason_for(cancel_cause(token));
}

void cancel_open(CancelToken *token, Goroutine *self, int64_t deadline, bool shielded)
{
    CancelMember *outer = self->membership;
    *token = (CancelToken){
        .shielded = shielded,
        .deadline = deadline,
        .deadline_owner = token,
        .outer = outer,
        .opener = {.goroutine = self, .token = token},
    };
    if (outer) {
        const CancelToken *around = outer->token;
        if (!shielded && around->deadline <= deadline) {
            token->deadline = around->deadline;
            token->deadline_owner = around->deadline_owner;
        }
        lock_acquire(&outer->lock, RANK_CANCEL);
        outer->inner = token;
        if (!shielded) {
            STORE_RELAXED(&token->cause, (uint8_t)inherited(cancel_cause(around)));
            pass_edge_on(around, token);
        }
        lock_release(&outer->lock, RANK_CANCEL);
    }
    self->cancel = token;
    self->membership = &token->opener;
}

int cancel_close(CancelToken *token, Goroutine *self)
{
    ASSERT(self->membership == &token->opener && !token->opener.next);
    CancelMember *outer = token->outer;
    if (outer) {
        lock_acquire(&outer->lock, RANK_CANCEL);
        outer->inner = NULL;
        lock_release(&outer->lock, RANK_CANCEL);
    }
    self->membership = outer;
    self->cancel = outer ? outer->token : NULL;

    CancelCause cause = cancel_cause(token);
    if (!LOAD_RELAXED(&token->cut_short) || cause == CAUSE_REQUEST)
        return 0;
    /* Work that an outer scope stopped is that scope's truncated work too. */
    if (outer && (cause == CAUSE_OUTER_CANCEL || cause == CAUSE_OUTER_DEADLINE))
        cancel_report(outer->token);
    return reason_for(cause);
}

void cancel_join(CancelToken *token, Goroutine *self, CancelMember *member)
{
    *member = (CancelMember){.goroutine = self, .token = token, .previous = &token->opener};
    lock_acquire(&token->lock, RANK_CANCEL);
    member->next = token->opener.next;
    if (member->next)
        member->next->previous = member;
    token->opener.next = member;
    lock_release(&token->lock, RANK_CANCEL);
    self->cancel = token;
    self->membership = member;
}

void cancel_leave(Goroutine *self)
{
    CancelMember *member = self->membership;
    CancelToken *token = member->token;
    lock_acquire(&token->lock, RANK_CANCEL);
    member->previous->next = member->next;
    if (member->next)
        member->next->previous = member->previous;
    lock_release(&token->lock, RANK_CANCEL);
    self->cancel = NULL;
    self->membership = NULL;
}

/* Gives the token its cause and returns true, holding its lock. Otherwise nothing inside needs the
 * caller: an earlier canceller has been there, or every waiter and watch there has a timer for
 * the deadline. */
static bool descend(CancelToken *token, CancelCause cause, int64_t now, GoroutineList *woken)
{
    edge_release(&token->cause);
    lock_acquire(&token->lock, RANK_CANCEL);
    if (now >= token->deadline) {
        expire(token);
    } else if (settle(token, cause)) {
        /* Partner: the fence in park_with_limits; see wait_claim_cancelled. */
        atomic_thread_fence(memory_order_seq_cst);
        for (ScopeWatch *watch = token->watches; watch; watch = watch->next)
            scope_watch_notify(watch, woken);
        return true;
    }
    lock_release(&token->lock, RANK_CANCEL);
    return false;
}

/* A loop, not recursion: scopes may nest deeper than the canceller's stack would hold. */
void cancel_tree(CancelToken *token, CancelCause cause, GoroutineList *woken)
{
    int64_t now = clock_now();
    if (!descend(token, cause, now, woken))
        return;
    CancelMember *member = &token->opener;
    for (;;) {
        lock_acquire(&member->lock, RANK_CANCEL);
        CancelToken *inner = member->inner;
        if (inner && !inner->shielded && descend(inner, CAUSE_OUTER_CANCEL, now, woken)) {
            member = &inner->opener;
            continue;
        }
        if (!inner && wait_claim_cancelled(member->goroutine))
            goroutine_list_push(woken, member->goroutine);
        lock_release(&member->lock, RANK_CANCEL);

        while (!member->next) {
            CancelToken *finished = member->token;
            member = finished->outer;
            lock_release(&finished->lock, RANK_CANCEL);
            if (finished == token)
                return;
            lock_release(&member->lock, RANK_CANCEL);
        }
        member = member->next;
    }
}
