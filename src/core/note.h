/* Go's note: puts one thread to sleep until another wakes it. A wake-up is remembered, and may come
 * late, so the sleeper always checks its own condition again. Zeroed is clear. */
#pragma once

#include "base/jitter.h"
#include "base/time.h"
#include "os/futex.h"

typedef struct Note {
    _Atomic uint32_t state;
} Note;

enum {
    NOTE_CLEAR,
    NOTE_WOKEN,
    NOTE_AWAITED
};

static inline void note_wake(Note *note)
{
    jitter();
    /* Release: pairs with the exchanges in note_sleep. */
    if (atomic_exchange_explicit(&note->state, NOTE_WOKEN, memory_order_release) == NOTE_AWAITED)
        futex_wake(&note->state, 1);
}

static inline void note_sleep(Note *note, int64_t deadline)
{
    jitter();
    /* Acquire, twice: pairs with the exchange in note_wake. */
    if (atomic_exchange_explicit(&note->state, NOTE_AWAITED, memory_order_acquire) != NOTE_WOKEN)
        futex_wait(&note->state, NOTE_AWAITED, deadline);
    (void)atomic_exchange_explicit(&note->state, NOTE_CLEAR, memory_order_acquire);
}
