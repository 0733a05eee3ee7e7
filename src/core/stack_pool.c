#include "core/stack_pool.h"

#include "core/stack_block.h"
#include "core/stack_guard.h"
#include "os/stack_memory.h"

enum {
#if defined(__aarch64__)
    GUARD_SIZE_MIN = 64 << 10, /* -fstack-clash-protection probes only this often here */
#else
    GUARD_SIZE_MIN = 16 << 10,
#endif
    GUARD_SIZE_MAX = 1 << 20,
    BLOCK_SIZE_MAX = 24 << 20, /* unless one slot is larger */
    ARENA_SIZE_MAX = 1 << 30,
    /* A pool grows only while the program could still map this fraction of the pool's size, so that
     * malloc and new threads work when RLIMIT_AS refuses a spawn. */
    HEADROOM_DIVISOR = 16,
    BLOCKS_SEARCHED = 64, /* of each list, for a slot below an address */
    /* Tops at one offset would share a few cache sets. The lowest leaves 2.5 KiB of its page, so
     * that a parked goroutine still needs only that one. */
    STAGGER_STEPS = 24
};

StackPool stack_pools[STACK_POOL_COUNT];

static size_t clamp(size_t value, size_t least, size_t most)
{
    if (value > most)
        value = most;
    return value < least ? least : value;
}

static StackPool *pool_of(unsigned stack_class)
{
    return &stack_pools[stack_class - STACK_CLASS_MIN];
}

static StackPool *added_pool_of(unsigned stack_class)
{
    return pool_of(stack_class) + STACK_CLASS_COUNT;
}

void stack_pools_setup(void)
{
    size_t page = os_stack_page_size();
    for (unsigned i = 0; i < STACK_POOL_COUNT; i++) {
        StackPool *pool = &stack_pools[i];
        pool->stack_class = STACK_CLASS_MIN + i % STACK_CLASS_COUNT;
        size_t size = clamp((size_t)1 << pool->stack_class, page, SIZE_MAX);
        pool->header_size = page;
        /* Code built without probes can step over a guard; a wide one costs only page tables. */
        pool->guard_size = clamp(clamp(size / 4, GUARD_SIZE_MIN, GUARD_SIZE_MAX), page, SIZE_MAX);
        pool->slot_size = pool->guard_size + size + page;
    }
}

/* About `growth` bytes and at least a block, or whatever less the kernel will give. */
static StackArena *map_arena(const StackPool *pool, size_t growth, uintptr_t below)
{
    if (!stack_guards_allow_more_stacks())
        return NULL;
    unsigned slots = (unsigned)clamp(BLOCK_SIZE_MAX / pool->slot_size, 1, BLOCK_SLOTS_MAX);
    unsigned blocks = (unsigned)clamp(growth / block_size(pool, slots), 1, SIZE_MAX);
    size_t headroom = LOAD_RELAXED(&pool->bytes_mapped) / HEADROOM_DIVISOR;
    while (slots) {
        size_t size = blocks * block_size(pool, slots);
        bool fits = !headroom || os_stack_could_map(size + headroom);
        StackArena *arena = fits ? os_stack_map_below(size, below) : NULL;
        if (arena) {
            *arena = (StackArena){.block_count = blocks, .slots_per_block = slots};
            return arena;
        }
        if (blocks > 1)
            blocks /= 2;
        else
            slots /= 2;
    }
    return NULL;
}

/* Where address space has run out, the other pools may have some to spare. The caller holds
 * stack_blocks_lock. */
static StackArena *map_reclaimed_arena(const StackPool *pool, uintptr_t below)
{
    StackArena *arena = NULL;
    while (!arena && stack_pools_reclaim(block_size(pool, 1)))
        arena = map_arena(pool, 0, below);
    return arena;
}

static void add_arena(StackPool *pool, StackArena *arena)
{
    arena->next = pool->arenas;
    pool->arenas = arena;
    pool->unreserved += (size_t)arena->block_count * arena->slots_per_block;
    ADD_RELAXED(&pool->bytes_mapped, arena->block_count * block_size(pool, arena->slots_per_block));
    pool->grew = true;
    STORE_RELAXED(&pool->wants_trim, true);
}

/* Adds the arena, if there is one, and grants up to `wanted` reservations. */
static unsigned grant(StackPool *pool, StackArena *arena, unsigned wanted)
{
    lock_acquire(&pool->lock, RANK_POOL);
    if (arena)
        add_arena(pool, arena);
    /* Leave some for the other Ps, in case no more can be mapped. */
    unsigned granted = (unsigned)clamp((pool->unreserved + 1) / 2, 0, wanted);
    pool->unreserved -= granted;
    lock_release(&pool->lock, RANK_POOL);
    return granted;
}

unsigned stack_pool_reserve(unsigned stack_class, unsigned wanted)
{
    StackPool *pool = pool_of(stack_class);
    unsigned granted = grant(pool, NULL, wanted);
    if (granted)
        return granted;
    size_t growth = clamp(LOAD_RELAXED(&pool->bytes_mapped) / 2, 0, ARENA_SIZE_MAX);
    StackArena *arena = map_arena(pool, growth, UINTPTR_MAX);
    if (arena)
        return grant(pool, arena, wanted);

    /* With this lock, the trimmer has brought back the slots that it borrowed, or unmapped them. */
    lock_acquire(&stack_blocks_lock, RANK_OBJECT);
    granted = grant(pool, NULL, wanted);
    if (!granted) {
        arena = map_arena(pool, 0, UINTPTR_MAX);
        granted = grant(pool, arena ? arena : map_reclaimed_arena(pool, UINTPTR_MAX), wanted);
    }
    lock_release(&stack_blocks_lock, RANK_OBJECT);
    return granted;
}

static StackBlock *open_block(StackPool *pool)
{
    StackArena *arena = pool->arenas;
    REQUIRE(arena);
    unsigned slot_count = arena->slots_per_block;
    char *start = (char *)arena + --arena->block_count * block_size(pool, slot_count);
    if (!arena->block_count)
        pool->arenas = arena->next;

    StackBlock *block = (StackBlock *)(void *)start;
    *block = (StackBlock){.slot_count = slot_count};
    for (unsigned i = 0; i < slot_count; i++) {
        char *slot = start + block_size(pool, i);
        /* Neighbours, which tend to run together, get offsets that are far apart. */
        size_t stagger = (size_t)(i * 7 % STAGGER_STEPS) * CACHE_LINE;
        block->stacks[i] = (Stack){.low = slot + pool->guard_size,
                                   .top = slot + pool->slot_size - stagger,
                                   .guard_size = (uint32_t)pool->guard_size,
                                   .stack_class = (uint8_t)pool->stack_class,
                                   .index = (uint8_t)i};
    }
    block_link(pool, block, BLOCKS_OPEN);
    block_set_free(pool, block, 0, slots_from(0, slot_count));
    return block;
}

/* Takes the best kind of slot that there is, from one block. */
static unsigned take_some(StackPool *pool, Stack **stacks, unsigned wanted, bool warm_only)
{
    StackBlock *block = pool->lists[BLOCKS_WITH_WARM];
    SlotSet choice;
    if (block) {
        /* Leave the stale ones to the trimmer, if others will do. */
        choice = block->warm != block->stale ? block->warm & ~block->stale : block->warm;
    } else if (warm_only) {
        return 0;
    } else {
        block = pool->lists[BLOCKS_WITH_CLEAN] ? pool->lists[BLOCKS_WITH_CLEAN] : open_block(pool);
        choice = block->clean;
    }
    unsigned count = 0;
    SlotSet left = choice;
    for (; left && count < wanted; left &= left - 1)
        stacks[count++] = &block->stacks[__builtin_ctzll(left)];
    SlotSet taken = choice ^ left;
    block_set_free(pool, block, block->warm & ~taken, block->clean & ~taken);
    return count;
}

unsigned stack_pool_take(unsigned stack_class, Stack **stacks, unsigned wanted,
                         unsigned *reservations)
{
    StackPool *pool = pool_of(stack_class);
    lock_acquire(&pool->lock, RANK_POOL);
    wanted = (unsigned)clamp(*reservations + pool->unreserved, 1, wanted);
    unsigned count = take_some(pool, stacks, wanted, false);
    for (unsigned more = count; more && count < wanted; count += more)
        more = take_some(pool, stacks + count, wanted - count, true);
    unsigned paid = count < *reservations ? count : *reservations;
    *reservations -= paid;
    pool->unreserved -= count - paid;
    ADD_RELAXED(&pool->stacks_out, count);
    lock_release(&pool->lock, RANK_POOL);
    return count;
}

static void give(StackPool *pool, Stack *const *stacks, unsigned count, unsigned reservations)
{
    lock_acquire(&pool->lock, RANK_POOL);
    for (unsigned i = 0; i < count; i++) {
        unsigned index = stacks[i]->index;
        StackBlock *block = CONTAINER_OF(stacks[i] - index, StackBlock, stacks);
        SlotSet slot = slots_from(index, 1);
        REQUIRE(!((block->warm | block->clean) & slot));
        block_set_free(pool, block, block->warm | slot, block->clean);
    }
    pool->unreserved += count + reservations;
    ADD_RELAXED(&pool->stacks_out, -(size_t)count);
    STORE_RELAXED(&pool->wants_trim, true);
    lock_release(&pool->lock, RANK_POOL);
}

void stack_pool_give(unsigned stack_class, Stack *const *stacks, unsigned count,
                     unsigned reservations)
{
    give(pool_of(stack_class), stacks, count, reservations);
}

/* Takes the highest of these slots that lies below the address, which leaves the lower ones for the
 * calls that nest inside this one. */
static Stack *take_highest(StackPool *pool, StackBlock *block, SlotSet choice, uintptr_t below)
{
    while (choice) {
        unsigned index = BLOCK_SLOTS_MAX - 1 - (unsigned)__builtin_clzll(choice);
        SlotSet slot = slots_from(index, 1);
        if ((uintptr_t)block + block_size(pool, index + 1) <= below) {
            block_set_free(pool, block, block->warm & ~slot, block->clean & ~slot);
            pool->unreserved--;
            ADD_RELAXED(&pool->stacks_out, 1);
            return &block->stacks[index];
        }
        choice &= ~slot;
    }
    return NULL;
}

static Stack *take_free_below(StackPool *pool, uintptr_t below)
{
    Stack *stack = NULL;
    lock_acquire(&pool->lock, RANK_POOL);
    for (BlockList list = BLOCKS_WITH_WARM; !stack && list <= BLOCKS_WITH_CLEAN; list++) {
        StackBlock *block = pool->lists[list];
        for (unsigned tries = 0; block && !stack && tries < BLOCKS_SEARCHED; tries++) {
            if ((uintptr_t)block < below)
                stack = take_highest(pool, block,
                                     list == BLOCKS_WITH_WARM ? block->warm : block->clean, below);
            block = block->links[list].next;
        }
    }
    lock_release(&pool->lock, RANK_POOL);
    return stack;
}

static Stack *take_from_new_block(StackPool *pool, StackArena *arena)
{
    if (!arena)
        return NULL;
    lock_acquire(&pool->lock, RANK_POOL);
    add_arena(pool, arena);
    StackBlock *block = open_block(pool);
    Stack *stack = take_highest(pool, block, block->clean, UINTPTR_MAX);
    lock_release(&pool->lock, RANK_POOL);
    return stack;
}

Stack *stack_pool_take_added(unsigned stack_class, uintptr_t below)
{
    StackPool *pool = added_pool_of(stack_class);
    Stack *stack = take_free_below(pool, below);
    if (!stack)
        stack = take_from_new_block(pool, map_arena(pool, 0, below));
    if (stack)
        return stack;

    lock_acquire(&stack_blocks_lock, RANK_OBJECT);
    stack = take_free_below(pool, UINTPTR_MAX);
    if (!stack)
        stack = take_from_new_block(pool, map_reclaimed_arena(pool, below));
    lock_release(&stack_blocks_lock, RANK_OBJECT);
    return stack;
}

void stack_pool_give_added(Stack *stack)
{
    give(added_pool_of(stack->stack_class), &stack, 1, 0);
}

size_t stack_bytes_in_use(void)
{
    size_t bytes = 0;
    for (const StackPool *pool = stack_pools; pool < stack_pools + STACK_POOL_COUNT; pool++)
        bytes += LOAD_RELAXED(&pool->stacks_out) << pool->stack_class;
    return bytes;
}

size_t stack_bytes_mapped(void)
{
    size_t bytes = 0;
    for (const StackPool *pool = stack_pools; pool < stack_pools + STACK_POOL_COUNT; pool++)
        bytes += LOAD_RELAXED(&pool->bytes_mapped);
    return bytes;
}
