#pragma once

#include "base/compiler.h"

/* Calls fn(arg) on a fresh stack of 1 MiB, with SIGSEGV and SIGBUS unblocked, for work that the
 * caller's own stack may be too small for. Returns 0, or -ENOMEM without calling. It is
 * async-signal-safe. A goroutine must be inside goro_block_begin, and fn must not wait in goro. */
int os_on_spare_stack(void (*fn)(void *), void *arg);

/* If sp is on the calling thread's spare stack, the lowest address in use of the stack that it came
 * from, with its registers as they were then; else 0. For a signal handler too. */
uintptr_t os_spare_stack_entered_from(uintptr_t sp);

/* Puts the callee-saved registers in the calling function's frame, and gives an address below that
 * frame. */
#define SPILL_REGISTERS() (__builtin_unwind_init(), address_below_caller())
uintptr_t address_below_caller(void);
