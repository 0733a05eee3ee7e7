#include "sync/chan.h"

#include "core/cancel.h"
#include "sched/api/holder.h"
#include "sched/api/park.h"
#include "sched/api/spawn.h"
#include "sync/heap.h"

/* No element or buffer can be larger than the address space. */
#define MAX_BYTES ((size_t)1 << 47)

_Static_assert(sizeof(goro_chan) <= CACHE_LINE, "an operation touches one line's worth");

/* Shows a collector the buffer that it follows. */
typedef struct BufferHolder {
    Holder holder;
    size_t buffer_size;
} BufferHolder;

static BufferHolder *holder_of(goro_chan *ch)
{
    return (BufferHolder *)(void *)(ch->buffer + ch->capacity * ch->element_size);
}

static void list_values(const goro_chan *ch, const RootVisit *visit, size_t first, size_t count)
{
    if (count)
        root_report(visit, 0, GORO_ROOT_CHANNEL, ch->buffer + first * ch->element_size,
                    count * ch->element_size);
}

static void list_buffer(Holder *holder, const RootVisit *visit)
{
    size_t size = CONTAINER_OF(holder, BufferHolder, holder)->buffer_size;
    const goro_chan *ch = CONTAINER_OF((char *)holder - size, goro_chan, buffer);
    /* While a plain thread is in the middle of a call, any slot may hold a value. */
    bool in_use = LOAD_RELAXED(&ch->lock.held);
    size_t head = in_use ? 0 : ch->head;
    size_t length = in_use ? ch->capacity : LOAD_RELAXED(&ch->length);
    size_t wrapped = head + length > ch->capacity ? head + length - ch->capacity : 0;
    list_values(ch, visit, head, length - wrapped);
    list_values(ch, visit, 0, wrapped);
}

static goro_chan *make(size_t elem_size, size_t capacity, bool may_hold_pointers)
{
    runtime_poll();
    size_t bytes;
    if (elem_size >= MAX_BYTES || __builtin_mul_overflow(elem_size, capacity, &bytes) ||
        bytes >= MAX_BYTES)
        return NULL;
    bool is_holder = may_hold_pointers && bytes;
    goro_chan *ch = heap_allocate(sizeof *ch + bytes + (is_holder ? sizeof(BufferHolder) : 0));
    if (!ch)
        return NULL;
    *ch = (goro_chan){
        .capacity = capacity, .element_size = elem_size, .references = 1, .is_holder = is_holder};
    if (is_holder) {
        holder_of(ch)->buffer_size = bytes;
        holder_add(&holder_of(ch)->holder, list_buffer);
    }
    return ch;
}

goro_chan *goro_chan_new(size_t elem_size, size_t capacity)
{
    return make(elem_size, capacity, elem_size % sizeof(void *) == 0);
}

goro_chan *chan_new_without_roots(size_t elem_size, size_t capacity)
{
    return make(elem_size, capacity, false);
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
    if (ch->is_holder)
        holder_remove(&holder_of(ch)->holder);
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
