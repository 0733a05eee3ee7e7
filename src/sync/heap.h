/* malloc and free, leaving errno alone. Only for use outside the runtime. */
#pragma once

#include <goro/common.h>

#include <stdlib.h>

static inline void *heap_allocate(size_t size)
{
    int saved = errno;
    void *block = malloc(size);
    errno = saved;
    return block;
}

static inline void heap_free(void *block)
{
    int saved = errno;
    free(block);
    errno = saved;
}
