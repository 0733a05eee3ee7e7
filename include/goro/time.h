/* The clock, sleeping, timers and tickers. */
#ifndef GORO_TIME_H
#define GORO_TIME_H

#include <goro/chan.h>

/* CLOCK_MONOTONIC, in nanoseconds; under GORO_SEED, the virtual clock. */
GORO_API int64_t goro_now(void);

/* Waits for at least the duration and returns 0, unless the caller's scope is cancelled or expires
 * first: then it returns what goro_cancelled does. */
GORO_API int goro_sleep(int64_t duration);

/* A timer, a ticker or a delayed call. Scopes do not affect it, and no call on it waits. */
typedef struct goro_timer goro_timer;

/* Starts a timer that sends on its channel after the duration. The value is the time at which it
 * was due, an int64_t, and from that time on any receive finds it. Until somebody waits for it, a
 * timer or ticker takes no CPU time. Returns NULL if memory has run out. */
GORO_API goro_timer *goro_timer_new(int64_t duration);

/* Starts a ticker: a timer that sends every period. Ticks that a slow receiver misses are dropped.
 * Returns NULL if the period is not positive or memory has run out. */
GORO_API goro_timer *goro_ticker_new(int64_t period);

/* Starts fn(arg) as a goroutine, outside every scope, after the duration. Unless timer is NULL,
 * *timer gets a handle that stops or resets it, before fn can run; the caller frees that. Returns
 * 0, -EINVAL if fn is NULL, or -ENOMEM. */
GORO_API int goro_after_func(int64_t duration, void (*fn)(void *), void *arg, goro_timer **timer);

/* The channel to receive from or select on; NULL for a delayed call, and for NULL. The timer holds
 * its reference. */
GORO_API goro_chan *goro_timer_chan(const goro_timer *timer);

/* Stops a timer. No value from before the call is received after it. Returns true if that kept a
 * value from being received or a function from starting. It does not wait for a function that has
 * started. NULL gives false. */
GORO_API bool goro_timer_stop(goro_timer *timer);

/* Stops a timer and starts it again; for a ticker, the duration is the new period. Returns 1 where
 * goro_timer_stop would return true, else 0. Returns -EINVAL for NULL or a period that is not
 * positive, or -ENOMEM for a delayed call, and then changes nothing. */
GORO_API int goro_timer_reset(goro_timer *timer, int64_t duration);

/* Stops a timer and frees it. NULL does nothing. */
GORO_API void goro_timer_free(goro_timer *timer);

#endif
