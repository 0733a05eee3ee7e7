/* Standing in front of the program's own handling of SIGSEGV and SIGBUS. */
#pragma once

#include "os/signal.h"

/* Installs handler for both, as shared_signal_take does. Once. */
void os_fault_take(SignalHandler *handler);

/* Whether the program has left that signal to its default action. */
bool os_fault_is_fatal(int number);

/* From that handler: does what would have happened without it. The program's handler runs on the
 * signal stack, whether or not it asked to. */
void os_fault_pass_on(int number, siginfo_t *info, ucontext_t *context);

/* The first process of a PID namespace is immune to a signal that it leaves to the default action,
 * so there libc's abort goes on to fault on purpose. Whether this is that fault. */
bool os_fault_ends_abort(const siginfo_t *info, const ucontext_t *context);

/* Ends the process with the status that a shell shows for death by that signal. */
_Noreturn void os_fault_exit_as(int number);
