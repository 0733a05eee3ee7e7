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
