/* Where goroutine records come from: a cache per P, which spills to a shared pool of slabs. */
#pragma once

#include "core/goroutine.h"

enum {
    GOROUTINE_CACHE_SIZE = 128
};

/* Touched by its P's owner alone. Zeroed is empty. */
typedef struct GoroutineCache {
    unsigned count;
    Goroutine *free[GOROUTINE_CACHE_SIZE];
} GoroutineCache;

bool goroutine_cache_refill(GoroutineCache *cache);
void goroutine_cache_spill(GoroutineCache *cache);
void goroutine_cache_flush(GoroutineCache *cache);

/* A record in G_DEAD, or NULL. */
ALWAYS_INLINE Goroutine *goroutine_cache_take(GoroutineCache *cache)
{
    if (UNLIKELY(cache->count == 0) && !goroutine_cache_refill(cache))
        return NULL;
    unsigned left = --cache->count;
    if (left >= 4) {
        /* Another core may have used it last. */
        prefetch_for_write(cache->free[left - 4]);
        prefetch_for_write(&cache->free[left - 4]->id);
    }
    return cache->free[left];
}

ALWAYS_INLINE void goroutine_cache_give(GoroutineCache *cache, Goroutine *g)
{
    if (UNLIKELY(cache->count == GOROUTINE_CACHE_SIZE))
        goroutine_cache_spill(cache);
    cache->free[cache->count++] = g;
}

/* For callers with no P. */
Goroutine *goroutine_pool_take(void);
void goroutine_pool_give(Goroutine *g);

/* Whether many records lie unused. A trim returns the pages of those that have since the last one;
 * the calls are as for stacks. */
bool goroutine_pool_trim_wanted(void);
void goroutine_pool_trim_begin(void);
bool goroutine_pool_trim_continue(int64_t deadline);

/* Walks every record that is not dead, with no lock. Zeroed is the start. Unless the world is
 * stopped, a record may change while it is looked at. */
typedef struct GoroutineCursor {
    struct Slab *slab;
    size_t index;
    bool started;
} GoroutineCursor;

Goroutine *goroutine_next(GoroutineCursor *cursor);
