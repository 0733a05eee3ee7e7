/* A quick way from one parallel loop to the next. An idle P takes several microseconds to steal a
 * goroutine, or tens to wake up, which is as long as a short loop. So a helper that has ended
 * lingers a moment before its P looks for work, and the next loop hands it a goroutine directly.
 * The calls are made inside the runtime. */
#pragma once

#include "base/time.h"
#include "core/goroutine.h"

/* About what it takes to wake a sleeping thread, so spinning in vain at most doubles the cost. */
#define LINGER_TIME (30 * MICROSECOND)

/* Calls finish(self), and then lingers unless the P has other work. It is on offer before that
 * call, which may let the next loop begin. */
void linger_after(Goroutine *self, void (*finish)(Goroutine *self));

/* Anywhere: whether linger_hand_over is likely to find somebody. */
bool linger_is_on_offer(void);

/* Starts a goroutine in G_IDLE: on a lingering P, or failing that on the caller's. */
void linger_hand_over(Goroutine *self, Goroutine *g);
