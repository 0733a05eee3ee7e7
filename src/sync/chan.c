#include "sync/chan.h"

#include "core/cancel.h"
#include "sched/api/park.h"
#include "sched/api/spawn.h"
#include "sync/heap.h"

/* No element or buffer can be larger than the address space. */
#define MAX_BYTES ((size_t)1 << 47)

_Static_assert(sizeof(goro_chan) <= CACHE_LINE, "an operation touches one line's worth");

goro_chan *goro_chan_new(size_t elem_size, size_t capacity)
{
    runtime_poll();
    size_t bytes;
    if (elem_size >= MAX_BYTES || __builtin_mul_overflow(elem_size, capacity, &bytes) ||
        bytes >= MAX_BYTES)
        return NULL;
    goro_chan *ch = heap_allocate(sizeof *ch + bytes);
    if (ch)
        *ch = (goro_chan){.capacity = capacity, .element_size = elem_size, .references = 1};
    return ch;
}

goro_chan *goro_chan_ref(goro_chan *ch)
{
    runtime_poll();
    if (ch && atomic_fetch_add_explicit(&ch->references, 1, memory_order_relaxed) == UINT32_MAX)
        fatal("too many references to a channel");
    return ch;
}

/* Whether a select has pinned it, or a call whose effect has been seen has yet to unlock it.
 * Acquire: pairs with the stores in chan_unpin and lock_release. */
static bool is_in_use(const goro_chan *ch)
{
    return LOAD_ACQUIRE(&ch->pins) != 0 || LOAD_ACQUIRE(&ch->lock.held);
}

/* Gives the last reference to the selects that pin the channel; false if there are none. */
static NOINLINE bool bequeath(goro_chan *ch)
{
    Goroutine *self = runtime_enter();
    lock_acquire(&ch->lock, RANK_OBJECT);
    bool pinned = LOAD_RELAXED(&ch->pins) != 0;
    if (pinned) {
        STORE_RELAXED(&ch->references, 1);
        ch->orphaned = true;
    }
    lock_release(&ch->lock, RANK_OBJECT);
    runtime_leave(self);
    return pinned;
}

void goro_chan_unref(goro_chan *ch)
{
    runtime_poll();
    if (!ch)
        return;
    /* Each drop releases, and the last acquires from all the others. */
    if (LOAD_ACQUIRE(&ch->references) != 1 &&
        atomic_fetch_sub_explicit(&ch->references, 1, memory_order_acq_rel) != 1)
        return;
    if (UNLIKELY(is_in_use(ch)) && bequeath(ch))
        return;
    heap_free(ch);
}

static COLD void withdraw(goro_chan *ch, bool sending, ChanWaiter *waiter)
{
    lock_acquire(&ch->lock, RANK_OBJECT);
    wait_queue_remove(chan_queue(ch, sending), &waiter->link);
    lock_release(&ch->lock, RANK_OBJECT);
}

ALWAYS_INLINE int transfer(Goroutine *self, goro_chan *ch, bool sending, Element element,
                           bool may_wait, bool sanitized)
{
    Goroutine *woken = NULL;
    lock_acquire(&ch->lock, RANK_OBJECT);
    int result = sanitized ? chan_transfer_sanitized(ch, sending, element, &woken)
                           : chan_transfer_locked(ch, sending, element, &woken);
    if (result != -EAGAIN || !may_wait) {
        lock_release(&ch->lock, RANK_OBJECT);
        if (woken)
            wake(self, woken);
        return result;
    }

    ChanWaiter waiter;
    waiter.element = element;
    waiter.result = -EAGAIN;
    wait_begin(self, sending ? WAIT_CHAN_SEND : WAIT_CHAN_RECV, (uintptr_t)ch, WAIT_CANCELLABLE);
    wait_queue_append(chan_queue(ch, sending), &waiter.link, self);
    lock_release(&ch->lock, RANK_OBJECT);
    result = wait_park(self, NEVER);
    if (LIKELY(result == 0))
        return waiter.result;
    withdraw(ch, sending, &waiter);
    return result;
}

ALWAYS_INLINE int enter_and_transfer(goro_chan *ch, bool sending, Element element, bool may_wait,
                                     bool sanitized)
{
    Goroutine *self = runtime_enter();
    int result;
    if (may_wait)
        result = cancel_check(self);
    else
        result = chan_looks_ready(ch, sending) ? 0 : -EAGAIN;
    if (LIKELY(result == 0))
        result = transfer(self, ch, sending, element, may_wait, sanitized);
    runtime_leave(self);
    return result;
}

static COLD int operate_sanitized(goro_chan *ch, bool sending, Element element, bool may_wait,
                                  uintptr_t pc)
{
    chan_check_before(ch, sending, element, pc);
    size_t size = ch->element_size; /* the channel may be freed once the transfer is done */
    int result = enter_and_transfer(ch, sending, element, may_wait, true);
    if (!sending && (result == 0 || result == -EPIPE))
        sanitizer_write(element.target, size, pc);
    return result;
}

ALWAYS_INLINE int operate(goro_chan *ch, bool sending, Element element, bool may_wait)
{
    if (UNLIKELY(!ch || (sending && !element.source && ch->element_size != 0)))
        return -EINVAL;
    if (is_sanitized())
        return operate_sanitized(ch, sending, element, may_wait, CALLER_PC());
    return enter_and_transfer(ch, sending, element, may_wait, false);
}

int goro_chan_send(goro_chan *ch, const void *elem)
{
    return operate(ch, true, (Element){.source = elem}, true);
}

int goro_chan_recv(goro_chan *ch, void *elem)
{
    return operate(ch, false, (Element){.target = elem}, true);
}

int goro_chan_try_send(goro_chan *ch, const void *elem)
{
    return operate(ch, true, (Element){.source = elem}, false);
}

int goro_chan_try_recv(goro_chan *ch, void *elem)
{
    return operate(ch, false, (Element){.target = elem}, false);
}

int goro_chan_close(goro_chan *ch)
{
    if (!ch)
        return -EINVAL;
    GoroutineList woken = {0};
    Goroutine *self = runtime_enter();
    lock_acquire(&ch->lock, RANK_OBJECT);
    int result = LOAD_RELAXED(&ch->closed) ? -EPIPE : 0;
    STORE_RELAXED(&ch->closed, true);
    for (ChanWaiter *receiver; (receiver = chan_claim(&ch->receivers, -EPIPE));) {
        if (receiver->element.target)
            memset(receiver->element.target, 0, ch->element_size);
        goroutine_list_push(&woken, receiver->link.goroutine);
    }
    for (ChanWaiter *sender; (sender = chan_claim(&ch->senders, -EPIPE));)
        goroutine_list_push(&woken, sender->link.goroutine);
    if (is_sanitized())
        chan_closed_sanitized(ch, &woken);
    lock_release(&ch->lock, RANK_OBJECT);
    wake_list(self, &woken);
    runtime_leave(self);
    return result;
}

size_t goro_chan_len(const goro_chan *ch)
{
    runtime_poll();
    return ch ? LOAD_RELAXED(&ch->length) : 0;
}

size_t goro_chan_cap(const goro_chan *ch)
{
    runtime_poll();
    return ch ? ch->capacity : 0;
}

int chan_offer(goro_chan *ch, const void *source, GoroutineList *woken)
{
    Goroutine *receiver = NULL;
    lock_acquire(&ch->lock, RANK_OBJECT);
    int result = chan_send_locked(ch, source, &receiver);
    if (receiver && is_sanitized())
        chan_offered_sanitized(ch, receiver);
    lock_release(&ch->lock, RANK_OBJECT);
    if (receiver)
        goroutine_list_push(woken, receiver);
    return result;
}

bool chan_discard_values(goro_chan *ch)
{
    lock_acquire(&ch->lock, RANK_OBJECT);
    bool held_any = LOAD_RELAXED(&ch->length) != 0;
    STORE_RELAXED(&ch->length, 0);
    lock_release(&ch->lock, RANK_OBJECT);
    return held_any;
}
