/* Channels, as select, timers and signals see them.
 *
 * One lock guards a channel, and an operation takes it once. Whoever finds a waiter finishes that
 * waiter's transfer too, so a woken goroutine never touches the channel again, and values keep
 * their order: receivers wait only while the buffer is empty, and senders only while it is full.
 *
 * A waiter whose scope ended its wait does come back, to leave the queue. So it retains the
 * channel, as a waiting select does; but only once somebody passes it over or drops the last
 * reference. */
#pragma once

#include "core/lock.h"
#include "core/sanitizer/sanitizer.h"
#include "sync/wait_queue.h"

#include <goro/chan.h>
#include <goro/select.h>

#include <string.h>

/* The atomic fields other than `references` are written under the lock, and glanced at without. */
struct goro_chan {
    void (*destructor)(void *elem); /* or NULL; under the lock */
    struct ChanTimer *timer;        /* if is_timed; freed with the channel */

    Lock lock;
    _Atomic bool closed;
    bool orphaned;  /* the waiters that retain it hold its last reference; under the lock */
    bool is_holder; /* a BufferHolder follows the buffer; fixed */
    bool is_timed;  /* a timer sends on it; see sync/chan_timer.h; fixed */
    WaitQueue receivers;
    WaitQueue senders;
    _Atomic size_t length;
    size_t head; /* the index of the oldest value; under the lock */
    size_t capacity;
    size_t element_size;
    _Atomic uint32_t retains; /* the waiters that will come back to it */
    _Atomic uint32_t references;
    unsigned char buffer[];
};

typedef union Element {
    void *target;       /* a receiver's; may be NULL */
    const void *source; /* a sender's */
} Element;

typedef struct ChanWaiter {
    Waiter link;
    Element element;
    int result;    /* -EAGAIN until whoever claims the wait sets it */
    bool retained; /* counted in `retains`; under the lock */
} ChanWaiter;

/* goro_chan_new, for values that hold no pointers. */
goro_chan *chan_new_without_roots(size_t elem_size, size_t capacity);

/* goro_chan_try_send inside the runtime, with the lock held. It appends a receiver to `woken`. */
int chan_offer_locked(goro_chan *ch, const void *source, GoroutineList *woken);

/* goro_chan_close for use inside the runtime. */
int chan_close(Goroutine *self, goro_chan *ch);

/* Without the lock. False means that at some moment during the call the operation would have had to
 * wait. `closed` is read last since it never goes back, and closing sets it before it empties the
 * queues. Acquire: pairs with the store in wait_queue_remove, and keeps that order. */
ALWAYS_INLINE bool chan_looks_ready(const goro_chan *ch, bool sending)
{
    bool ready;
    if (ch->capacity == 0)
        ready = LOAD_ACQUIRE(sending ? &ch->receivers.first : &ch->senders.first) != NULL;
    else
        ready = LOAD_ACQUIRE(&ch->length) != (sending ? ch->capacity : 0);
    return ready | LOAD_RELAXED(&ch->closed); /* no branch: a select could not predict it */
}

ALWAYS_INLINE void element_copy(void *target, const void *source, size_t size)
{
    if (size == sizeof(uint64_t))
        memcpy(target, source, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(target, source, sizeof(uint32_t));
    else if (size != 0)
        memcpy(target, source, size);
}

ALWAYS_INLINE void element_deliver(void *target, const void *source, size_t size)
{
    if (target)
        element_copy(target, source, size);
}

/* With the lock held. Retaining keeps the channel alive as a reference does, but costs no locked
 * instruction. chan_relinquish returns true if it has made the caller the owner of a reference. */

ALWAYS_INLINE void chan_retain(goro_chan *ch)
{
    ADD_RELAXED(&ch->retains, 1);
}

ALWAYS_INLINE bool chan_relinquish(goro_chan *ch)
{
    uint32_t retains = LOAD_RELAXED(&ch->retains) - 1;
    /* Release: pairs with the load in is_in_use. */
    STORE_RELEASE(&ch->retains, retains);
    if (LIKELY(!ch->orphaned) || retains != 0)
        return false;
    ch->orphaned = false;
    return true;
}

ALWAYS_INLINE void chan_retain_for(goro_chan *ch, ChanWaiter *waiter)
{
    if (!waiter->retained)
        chan_retain(ch);
    waiter->retained = true;
}

/* As wait_queue_claim. Retaining comes before the removal, which publishes it; see is_in_use. */
ALWAYS_INLINE ChanWaiter *chan_claim(goro_chan *ch, WaitQueue *queue, int result)
{
    for (Waiter *first; (first = wait_queue_first(queue));) {
        ChanWaiter *waiter = CONTAINER_OF(first, ChanWaiter, link);
        if (LIKELY(wait_claim(first->goroutine))) {
            wait_queue_remove(queue, first);
            waiter->result = result;
            return waiter;
        }
        chan_retain_for(ch, waiter);
        wait_queue_remove(queue, first);
    }
    return NULL;
}

/* With the lock held, these two return 0, -EPIPE, or -EAGAIN if the caller would have to wait. If
 * they set *woken, the caller wakes it after unlocking. */

ALWAYS_INLINE int chan_send_locked(goro_chan *ch, const void *source, Goroutine **woken)
{
    if (UNLIKELY(LOAD_RELAXED(&ch->closed)))
        return -EPIPE;
    size_t size = ch->element_size;
    ChanWaiter *receiver = chan_claim(ch, &ch->receivers, 0);
    if (receiver) {
        *woken = receiver->link.goroutine;
        element_deliver(receiver->element.target, source, size);
        return 0;
    }
    size_t length = LOAD_RELAXED(&ch->length);
    if (length == ch->capacity)
        return -EAGAIN;
    size_t tail = ch->head + length;
    if (tail >= ch->capacity)
        tail -= ch->capacity;
    STORE_RELAXED(&ch->length, length + 1);
    element_copy(ch->buffer + tail * size, source, size);
    return 0;
}

ALWAYS_INLINE int chan_recv_locked(goro_chan *ch, void *target, Goroutine **woken)
{
    size_t size = ch->element_size;
    size_t length = LOAD_RELAXED(&ch->length);
    ChanWaiter *sender = chan_claim(ch, &ch->senders, 0);
    if (sender)
        *woken = sender->link.goroutine;
    if (length != 0) {
        unsigned char *oldest = ch->buffer + ch->head * size;
        ch->head = ch->head + 1 == ch->capacity ? 0 : ch->head + 1;
        element_deliver(target, oldest, size);
        /* A sender waits only on a full buffer, so the slot just emptied is the new tail. */
        if (sender)
            element_copy(oldest, sender->element.source, size);
        else
            STORE_RELAXED(&ch->length, length - 1);
        return 0;
    }
    if (sender) {
        element_deliver(target, sender->element.source, size);
        return 0;
    }
    if (LIKELY(!LOAD_RELAXED(&ch->closed)))
        return -EAGAIN;
    if (target)
        memset(target, 0, size);
    return -EPIPE;
}

ALWAYS_INLINE int chan_transfer_locked(goro_chan *ch, bool sending, Element element,
                                       Goroutine **woken)
{
    return sending ? chan_send_locked(ch, element.source, woken)
                   : chan_recv_locked(ch, element.target, woken);
}

/* Where is_sanitized, with the lock held: chan_transfer_locked with its edges, and the edges of a
 * close and of an offer. Whoever arranges for offers releases the buffer's address. */
COLD int chan_transfer_sanitized(goro_chan *ch, bool sending, Element element, Goroutine **woken);
COLD void chan_closed_sanitized(const goro_chan *ch, const GoroutineList *woken);
COLD void chan_offered_sanitized(const goro_chan *ch, const Goroutine *receiver);

/* Before the value in that slot of the buffer goes to the destructor. */
COLD void chan_destroying_sanitized(const goro_chan *ch, size_t index);

/* Likewise, outside the runtime: checks the memory that the call at `pc` was given. */
COLD void chan_check_before(const goro_chan *ch, bool sending, Element element, uintptr_t pc);
/* The same for a case of a select. Returns how many bytes the case would receive. */
COLD size_t chan_check_case(const goro_case *c, uintptr_t pc);

ALWAYS_INLINE WaitQueue *chan_queue(goro_chan *ch, bool sending)
{
    return sending ? &ch->senders : &ch->receivers;
}
