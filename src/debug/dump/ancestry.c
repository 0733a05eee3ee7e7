#include "debug/dump/ancestry.h"

#include "base/settings.h"
#include "core/observe.h"
#include "core/sanitizer/sanitizer.h"
#include "debug/common/unwind.h"
#include "sched/run/gate.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void ancestry_setup(void)
{
    if (settings.ancestors)
        atomic_fetch_or_explicit(&observers, OBSERVER_ANCESTRY, memory_order_relaxed);
}

Ancestry *ancestry_record(void)
{
    const Goroutine *self = goroutine_current();
    size_t count = 1 + (self->ancestry ? self->ancestry->count : 0);
    if (count > settings.ancestors)
        count = settings.ancestors;
    uintptr_t pcs[ANCESTOR_DEPTH];
    size_t depth = unwind_here(pcs, ANCESTOR_DEPTH);

    int saved_errno = errno;
    Ancestry *ancestry = malloc(sizeof *ancestry + count * sizeof(Ancestor *));
    Ancestor *creator = malloc(sizeof *creator + depth * sizeof *pcs);
    errno = saved_errno;
    if (!ancestry || !creator) {
        free(ancestry);
        free(creator);
        return NULL;
    }
    atomic_init(&creator->references, 1);
    creator->id = self->id;
    creator->depth = depth;
    memcpy(creator->pcs, pcs, depth * sizeof *pcs);
    ancestry->count = count;
    ancestry->ancestors[0] = creator;
    for (size_t i = 1; i < count; i++) {
        ancestry->ancestors[i] = self->ancestry->ancestors[i - 1];
        atomic_fetch_add_explicit(&ancestry->ancestors[i]->references, 1, memory_order_relaxed);
    }
    return ancestry;
}

void ancestry_drop(Ancestry *ancestry)
{
    sanitizer_ignore_begin();
    for (size_t i = 0; i < ancestry->count; i++) {
        Ancestor *ancestor = ancestry->ancestors[i];
        /* Each release pairs with the last holder's acquire. */
        if (atomic_fetch_sub_explicit(&ancestor->references, 1, memory_order_acq_rel) == 1)
            free(ancestor);
    }
    free(ancestry);
    sanitizer_ignore_end();
}
