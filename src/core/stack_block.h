/* The inside of a pool, shared by the code that hands stacks out and the code that trims them.
 *
 * Address space is mapped an arena at a time and unmapped a block at a time:
 *
 *     arena:  block | block | ...
 *     block:  header page | slot | slot | ...                       (64 slots at most)
 *     slot:   guard | 1 << class bytes | a page, in which the top is staggered
 *
 * A block is opened, and its header written, only when a goroutine needs one of its slots, so a
 * reservation costs no memory. A free slot is warm (used before: it has pages and a guard) or clean
 * (neither).
 *
 * The pool's free slots, in open blocks and in arenas, always number `unreserved` plus the
 * reservations that are out. Whoever removes a slot pays with one or the other, the trimmer too, so
 * the holder of a reservation always finds a slot. */
#pragma once

#include "core/lock.h"
#include "core/stack.h"

enum {
    BLOCK_SLOTS_MAX = 64
};

typedef enum BlockList {
    BLOCKS_OPEN,
    BLOCKS_WITH_WARM,
    BLOCKS_WITH_CLEAN,
    BLOCK_LIST_COUNT
} BlockList;

/* Bit i stands for stacks[i]. */
typedef uint64_t SlotSet;

/* The pool's lock guards all but `stacks` and the fixed slot_count. */
typedef struct StackBlock {
    SlotSet warm;
    SlotSet stale; /* warm ever since the last trim */
    SlotSet clean;
    unsigned slot_count;
    size_t discarded; /* how much of a stack that fills the block the trimmer has freed so far */
    struct {
        struct StackBlock *next, *previous;
    } links[BLOCK_LIST_COUNT];
    Stack stacks[BLOCK_SLOTS_MAX];
} StackBlock;
_Static_assert(sizeof(StackBlock) <= 4096, "a block's header is one page");

/* The blocks of an arena that are not open yet. It lies in the header page of the lowest, which is
 * opened last. Under the pool's lock. */
typedef struct StackArena {
    struct StackArena *next;
    unsigned block_count;
    unsigned slots_per_block;
} StackArena;

typedef struct StackPool {
    _Alignas(CACHE_LINE) Lock lock; /* guards all that is not fixed */
    bool grew;                      /* since the last trim */
    _Atomic bool wants_trim;        /* read anywhere */
    size_t unreserved;
    StackBlock *lists[BLOCK_LIST_COUNT];
    StackBlock *next_to_trim; /* an open block, while the trimmer walks them */
    StackArena *arenas;
    _Atomic size_t stacks_out;   /* read anywhere */
    _Atomic size_t bytes_mapped; /* read anywhere */

    /* Fixed by stack_pools_setup. */
    unsigned stack_class;
    size_t header_size;
    size_t guard_size;
    size_t slot_size;
} StackPool;

/* Each class has a pool for the stacks that goroutines start on. A second, for added stacks, has no
 * reservations and maps one block at a time. */
enum {
    STACK_CLASS_COUNT = STACK_CLASS_MAX - STACK_CLASS_MIN + 1,
    STACK_POOL_COUNT = 2 * STACK_CLASS_COUNT
};
INTERNAL StackPool stack_pools[STACK_POOL_COUNT];

/* Unmaps free blocks and arenas, however lately used, until `bytes` have gone or none is left.
 * Returns whether any went. The caller holds stack_blocks_lock. */
bool stack_pools_reclaim(size_t bytes);

static inline size_t block_size(const StackPool *pool, unsigned slot_count)
{
    return pool->header_size + slot_count * pool->slot_size;
}

/* `count` is from 1 to 64. */
static inline SlotSet slots_from(unsigned first, unsigned count)
{
    ASSERT(count > 0);
    return ~(SlotSet)0 >> (BLOCK_SLOTS_MAX - count) << first;
}

static inline void block_link(StackPool *pool, StackBlock *block, BlockList list)
{
    StackBlock *next = pool->lists[list];
    block->links[list].next = next;
    block->links[list].previous = NULL;
    if (next)
        next->links[list].previous = block;
    pool->lists[list] = block;
}

static inline void block_unlink(StackPool *pool, StackBlock *block, BlockList list)
{
    StackBlock *next = block->links[list].next;
    StackBlock *previous = block->links[list].previous;
    if (next)
        next->links[list].previous = previous;
    if (previous)
        previous->links[list].next = next;
    else
        pool->lists[list] = next;
}

static inline void block_relink(StackPool *pool, StackBlock *block, BlockList list, bool was_in,
                                bool is_in)
{
    if (is_in && !was_in)
        block_link(pool, block, list);
    else if (was_in && !is_in)
        block_unlink(pool, block, list);
}

/* Every change to a block's free slots, so that the lists follow. */
static inline void block_set_free(StackPool *pool, StackBlock *block, SlotSet warm, SlotSet clean)
{
    block_relink(pool, block, BLOCKS_WITH_WARM, block->warm != 0, warm != 0);
    block_relink(pool, block, BLOCKS_WITH_CLEAN, block->clean != 0, clean != 0);
    block->warm = warm;
    block->stale &= warm;
    block->clean = clean;
}
