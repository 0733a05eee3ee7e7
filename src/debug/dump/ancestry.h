/* GORO_DEBUG=tracebackancestors=N: the stacks from which a goroutine and its creators were started.
 */
#pragma once

#include "base/compiler.h"

enum {
    ANCESTOR_DEPTH = 48
};

/* A creator at the moment of the spawn. Immutable, and shared by the descendants. */
typedef struct Ancestor {
    _Atomic size_t references;
    uint64_t id;
    size_t depth;
    uintptr_t pcs[];
} Ancestor;

/* One goroutine's. It is no linked chain, which a goroutine that starts its own successor would
 * lengthen for ever. */
typedef struct Ancestry {
    size_t count;
    Ancestor *ancestors[]; /* its creator first */
} Ancestry;

/* Once, as the runtime starts. */
void ancestry_setup(void);

/* See Hooks.record_ancestry. */
Ancestry *ancestry_record(void);
void ancestry_drop(Ancestry *ancestry);
