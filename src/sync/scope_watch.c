#include "sync/scope_watch.h"

#include "sched/api/park.h"

static int64_t notify_at_deadline(Timer *timer, int64_t now, GoroutineList *woken)
{
    (void)now;
    scope_watch_notify(CONTAINER_OF(timer, ScopeWatch, timer), woken);
    return NEVER;
}

void scope_watch_start(Goroutine *self, ScopeWatch *watch)
{
    CancelToken *token = self->cancel;
    watch->token = token;
    watch->watcher = self;
    watch->timer = (Timer){.deadline = token->deadline, .fire = notify_at_deadline};
    STORE_RELAXED(&watch->notified, false);

    GoroutineList woken = {0};
    lock_acquire(&token->lock, RANK_CANCEL);
    watch->link = &token->watches;
    watch->next = token->watches;
    if (watch->next)
        watch->next->link = &watch->next;
    token->watches = watch;
    bool due = cancel_is_due(token);
    if (due)
        scope_watch_notify(watch, &woken);
    lock_release(&token->lock, RANK_CANCEL);
    if (woken.head)
        wake_all(self, &woken);
    if (!due && token->deadline != NEVER)
        timer_start(self, &watch->timer);
}

bool scope_watch_stop(ScopeWatch *watch)
{
    CancelToken *token = watch->token;
    if (token) {
        (void)timer_remove(&watch->timer);
        lock_acquire(&token->lock, RANK_CANCEL);
        *watch->link = watch->next;
        if (watch->next)
            watch->next->link = watch->link;
        lock_release(&token->lock, RANK_CANCEL);
    }
    return LOAD_RELAXED(&watch->notified);
}
