/* What goro tells AddressSanitizer, LeakSanitizer, ThreadSanitizer and Valgrind's memcheck, when
 * the program runs under one. The library itself need not be instrumented.
 *
 * Call the functions here only where is_sanitized; the inline ones ask that themselves. */
#pragma once

#include "core/observe.h"

/* Once, as the runtime starts. */
void sanitizer_setup(void);

void sanitizer_observe(Event event, Goroutine *g);

ALWAYS_INLINE bool is_sanitized(void)
{
    return is_observed_by(OBSERVER_SANITIZER);
}

/* If this is true, every entry to the runtime and every exit must call the next two. */
bool sanitizer_watches_gate(void);
void sanitizer_enter_runtime(Goroutine *self);
void sanitizer_leave_runtime(Goroutine *self);

/* Makes LeakSanitizer look for pointers in memory that is not from malloc, for good. May be called
 * with no sanitizer. */
void sanitizer_add_roots(const void *start, size_t size);

/* Edges for ThreadSanitizer. Whatever precedes a release of an address happens before whatever
 * follows a later acquire of it. `waiter` is a goroutine whose wait the caller has claimed, or NULL
 * for the caller, inside the runtime or not. No memory is touched. */
COLD void sanitizer_acquire(const Goroutine *waiter, const void *address);
COLD void sanitizer_release(const Goroutine *waiter, const void *address);

/* Inside the runtime: drops the releases so far. */
COLD void sanitizer_forget(const void *address);

ALWAYS_INLINE void edge_acquire(const void *address)
{
    if (is_sanitized())
        sanitizer_acquire(NULL, address);
}

ALWAYS_INLINE void edge_release(const void *address)
{
    if (is_sanitized())
        sanitizer_release(NULL, address);
}

/* Outside the runtime: checks the program's memory, which goro or the kernel reads or writes for
 * the call at `pc`. An access that may not happen is checked only for its bounds and lifetime. */
COLD void sanitizer_read(const void *start, size_t size, uintptr_t pc);
COLD void sanitizer_write(const void *start, size_t size, uintptr_t pc);
COLD void sanitizer_may_write(const void *start, size_t size);

/* Outside the runtime, before sending to or closing a descriptor, and after receiving from one. As
 * in Go, every send happens before every later receive, on any descriptor. */
COLD void sanitizer_sending(int fd);
COLD void sanitizer_closing(int fd); /* which sends too */
COLD void sanitizer_received(int fd);

/* Outside the runtime, around calls of libc (free, memcpy, strlen) on memory of goro's own that
 * several goroutines share. They nest, and may be called with no sanitizer. */
void sanitizer_ignore_begin(void);
void sanitizer_ignore_end(void);

/* Before a crash report, which may call libc. May be called with no sanitizer. */
void sanitizer_crash_begins(void);
