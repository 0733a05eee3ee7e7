/* A channel's happens-before edges, which are Go's:
 *
 * - a send happens before its receive completes;
 * - with capacity C, receive k happens before send k + C completes;
 * - a close happens before a call that fails because of it.
 *
 * Each operation on a buffer acquires its slot and then releases it, which gives the first two. A
 * value that goes straight to a waiting receiver counts as passing through a slot. */
#include "sync/chan.h"

/* Empty elements have no addresses, so as in Go their slots all share one. */
static void use_slot(const Goroutine *waiter, const goro_chan *ch, size_t index)
{
    const void *slot = &ch->head;
    if (ch->element_size != 0)
        slot = ch->buffer + index % ch->capacity * ch->element_size;
    sanitizer_acquire(waiter, slot);
    sanitizer_release(waiter, slot);
}

static void meet(const Goroutine *waiter, const goro_chan *ch)
{
    sanitizer_forget(&ch->head);
    sanitizer_release(NULL, &ch->head);
    sanitizer_release(waiter, &ch->head);
    sanitizer_acquire(NULL, &ch->head);
    sanitizer_acquire(waiter, &ch->head);
}

int chan_transfer_sanitized(goro_chan *ch, bool sending, Element element, Goroutine **woken)
{
    size_t slot = ch->head + (sending ? LOAD_RELAXED(&ch->length) : 0);
    int result = chan_transfer_locked(ch, sending, element, woken);
    if (result == -EPIPE)
        sanitizer_acquire(NULL, &ch->closed);
    if (result != 0)
        return result;
    if (ch->capacity == 0) {
        meet(*woken, ch);
        return 0;
    }
    use_slot(NULL, ch, slot);
    if (*woken)
        use_slot(*woken, ch, slot);
    if (*woken && sending)
        ch->head = (ch->head + 1) % ch->capacity;
    return 0;
}

void chan_closed_sanitized(const goro_chan *ch, const GoroutineList *woken)
{
    sanitizer_release(NULL, &ch->closed);
    for (const Goroutine *g = woken->head; g; g = g->next)
        sanitizer_acquire(g, &ch->closed);
}

void chan_offered_sanitized(const goro_chan *ch, const Goroutine *receiver)
{
    use_slot(receiver, ch, ch->head);
}

void chan_destroying_sanitized(const goro_chan *ch, size_t index)
{
    use_slot(NULL, ch, index);
}

void chan_check_before(const goro_chan *ch, bool sending, Element element, uintptr_t pc)
{
    sanitizer_may_write(ch, sizeof *ch);
    if (sending)
        sanitizer_read(element.source, ch->element_size, pc);
    else
        sanitizer_may_write(element.target, ch->element_size);
}

size_t chan_check_case(const goro_case *c, uintptr_t pc)
{
    bool sending = c->kind == GORO_CASE_SEND;
    if ((!sending && c->kind != GORO_CASE_RECV) || !c->chan)
        return 0;
    chan_check_before(c->chan, sending, (Element){.target = c->elem}, pc);
    return sending ? 0 : c->chan->element_size;
}
