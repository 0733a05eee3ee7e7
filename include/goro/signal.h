/* Signals, delivered on channels. */
#ifndef GORO_SIGNAL_H
#define GORO_SIGNAL_H

#include <goro/common.h>

struct goro_chan;

/* From now on the signal has no other effect than to send its number, an int, to ch and to every
 * other channel that asked for it. Sends never wait, so give ch a buffer: a signal that finds it
 * full is dropped. Call this once for each signal; asking twice changes nothing. It keeps a
 * reference to ch until goro_signal_stop. A signal that every thread blocks stays pending.
 *
 * Returns 0 or -ENOMEM; or -EINVAL if ch is NULL or its elements are not the size of an
 * int, or if the signal is out of range, SIGKILL, SIGSTOP, SIGURG, one that libc keeps, or one that
 * faults raise: SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP and SIGSYS. */
GORO_API int goro_signal_notify(struct goro_chan *ch, int signal_number);

/* Undoes every goro_signal_notify for ch: after it returns, nothing more is sent there. A signal
 * that no channel wants any longer gets its earlier disposition back, unless the program has set
 * another since. One that comes meanwhile is either sent to ch or meets that disposition. */
GORO_API void goro_signal_stop(struct goro_chan *ch);

#endif
