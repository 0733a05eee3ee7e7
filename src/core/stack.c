/* The Ps' caches, between the fast paths of stack.h and the shared pools. */
#include "core/stack.h"

#include "core/stack_guard.h"
#include "core/stack_pool.h"
#include "core/stack_watch.h"
#include "os/stack_memory.h"

#include <errno.h>
#include <string.h>

enum {
    REFILL_DOUBLINGS = 5,
    SPILL_COUNT = STACK_BIN_CAPACITY / 2
};
_Static_assert(1 << REFILL_DOUBLINGS <= (int)OS_RANGES_MAX, "a refill is guarded in one call");

_Alignas(CACHE_LINE) _Atomic uint64_t stack_epoch = 1;
_Atomic unsigned stack_watch;
_Alignas(CACHE_LINE) _Atomic(const Stack *) stack_being_swept;

/* The caches whose epoch is not 0. */
static _Alignas(CACHE_LINE) _Atomic unsigned caches_in_use;

void stack_setup(void)
{
    stack_pools_setup();
    stack_guards_setup();
}

/* The bin, for a caller that may put something in it. */
static StackBin *open_bin(StackCache *cache, unsigned stack_class)
{
    if (!cache->epoch) {
        cache->epoch = LOAD_RELAXED(&stack_epoch);
        atomic_fetch_add_explicit(&caches_in_use, 1, memory_order_relaxed);
    }
    return stack_bin(cache, stack_class);
}

int stack_reserve_slow(StackCache *cache, unsigned stack_class)
{
    bool cached = stack_is_cached(cache, stack_class);
    unsigned granted = stack_pool_reserve(stack_class, cached ? STACK_RESERVATION_BATCH : 1);
    if (!granted && cache && cache->epoch) {
        /* The last free stacks may be our own. */
        stack_cache_flush(cache);
        granted = stack_pool_reserve(stack_class, 1);
    }
    if (!granted)
        return -ENOMEM;
    if (cached)
        open_bin(cache, stack_class)->reservations += granted - 1;
    return 0;
}

static void spill_reservations(StackBin *bin, unsigned stack_class)
{
    if (bin->reservations >= 2 * STACK_RESERVATION_BATCH) {
        stack_pool_give(stack_class, NULL, 0, bin->reservations - STACK_RESERVATION_BATCH / 2);
        bin->reservations = STACK_RESERVATION_BATCH / 2;
    }
}

void stack_unreserve_slow(StackCache *cache, unsigned stack_class)
{
    if (!stack_is_cached(cache, stack_class)) {
        stack_pool_give(stack_class, NULL, 0, 1);
        return;
    }
    StackBin *bin = open_bin(cache, stack_class);
    bin->reservations++;
    spill_reservations(bin, stack_class);
}

/* Takes from 1 to `wanted` stacks, ready to run on; the arguments are stack_pool_take's. */
static unsigned take_from_pool(unsigned stack_class, Stack **stacks, unsigned wanted,
                               unsigned *reservations)
{
    unsigned count = stack_pool_take(stack_class, stacks, wanted, reservations);
    stack_guards_install(stacks, count);
    return count;
}

Stack *stack_take_slow(StackCache *cache, unsigned stack_class)
{
    if (!stack_is_cached(cache, stack_class)) {
        Stack *stack;
        take_from_pool(stack_class, &stack, 1, &(unsigned){1});
        return stack;
    }
    StackBin *bin = open_bin(cache, stack_class);
    bin->reservations++;
    if (!bin->count) {
        bin->count =
            take_from_pool(stack_class, bin->stacks, 1U << bin->refills, &bin->reservations);
        if (bin->refills < REFILL_DOUBLINGS)
            bin->refills++;
    }
    spill_reservations(bin, stack_class);
    return bin->stacks[--bin->count];
}

void stack_release_slow(StackCache *cache, Stack *stack, unsigned stack_class)
{
    if (!stack_is_cached(cache, stack_class)) {
        stack_pool_give(stack_class, &stack, 1, 0);
        return;
    }
    if (cache->epoch != LOAD_RELAXED(&stack_epoch))
        stack_cache_flush(cache);
    StackBin *bin = open_bin(cache, stack_class);
    if (bin->count == STACK_BIN_CAPACITY) {
        stack_pool_give(stack_class, bin->stacks, SPILL_COUNT, 0);
        bin->count -= SPILL_COUNT;
        memmove(bin->stacks, bin->stacks + SPILL_COUNT, bin->count * sizeof(Stack *));
    }
    bin->stacks[bin->count++] = stack;
}

void stack_cache_flush(StackCache *cache)
{
    if (!cache->epoch)
        return;
    for (unsigned c = STACK_CLASS_MIN; c <= STACK_CLASS_CACHED_MAX; c++) {
        StackBin *bin = stack_bin(cache, c);
        if (bin->count || bin->reservations)
            stack_pool_give(c, bin->stacks, bin->count, bin->reservations);
        bin->count = bin->reservations = bin->refills = 0;
    }
    cache->epoch = 0;
    /* Release: pairs with the load in stack_trim_wanted, which then sees what the pools got. */
    atomic_fetch_sub_explicit(&caches_in_use, 1, memory_order_release);
}

bool stack_trim_wanted(void)
{
    /* Acquire: pairs with the subtraction in stack_cache_flush. */
    return LOAD_ACQUIRE(&caches_in_use) || stack_pools_want_trim();
}

void stack_trim_begin(void)
{
    ADD_RELAXED(&stack_epoch, 1);
    stack_pools_trim_begin();
}
