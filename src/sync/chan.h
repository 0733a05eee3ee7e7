/* Channels, as select, timers and signals see them.
 *
 * One lock guards a channel, and an operation takes it once. Whoever finds a waiter finishes that
 * waiter's transfer too, so a woken goroutine never touches the channel again, and values keep
 * their order: receivers wait only while the buffer is empty, and senders only while it is full. */
#pragma once

#include "core/lock.h"
#include "core/sanitizer/sanitizer.h"
#include "sync/wait_queue.h"

#include <goro/chan.h>
#include <goro/select.h>

#include <string.h>

/* The atomic fields other than `references` are written under the lock, and glanced at without. */
struct goro_chan {
    Lock lock;
    _Atomic bool closed;
    bool orphaned;  /* the selects that pin it hold its last reference; under the lock */
    bool is_holder; /* a BufferHolder follows the buffer; fixed */
    WaitQueue receivers;
    WaitQueue senders;
    _Atomic size_t length;
    size_t head; /* the index of the oldest value; under the lock */
    size_t capacity;
    size_t element_size;
    _Atomic uint32_t pins; /* the cases of waiting selects that name it */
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
    int result; /* -EAGAIN until whoever claims the wait sets it */
} ChanWaiter;

/* goro_chan_new, for values that hold no pointers. */
goro_chan *chan_new_without_roots(size_t elem_size, size_t capacity);

/* goro_chan_try_send for use inside the runtime. It appends a receiver to `woken`. */
int chan_offer(goro_chan *ch, const void *source, GoroutineList *woken);

/* Empties the buffer of a channel on which no sender waits, and returns whether it held anything.
 * For use inside the runtime. */
bool chan_discard_values(goro_chan *ch);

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

ALWAYS_INLINE ChanWaiter *chan_claim(WaitQueue *queue, int result)
{
    Waiter *claimed = wait_queue_claim(queue);
    if (!claimed)
        return NULL;
    ChanWaiter *waiter = CONTAINER_OF(claimed, ChanWaiter, link);
    waiter->result = result;
    return waiter;
}

/* With the lock held, these two return 0, -EPIPE, or -EAGAIN if the caller would have to wait. If
 * they set *woken, the caller wakes it after unlocking. */

ALWAYS_INLINE int chan_send_locked(goro_chan *ch, const void *source, Goroutine **woken)
{
    if (UNLIKELY(LOAD_RELAXED(&ch->closed)))
        return -EPIPE;
    size_t size = ch->element_size;
    ChanWaiter *receiver = chan_claim(&ch->receivers, 0);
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
    ChanWaiter *sender = chan_claim(&ch->senders, 0);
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

/* Likewise, outside the runtime: checks the memory that the call at `pc` was given. */
COLD void chan_check_before(const goro_chan *ch, bool sending, Element element, uintptr_t pc);
/* The same for a case of a select. Returns how many bytes the case would receive. */
COLD size_t chan_check_case(const goro_case *c, uintptr_t pc);

ALWAYS_INLINE WaitQueue *chan_queue(goro_chan *ch, bool sending)
{
    return sending ? &ch->senders : &ch->receivers;
}

/* With the lock held. A pin keeps the channel alive as a reference does, but costs no locked
 * instruction. chan_unpin returns true if it has made the caller the owner of a reference. */

ALWAYS_INLINE void chan_pin(goro_chan *ch)
{
    ADD_RELAXED(&ch->pins, 1);
}

ALWAYS_INLINE bool chan_unpin(goro_chan *ch)
{
    uint32_t pins = LOAD_RELAXED(&ch->pins) - 1;
    /* Release: pairs with the load in is_in_use. */
    STORE_RELEASE(&ch->pins, pins);
    if (LIKELY(!ch->orphaned) || pins != 0)
        return false;
    ch->orphaned = false;
    return true;
}
