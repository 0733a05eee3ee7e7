/* A select's cases, checked and laid out for locking all its channels at once. Only sync/select.c
 * includes this. */
#pragma once

#include "poll/watch.h"
#include "sync/chan.h"

typedef struct ChanCase {
    goro_chan *chan;
    int index;
    bool sending;
    bool inherited; /* relinquishing left the select with a reference to drop */
    ChanWaiter waiter;
} ChanCase;

typedef struct FdCase {
    Watch watch;
    int index;
    int ready; /* the last probe's result */
} FdCase;

typedef struct Select {
    goro_case *cases;
    size_t case_count;
    ChanCase *chans; /* in address order; NULL channels are left out */
    size_t chan_count;
    FdCase *fds;
    size_t fd_count;
    bool timed; /* a channel is a timer's */
    bool retained;
    bool inherited; /* true of some ChanCase */
} Select;

static inline bool is_sending(const goro_case *c)
{
    return c->kind == GORO_CASE_SEND;
}

/* Counts the cases of each sort; false if one is malformed. */
ALWAYS_INLINE bool survey(Select *select)
{
    for (size_t i = 0; i < select->case_count; i++) {
        const goro_case *c = &select->cases[i];
        if (UNLIKELY((unsigned)c->kind > GORO_CASE_FD || (c->reserved[0] | c->reserved[1])))
            return false;
        if (c->kind == GORO_CASE_FD) {
            select->fd_count++;
        } else if (c->chan) {
            if (UNLIKELY(is_sending(c) && !c->value && c->chan->element_size != 0))
                return false;
            select->chan_count++;
            select->timed |= c->chan->is_timed;
        }
    }
    return true;
}

/* Shell's sort: plain insertion for a few cases, and neither recursion nor memory for thousands. */
static inline void sort_by_address(ChanCase *chans, size_t count)
{
    size_t gap = 1;
    while (gap < count / 3)
        gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3) {
        for (size_t i = gap; i < count; i++) {
            goro_chan *ch = chans[i].chan;
            int index = chans[i].index;
            size_t hole = i;
            for (; hole >= gap && (uintptr_t)chans[hole - gap].chan > (uintptr_t)ch; hole -= gap) {
                chans[hole].chan = chans[hole - gap].chan;
                chans[hole].index = chans[hole - gap].index;
            }
            chans[hole].chan = ch;
            chans[hole].index = index;
        }
    }
}

static inline void lay_out(Select *select)
{
    size_t chans = 0;
    size_t fds = 0;
    for (size_t i = 0; i < select->case_count; i++) {
        const goro_case *c = &select->cases[i];
        if (c->kind == GORO_CASE_FD) {
            watch_init(&select->fds[fds].watch, c->fd, c->events);
            select->fds[fds++].index = (int)i;
        } else if (c->chan) {
            select->chans[chans].chan = c->chan;
            select->chans[chans++].index = (int)i;
        }
    }
    select->chan_count = chans;
    select->fd_count = fds;
    select->retained = select->inherited = false;
    sort_by_address(select->chans, chans);
    for (size_t i = 0; i < chans; i++)
        select->chans[i].sending = is_sending(&select->cases[select->chans[i].index]);
}

static inline bool repeats_channel(const Select *select, size_t i)
{
    return i > 0 && select->chans[i].chan == select->chans[i - 1].chan;
}

static inline void lock_all(const Select *select)
{
    for (size_t i = 0; i < select->chan_count; i++) {
        if (!repeats_channel(select, i))
            lock_acquire(&select->chans[i].chan->lock, RANK_OBJECT);
    }
}

static inline void unlock_all(const Select *select)
{
    for (size_t i = 0; i < select->chan_count; i++) {
        if (!repeats_channel(select, i))
            lock_release(&select->chans[i].chan->lock, RANK_OBJECT);
    }
}
