/* Timers and tickers with a channel, as in Go 1.23.
 *
 * Such a timer is a time at which its channel is due a value. Whoever is about to receive first
 * makes that send, if the time has come. Only for receivers that wait does it go on a heap, and it
 * leaves when it fires with none there. So a due timer is ready however busy its P is, and one that
 * nobody reads costs nothing.
 *
 * The record belongs to the channel, which may outlive goro_timer_free. */
#pragma once

#include "sync/timer_handle.h"

/* Outside the runtime. A new one is stopped; NULL if memory has run out. */
goro_timer *chan_timer_new(bool repeats);

/* The rest are called inside the runtime, with no lock held. */

/* Both take back a value that nobody has received, and return whether one was still to come. */
bool chan_timer_stop(Goroutine *self, goro_timer *handle);
bool chan_timer_reset(Goroutine *self, goro_timer *handle, int64_t duration);

/* Before trying to receive. */
void chan_timer_catch_up(Goroutine *self, goro_chan *ch);

/* After queueing a receiver that retains the channel. */
void chan_timer_await(Goroutine *self, goro_chan *ch);

/* Anywhere: whether chan_timer_catch_up would send. */
bool chan_timer_is_due(const goro_chan *ch);
