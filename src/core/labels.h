/* A goroutine's labels: an immutable set from malloc, shared with the goroutines that it starts. */
#pragma once

#include "base/compiler.h"
#include "core/sanitizer/sanitizer.h"

#include <stdlib.h>

typedef struct Labels {
    _Atomic size_t references;
    size_t count;
    char text[]; /* count pairs of strings: a key, then its value */
} Labels;

static inline Labels *labels_ref(Labels *labels)
{
    if (UNLIKELY(labels))
        atomic_fetch_add_explicit(&labels->references, 1, memory_order_relaxed);
    return labels;
}

/* Outside the runtime, since it may free. */
static inline void labels_unref(Labels *labels)
{
    /* Each release pairs with the last holder's acquire. */
    if (labels && atomic_fetch_sub_explicit(&labels->references, 1, memory_order_acq_rel) == 1) {
        sanitizer_ignore_begin();
        free(labels);
        sanitizer_ignore_end();
    }
}
