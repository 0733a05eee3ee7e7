/* Signals that goro and the program both handle: SIGURG, SIGSEGV and SIGBUS.
 *
 * goro's handler stays installed, and the program's disposition is kept here, where goro's wrappers
 * of sigaction and signal read and change it. Everything is async-signal-safe. */
#pragma once

#include "os/disposition.h"

/* Once: installs the handler as os_signal_install does, in front of what the program has arranged.
 */
void shared_signal_take(int number, SignalHandler *handler);

/* False in the child of a vfork, which must not change its parent's dispositions. */
bool signal_is_shared(int number);

/* If something has bypassed the wrappers and replaced goro's handler, goes in front of it again. */
void shared_signal_reclaim(int number);

/* The program's disposition; and changing it, which returns the old one. */
Disposition shared_signal_get(int number);
Disposition shared_signal_set(int number, const Disposition *disposition);

/* From goro's handler: runs the program's with the mask that it asked for, but on goro's stack.
 * Returns false if it has none. */
bool shared_signal_pass_on(int number, siginfo_t *info, ucontext_t *context);

/* Whether goro's handler has been called by the one that it passed the signal to. A library that
 * bypassed the wrappers takes goro's for the one that it replaced. */
bool shared_signal_came_back(const siginfo_t *info);
