/* The caller's stack, and calls on another: for parsers and interpreters that must refuse deep
 * input, or recurse without limit. */
#ifndef GORO_STACK_H
#define GORO_STACK_H

#include <goro/common.h>

/* Stores the bounds of the stack that the caller is on: a goroutine's, an added one, a plain
 * thread's or a signal stack. The stack grows down from *high, and *low is its last usable byte.
 * Either pointer may be NULL. On a stack that the program made itself, as for makecontext, both
 * bounds are NULL. */
GORO_API void goro_stack_bounds(void **low, void **high);

/* Calls fn(arg) on a new stack with a guard, as the same goroutine or plain thread. The size is as
 * goro_attr.stack_size. Calls nest, fn may wait, and an exception or a longjmp may leave it.
 * Returns 0 once fn has returned; or without calling it, -EINVAL if fn is NULL, or -ENOMEM. */
GORO_API int goro_call_with_stack(size_t size, void (*fn)(void *), void *arg);

/* Calls fn(arg) on the stack that pthread_getattr_np describes, for code that insists on it, such
 * as a Java virtual machine. Meanwhile the caller is locked to its thread. goro's threads have
 * about 500 KiB to spare. fn may wait, and an exception may leave it, but a longjmp must not.
 * Returns 0 once fn has returned; or without calling it, -EINVAL if fn is NULL, or -ENOMEM if there
 * is no room. */
GORO_API int goro_call_on_thread_stack(void (*fn)(void *), void *arg);

#endif
