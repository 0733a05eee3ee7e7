/* A goroutine's level-triggered interest in any descriptor. A wait may have many watches, also on
 * the same descriptor. Everything here runs inside the runtime, with no lock held.
 *
 *     watch_init(&watch, fd, events);
 *     for (;;) {
 *         int ready = watch_probe(&watch);
 *         if (ready)
 *             return ready;
 *         wait_begin(self, ..., WAIT_CONTESTED | ...);
 *         int result = 0;
 *         if (watch_start(&watch, self)) {
 *             poll_soon(self);
 *             result = wait_park(self, deadline);
 *         }
 *         watch_stop(&watch);
 *         if (result)
 *             return result;
 *     }
 *
 * A watch that ends a wait only says that it is worth probing again: somebody else may have taken
 * the data since. Nothing that happens between the probe and the start is missed. */
#pragma once

#include "core/goroutine.h"

typedef struct Watch Watch;

/* Private to src/poll and src/io. While it is queued, its descriptor's lock guards it. */
struct Watch {
    Watch *next; /* NULL unless it is queued */
    Watch *previous;
    Goroutine *goroutine;
    struct Descriptor *descriptor; /* NULL before the first probe */
    int fd;
    uint32_t generation; /* the descriptor's, at the first probe */
    uint32_t edges;      /* the descriptor's, before the last probe */
    int error;           /* not 0: what every probe from now on returns */
    uint32_t identity;   /* of the file that it waits for, once that has been looked up; or 0 */
    uint16_t events;
    uint8_t shard;   /* where poller_has_waiters counts it */
    bool started;    /* the waiter's alone */
    bool holds_turn; /* others may be queued behind it; see io/access.h */
};

/* Once for each call of the program's, not for each time round: the watch remembers which
 * descriptor had the number. It needs no undoing. */
void watch_init(Watch *watch, int fd, int events);

/* What goro_wait_fd would return now: revents or a negative errno (-EBADF, -EINVAL for unknown
 * events, or the kernel's refusal to watch); 0 if it would wait. It makes one system call. */
int watch_probe(Watch *watch);

/* After a probe that gave 0 and after wait_begin, which needs WAIT_CONTESTED if there is any other
 * queue or a deadline. Returns false if there is news already and it has claimed the wait itself:
 * `self` is then running again, and must start no more watches and must not park. */
bool watch_start(Watch *watch, Goroutine *self);

/* The part of watch_start that needs the descriptor's lock, for a watch whose `goroutine` is set.
 * Returns false if there is news already. */
bool watch_enqueue(Watch *watch);

/* After the wait, however it ended. It does nothing to a watch that was not started. */
void watch_stop(Watch *watch);
