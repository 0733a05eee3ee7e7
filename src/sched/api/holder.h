/* Holders: records of goro's that keep the program's pointers and belong to no goroutine's record,
 * such as a channel's buffer. goro_visit_roots walks them all.
 *
 * A stop does not hold plain threads, and a collector's own signal may freeze one anywhere, even
 * under a lock. So the walk takes no lock. It follows only the forward links, which are whole after
 * every store, and whoever removes a holder during such a stop waits until the world starts. */
#pragma once

#include "base/compiler.h"

#include <goro/sched.h>

typedef struct Holder Holder;

typedef struct RootVisit {
    goro_root_visitor visit;
    void *arg;
} RootVisit;

/* Calls root_report for each range that the holder keeps. No goroutine runs, but a plain thread may
 * be changing the holder, or be frozen half way: take no lock. */
typedef void HolderLister(Holder *holder, const RootVisit *visit);

/* Links are stored negated, or leak checkers would find every leaked channel reachable. They
 * are written under the lock of list number `list`. */
struct Holder {
    _Atomic uintptr_t next;
    uintptr_t link; /* the address of the link that leads here */
    HolderLister *lister;
    unsigned list;
};

/* Both are called outside the runtime. Add a holder once its lister can run, and before the caller
 * lets go of the pointers in it. On return from holder_remove it may be freed. */
void holder_add(Holder *holder, HolderLister *lister);
void holder_remove(Holder *holder);

/* For whoever has stopped the world. The holders stay allocated until it starts again. */
void holders_for_each(void (*fn)(Holder *holder, void *arg), void *arg);

/* `goroutine` is the id of the one that the range belongs to, or 0. */
static inline void root_report(const RootVisit *visit, uint64_t goroutine, goro_root_kind kind,
                               const void *start, size_t size)
{
    visit->visit(&(goro_root){.goroutine = goroutine, .kind = kind, .start = start, .size = size},
                 visit->arg);
}

/* Keeps a pointer in a register or on the stack up to here, for a collector that stops the caller
 * between storing the pointer and publishing its place. */
ALWAYS_INLINE void keep_in_sight(const void *pointer)
{
    __asm__ volatile("" : : "g"(pointer) : "memory");
}
