/* Wrapping libc's functions, for the program and for every library in it.
 *
 *     LIBC_WRAPPER(int, close, int fd)
 *     {
 *         ...
 *         return WRAPPED(close)(fd);
 *     }
 *
 * Calls reach a wrapper in three ways:
 * - libgoro.so exports it under libc's name, and the loader finds it first.
 * - A program that links libgoro.a is linked with --wrap.
 * - Where neither holds (goro came by dlopen or as a library's dependency; shared libraries beside
 *   a static goro), wrappers_reach rebinds the callers' imports once the runtime has started.
 * cmake/wrappers.cmake finds the names by the lines that start with these macros.
 *
 * A wrapper may run on any thread, before the runtime or the constructors have, and inside another
 * wrapper. It does not see libc's calls to itself, unless libc is linked statically. Sanitizers and
 * preloaded libraries that wrap the same function come before or after it. */
#pragma once

#include "base/fork.h"
#include "os/elf.h"

typedef void AnyFunction(void);

/* Filled in by the first call or by a constructor, and constant from then on. */
typedef struct Wrapper {
    const char *name;
    AnyFunction *own;
    AnyFunction *linked;         /* what --wrap supplies; otherwise NULL */
    _Atomic(AnyFunction *) next; /* what the wrapper calls */
    AnyFunction *first;          /* what the loader binds the name to */
    struct Wrapper *link;
} Wrapper;

#define LIBC_WRAPPER(result, function, ...)                                                        \
    __attribute__((visibility("default"), used))                                                   \
    result wrap_##function(__VA_ARGS__) __asm__("__wrap_" #function);                              \
    __attribute__((visibility("default"), weak))                                                   \
    result real_##function(__VA_ARGS__) __asm__("__real_" #function);                              \
    static Wrapper wrapper_of_##function SURVIVES_FORK = {.name = #function,                       \
                                                          .own = (AnyFunction *)wrap_##function,   \
                                                          .linked =                                \
                                                              (AnyFunction *)real_##function};     \
    __attribute__((constructor(101))) static void register_##function(void)                        \
    {                                                                                              \
        wrapper_register(&wrapper_of_##function);                                                  \
    }                                                                                              \
    result wrap_##function(__VA_ARGS__)

/* For use under #ifdef __GLIBC__ and #ifndef __GLIBC__. */
#define GLIBC_WRAPPER LIBC_WRAPPER
#define MUSL_WRAPPER LIBC_WRAPPER

/* The function that the wrapper in this file stands in for. */
#define WRAPPED(function) ((__typeof__(&wrap_##function))wrapper_next(&wrapper_of_##function))

void wrapper_register(Wrapper *wrapper);
COLD AnyFunction *wrapper_resolve(Wrapper *wrapper);

ALWAYS_INLINE AnyFunction *wrapper_next(Wrapper *wrapper)
{
    AnyFunction *next = LOAD_RELAXED(&wrapper->next);
    return LIKELY(next) ? next : wrapper_resolve(wrapper);
}

/* Whether calls from a module that wrappers_reach has not seen may bypass a wrapper. */
bool wrappers_may_be_bypassed(void);

/* Rebinds those of the module's imports that bypass a wrapper. One caller at a time. */
void wrappers_reach(const ElfImage *image);
