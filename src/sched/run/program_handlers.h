/* Running the program's signal handlers so that they may call goro. */
#pragma once

#include "os/signal.h"

/* Whether a handler for that signal goes through program_handler_run. */
bool program_handler_is_wrapped(int number);

/* Whether that handler is the program's, and for such a signal. */
bool program_handler_needs_wrapping(int number, SignalHandler *handler);

/* Once: wraps the handlers that were installed before goro's wrappers could see it. */
void program_handlers_setup(void);

/* What program_handler_run calls. `flags` are those that the program gave to sigaction. */
typedef struct ProgramHandler {
    SignalHandler *function;
    int flags;
} ProgramHandler;
ProgramHandler program_handler_get(int number);
void program_handler_set(int number, ProgramHandler handler);

/* What is installed in such a handler's place, with SA_SIGINFO. */
void program_handler_run(int number, siginfo_t *info, void *context);

/* From goro's SIGURG handler, with a signal that is not its own. Returns false if the program has
 * no handler for it. */
bool program_handler_run_sigurg(siginfo_t *info, ucontext_t *context);
