/* Generators, as Go's iter.Pull: a function with a stack of its own, that hands values to its
 * caller one at a time. It runs only inside goro_generator_next, as a part of that call: on the
 * same thread, as the same goroutine and in the same scope. If it waits, its caller waits. */
#ifndef GORO_GENERATOR_H
#define GORO_GENERATOR_H

#include <goro/common.h>

/* A generator. Any goroutine or plain thread may use it, but only one at a time. */
typedef struct goro_generator goro_generator;

/* A generator's function. It must return once goro_generator_yield has failed. An exception that
 * leaves it ends the generator and goes on from goro_generator_next; a longjmp must not leave it.
 */
typedef void (*goro_generator_fn)(goro_generator *generator, void *arg);

/* Makes a generator of values of elem_size bytes, which may be 0. stack_size is as in goro_attr.
 * fn(generator, arg) starts at the first goro_generator_next. Returns NULL if fn is NULL, the stack
 * is too large or memory has run out. */
GORO_API goro_generator *goro_generator_new(goro_generator_fn fn, void *arg, size_t elem_size,
                                            size_t stack_size);

/* Runs the generator until it yields, and copies the value to *elem, or drops it if elem is NULL.
 * Returns 0, -EPIPE with *elem zeroed once its function has returned, -EBUSY if it is running
 * already, or -EINVAL if generator is NULL. */
GORO_API int goro_generator_next(goro_generator *generator, void *elem);

/* From inside the generator: hands *elem to its caller, and returns 0 when the next value is
 * wanted, perhaps on another thread. Returns -EPIPE if no more are, and -EINVAL outside the
 * generator, inside its goro_call_on_thread_stack, or if elem is NULL and values have a size. To
 * yield inside a scope that the generator began is fatal. */
GORO_API int goro_generator_yield(goro_generator *generator, const void *elem);

/* Frees a generator; does nothing with NULL. If its function has started and not returned, it first
 * runs to its end, with every goro_generator_yield failing. To free one that is running is fatal.
 */
GORO_API void goro_generator_free(goro_generator *generator);

#endif
