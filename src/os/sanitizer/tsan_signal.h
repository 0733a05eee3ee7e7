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

#include <signal.h>

typedef void SignalHandler(int number, siginfo_t *info, void *context);

/* Once, for SIGURG, in this order. The first installs ThreadSanitizer's handler; the second is
 * given that, and returns the one to install in its place. */
void tsan_signal_register(void);
SignalHandler *tsan_signal_wrap(SignalHandler *handler, SignalHandler *sanitizers);
