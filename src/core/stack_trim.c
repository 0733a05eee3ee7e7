/* Giving unused stacks back to the kernel.
 *
 * The trimmer borrows free slots from the pool, paying for them like anyone else, and makes its
 * system calls with the pool's lock released. What it cannot pay for is promised to goroutines
 * about to start; a reservation that comes back unused asks for another trim.
 *
 * Freeing pages holds the process's mmap lock, which page faults and new threads need. So one step
 * frees a block of small stacks, or a piece of a large one. */
#include "core/stack_block.h"
#include "core/stack_guard.h"
#include "core/stack_pool.h"
#include "os/clock.h"
#include "os/stack_memory.h"

Lock stack_blocks_lock;

/* Where the trim in progress has got to, along with that pool's next_to_trim. The trimmer's own. */
static struct {
    StackPool *pool; /* NULL between trims */
    bool arenas_too;
} trim;

/* Likewise for the walk of stack_walk_begin. Under stack_blocks_lock. */
static struct {
    unsigned pools_begun;
    StackBlock *block;
    unsigned index;
} walk;

static void borrow_and_unlock(StackPool *pool, size_t slot_count)
{
    pool->unreserved -= slot_count;
    lock_release(&pool->lock, RANK_POOL);
}

static void lock_and_repay(StackPool *pool, size_t slot_count)
{
    lock_acquire(&pool->lock, RANK_POOL);
    pool->unreserved += slot_count;
}

/* Unmapping fails if it would split a mapping when the process has no more. */
static bool unmap_borrowed(StackPool *pool, void *start, size_t size, size_t slot_count)
{
    bool unmapped = os_stack_unmap(start, size) == 0;
    lock_and_repay(pool, unmapped ? 0 : slot_count);
    if (unmapped)
        ADD_RELAXED(&pool->bytes_mapped, -size);
    return unmapped;
}

/* Unmaps the block if `unused`, which are free slots, are all that it has. */
static bool close_block(StackPool *pool, StackBlock *block, SlotSet unused)
{
    SlotSet warm = block->warm;
    SlotSet clean = block->clean;
    unsigned slot_count = block->slot_count;
    if (unused != slots_from(0, slot_count) || pool->unreserved < slot_count)
        return false;
    if (pool->next_to_trim == block)
        pool->next_to_trim = block->links[BLOCKS_OPEN].next;
    if (walk.block == block) {
        walk.block = block->links[BLOCKS_OPEN].next;
        walk.index = 0;
    }
    block_set_free(pool, block, 0, 0);
    block_unlink(pool, block, BLOCKS_OPEN);

    borrow_and_unlock(pool, slot_count);
    if (!stack_guards_remove_mappings(block->stacks, slot_count))
        lock_and_repay(pool, slot_count);
    else if (unmap_borrowed(pool, block, block_size(pool, slot_count), slot_count))
        return true;
    block_link(pool, block, BLOCKS_OPEN);
    block_set_free(pool, block, warm, clean);
    block->stale = warm;
    return false;
}

/* Cleans the first run of stale slots. Its clean neighbours join it: a kernel that frees empty page
 * tables (Linux 6.14) does so only for those that one call covers whole. */
static void clean_run(StackPool *pool, StackBlock *block)
{
    SlotSet unused = block->stale | block->clean;
    unsigned first = (unsigned)__builtin_ctzll(block->stale);
    REQUIRE(first < BLOCK_SLOTS_MAX);
    unsigned count = 1;
    while (count < pool->unreserved && first + count < block->slot_count &&
           (unused & slots_from(first + count, 1)))
        count++;
    for (; count < pool->unreserved && first && (unused & slots_from(first - 1, 1)); first--)
        count++;
    SlotSet run = slots_from(first, count);
    block_set_free(pool, block, block->warm & ~run, block->clean & ~run);

    borrow_and_unlock(pool, count);
    stack_guards_remove(&block->stacks[first], count);
    os_stack_discard((char *)block + block_size(pool, first), count * pool->slot_size);
    lock_and_repay(pool, count);
    block_set_free(pool, block, block->warm, block->clean | run);
}

/* Frees the next piece of a stack that fills its block. Returns false if there is none to free. */
static bool discard_piece(StackPool *pool, StackBlock *block)
{
    if (block->slot_count > 1 || !block->stale || !pool->unreserved ||
        block->discarded + STACK_PIECE_SIZE >= pool->slot_size) {
        block->discarded = 0;
        return false;
    }
    block_set_free(pool, block, 0, 0);
    borrow_and_unlock(pool, 1);
    os_stack_discard((char *)block + block_size(pool, 0) + block->discarded, STACK_PIECE_SIZE);
    lock_and_repay(pool, 1);
    block->discarded += STACK_PIECE_SIZE;
    block_set_free(pool, block, slots_from(0, 1), 0);
    block->stale = block->warm;
    return true;
}

static void trim_block(StackPool *pool, StackBlock *block)
{
    if (discard_piece(pool, block))
        return;
    pool->next_to_trim = block->links[BLOCKS_OPEN].next;
    if (close_block(pool, block, block->stale | block->clean))
        return;
    while (block->stale && pool->unreserved)
        clean_run(pool, block);
    if (block->warm != block->stale)
        STORE_RELAXED(&pool->wants_trim, true);
    block->stale = block->warm;
}

/* Unmaps the newest arena's unopened blocks, which have no pages. Returns their size, or 0. */
static size_t close_arena(StackPool *pool)
{
    StackArena *arena = pool->arenas;
    size_t slot_count = arena ? (size_t)arena->block_count * arena->slots_per_block : 0;
    if (!arena || slot_count > pool->unreserved)
        return 0;
    size_t size = arena->block_count * block_size(pool, arena->slots_per_block);
    pool->arenas = arena->next;
    borrow_and_unlock(pool, slot_count);
    if (unmap_borrowed(pool, arena, size, slot_count))
        return size;
    arena->next = pool->arenas;
    pool->arenas = arena;
    return 0;
}

/* Trims the next block, or after the last an arena. Returns false when nothing is left. */
static bool trim_some(StackPool *pool)
{
    lock_acquire(&stack_blocks_lock, RANK_OBJECT);
    lock_acquire(&pool->lock, RANK_POOL);
    StackBlock *block = pool->next_to_trim;
    if (block)
        trim_block(pool, block);
    bool worked = block || (trim.arenas_too && close_arena(pool));
    lock_release(&pool->lock, RANK_POOL);
    lock_release(&stack_blocks_lock, RANK_OBJECT);
    return worked;
}

/* Moves on to the first pool from this one that wants a trim, if there is one. */
static void trim_from(StackPool *pool)
{
    while (pool < stack_pools + STACK_POOL_COUNT && !LOAD_RELAXED(&pool->wants_trim))
        pool++;
    trim.pool = pool < stack_pools + STACK_POOL_COUNT ? pool : NULL;
    if (!trim.pool)
        return;
    lock_acquire(&pool->lock, RANK_POOL);
    trim.arenas_too = !pool->grew;
    STORE_RELAXED(&pool->wants_trim, pool->grew);
    pool->grew = false;
    pool->next_to_trim = pool->lists[BLOCKS_OPEN];
    lock_release(&pool->lock, RANK_POOL);
}

static size_t reclaim_from(StackPool *pool, size_t bytes)
{
    lock_acquire(&pool->lock, RANK_POOL);
    size_t freed = close_arena(pool);
    StackBlock *block = pool->lists[BLOCKS_OPEN];
    while (block && freed < bytes && pool->unreserved) {
        StackBlock *next = block->links[BLOCKS_OPEN].next;
        size_t size = block_size(pool, block->slot_count);
        if (close_block(pool, block, block->warm | block->clean))
            freed += size;
        block = next;
    }
    lock_release(&pool->lock, RANK_POOL);
    return freed;
}

bool stack_pools_reclaim(size_t bytes)
{
    size_t freed = 0;
    for (unsigned i = 0; i < STACK_POOL_COUNT && freed < bytes; i++)
        freed += reclaim_from(&stack_pools[i], bytes - freed);
    return freed > 0;
}

bool stack_pools_want_trim(void)
{
    for (unsigned i = 0; i < STACK_POOL_COUNT; i++) {
        if (LOAD_RELAXED(&stack_pools[i].wants_trim))
            return true;
    }
    return false;
}

void stack_pools_trim_begin(void)
{
    trim_from(stack_pools);
}

bool stack_trim_continue(int64_t deadline)
{
    while (trim.pool && os_now() < deadline) {
        if (!trim_some(trim.pool))
            trim_from(trim.pool + 1);
    }
    return trim.pool != NULL;
}

void stack_walk_begin(void)
{
    walk.pools_begun = 0;
    walk.block = NULL;
}

Stack *stack_walk_current(void)
{
    while (!walk.block && walk.pools_begun < STACK_POOL_COUNT) {
        StackPool *pool = &stack_pools[walk.pools_begun++];
        lock_acquire(&pool->lock, RANK_POOL);
        walk.block = pool->lists[BLOCKS_OPEN];
        lock_release(&pool->lock, RANK_POOL);
        walk.index = 0;
    }
    return walk.block ? &walk.block->stacks[walk.index] : NULL;
}

/* Blocks are opened at the head of the list, so only closing one changes another's `next`. */
void stack_walk_advance(void)
{
    if (++walk.index < walk.block->slot_count)
        return;
    walk.block = walk.block->links[BLOCKS_OPEN].next;
    walk.index = 0;
}
