/* Preemption under ThreadSanitizer.
 *
 * A goroutine must not be suspended inside ThreadSanitizer, or in a library that it has called: it
 * may hold a lock that the runtime needs for its next edge. Nor can the signal simply be left to
 * ThreadSanitizer, which holds it back until the next intercepted call or atomic operation, as a
 * loop may have neither. So the kernel calls goro's handler, which acts at once in the program's
 * code. Elsewhere it passes the signal to ThreadSanitizer, and has it sent again from the safe
 * point at which that delivers it.
 *
 * A tight loop may be in the check of an access at every signal: some CPUs take no interrupt in the
 * few instructions between. After a few misses, the thread is single-stepped back to the program.
 */
#pragma once

#include "os/signal.h"

/* Once, before goro takes SIGURG. Returns the function to call in the handler's place. */
SignalHandler *tsan_signal_wrap(SignalHandler *handler);

/* Just before calling that: the signal has cut a blocked call that had moved some of its bytes. */
void tsan_signal_note_long_transfer(void);
