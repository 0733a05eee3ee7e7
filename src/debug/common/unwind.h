/* The program counters of a stack, innermost first, by libgcc's unwinder.
 *
 * Each PC is an address inside the instruction that its frame is running: a return address less
 * one, or the very instruction that a signal interrupted. So it goes to symbols_at, addr2line or
 * pprof as it is. Each function needs room for one or more and returns how many it stored; a deeper
 * stack loses its outermost frames. goro's own frames are included; os_code_is_goro (os/loader.h)
 * tells them apart.
 *
 * All but unwind_all are async-signal-safe, allocate nothing, leave errno alone and need about 3
 * KiB of stack. With glibc before 2.35 they take the dynamic loader's lock. */
#pragma once

#include "core/goroutine.h"

#include <ucontext.h>

/* The calling stack, beginning with the caller. */
size_t unwind_here(uintptr_t *pcs, size_t capacity);

/* The same inside the runtime, and not for a signal handler. It follows the rules that waits have
 * cached (sched/run/callbacks.h), which is much faster, where every frame has one. */
size_t unwind_here_cached(uintptr_t *pcs, size_t capacity);

/* From a signal handler: the stack that it interrupted. */
size_t unwind_interrupted(const ucontext_t *context, uintptr_t *pcs, size_t capacity);

/* A suspended stack; `sp` is where the frame resumes. */
size_t unwind_frame(const SwitchFrame *frame, uintptr_t sp, uintptr_t *pcs, size_t capacity);

/* While the world is stopped, for any goroutine but the caller. One that has not started gives its
 * entry function, and one that did not stop gives nothing. */
size_t unwind_goroutine(const Goroutine *g, uintptr_t *pcs, size_t capacity);

enum {
    UNWIND_DEPTH = 128 /* the most that unwind_all gives for one stack */
};

/* It runs while the world is stopped: it may call os_map, but not malloc or symbols_at. `g`, its
 * name and its labels stay as they are only until it returns. */
typedef void (*StackVisitor)(const Goroutine *g, const uintptr_t *pcs, size_t depth, void *arg);

/* Stops the world, whatever goroutines have disabled, and visits each of the program's goroutines,
 * the caller included, and the g0 (G_THREAD) of each plain thread that waits in goro. It may be
 * called from any thread, also one that has stopped the world. Returns 0, or -EBUSY if another
 * thread has kept the world stopped for five seconds. */
int unwind_all(StackVisitor visit, void *arg);

/* From the handler of a fault: if a damaged stack has misled the unwinder into it, ends that walk
 * with the frames found so far, and does not return. */
void unwind_recover(const ucontext_t *fault);
