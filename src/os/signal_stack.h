#pragma once

#include <signal.h>

typedef struct SignalStack {
    char *mapping; /* NULL while there is none */
    char *top;
    stack_t previous;
} SignalStack;

/* Gives the calling thread a guarded, lazily committed signal stack; 0 or -ENOMEM. */
int os_signal_stack_install(SignalStack *stack);
/* Puts the thread's earlier one back. */
void os_signal_stack_remove(SignalStack *stack);
