/* An io_uring for calls on files. It belongs to the thread that opens it, and has no descriptor, so
 * the program cannot close it. That needs Linux 6.7. liburing is not used: the core needs only
 * libc.
 */
#pragma once

#include "os/fd.h"

enum {
    URING_SUBMISSIONS = 64,  /* each ring must fit in a page before Linux 6.10 */
    URING_COMPLETIONS = 128, /* the most that may be in flight */
};

typedef struct Uring {
    int index; /* among the thread's registered rings */
    struct Submission *submissions;
    const struct KernelCompletion *completions;
    _Atomic uint32_t *submitted, *queued, *reaped, *completed; /* the two heads and tails */
} Uring;

/* The kernel starts at most `workers` threads for calls that it cannot make asynchronously. */
int os_uring_open(Uring *ring, unsigned workers);

/* The thread that last opened one, or 0. */
int os_uring_thread(void);

bool os_uring_has_room(const Uring *ring);

/* Both need room. `tag` comes back with the result. */
void os_uring_queue_call(Uring *ring, const FileCall *call, uint64_t tag);
void os_uring_queue_futex_wait(Uring *ring, _Atomic uint32_t *word, uint32_t expected,
                               uint64_t tag);

/* Submits what is queued, and if `wait`, waits for a result. Returns 0, perhaps early; or a
 * negative errno if the ring can no longer be used. */
int os_uring_submit(Uring *ring, bool wait);

/* Takes back the last that was queued, unless the kernel has it. */
bool os_uring_unqueue(Uring *ring, uint64_t *tag);

/* Returns false if there is no result. */
bool os_uring_reap(Uring *ring, uint64_t *tag, int *result);
