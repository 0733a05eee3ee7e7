#pragma once

#include <signal.h>

typedef struct SignalStack {
    char *mapping; /* NULL while there is none */
    char *top;
    stack_t original; /* what the thread had before */
    stack_t previous; /* what it gets back: that, or what the program has asked for since */
} SignalStack;

/* Gives the calling thread a guarded, lazily committed signal stack; 0 or -ENOMEM. */
int os_signal_stack_install(SignalStack *stack);
/* That stack, as sigaltstack takes it. */
stack_t os_signal_stack_extent(const SignalStack *stack);
/* Puts the thread's earlier one back. */
void os_signal_stack_remove(SignalStack *stack);
