/* Telling sanitizers which stack a thread is on. All but the first are called inside the runtime,
 * where is_sanitized. */
#pragma once

#include "core/goroutine.h"

/* For code that runs while AddressSanitizer is between two stacks. */
#define UNINSTRUMENTED __attribute__((no_sanitize("address")))

void sanitizer_stack_setup(void);

/* g has a stack, and is about to run for the first time. */
void sanitizer_stack_begin(Goroutine *g);

/* g, the caller, ends. */
void sanitizer_stack_end(Goroutine *g);

/* Just before a switch, with the callee-saved registers on the stack. `self` is NULL if it has
 * ended. */
void sanitizer_stack_depart(Goroutine *self, Goroutine *to);

/* First thing after a switch, on the thread that g0 belongs to. */
void sanitizer_stack_arrive(Goroutine *self, Goroutine *g0, bool g0_runs_program);

/* For added stacks, in the order of their life. */
struct AddedStack;

/* Before anything is written to it, and once its record is there. */
void sanitizer_added_prepare(char *low, char *top, bool from_pool);
void sanitizer_added_begin(struct AddedStack *added);

/* Just before each crossing in or out, but for the last. */
void sanitizer_added_cross(struct AddedStack *added, Goroutine *self);

/* Self leaves it for good; and after that, if it is by an exception, which skips outer frames. */
void sanitizer_added_end(struct AddedStack *added, Goroutine *self);
void sanitizer_added_unwinds(const struct AddedStack *added, Goroutine *self);

/* Before a longjmp, outside the runtime. It may go to any stack in the chain. */
void sanitizer_added_may_jump(const struct Stack *innermost);

/* In place of sanitizer_added_end, for one that was never entered. */
void sanitizer_added_discard(struct AddedStack *added);
