/* Like all of src/os: errors are negative errno values, errno itself never changes, and nothing
 * allocates or takes a libc lock unless its comment says so. */
#pragma once

#include "base/compiler.h"

/* Sleeps while *word is `expected`, at most until the deadline, which may be NEVER. Returns 0 (also
 * spuriously), -EINTR, -ETIMEDOUT, or -EAGAIN if the word differed. */
int futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline);
/* The same, for a caller that may hold a lock of the runtime's: the program's signal handlers are
 * held back meanwhile (os/deferred_signals.h). */
int futex_wait_holding_locks(_Atomic uint32_t *word, uint32_t expected, int64_t deadline);
void futex_wake(_Atomic uint32_t *word, int count);

/* Grows the process's futex hash to suit that many threads. It may sleep. */
void futex_expect_threads(unsigned count);
