/* A stack is cold if two sweeps in a row find it in the same wait. It cannot be copied away, as
 * Go's can, since waiters and the program's data live on it; but the pages below its saved stack
 * pointer can go. A goroutine that runs between two sweeps keeps its pages.
 *
 * A sweep reads records that their owners may be changing, and treats what it sees as a hint. It
 * discards only under the mark of core/stack_watch.h, after looking again. */
#include "sched/run/cold_stacks.h"

#include "base/hash.h"
#include "base/jitter.h"
#include "core/added_stack.h"
#include "core/stack_pool.h"
#include "core/stack_watch.h"
#include "os/clock.h"
#include "os/stack_memory.h"
#include "sched/state/fence.h"

/* Stack.sighting is 0, or a hash that stands for one wait, with these bits. */
enum {
    SIGHTED = 1 << 0,
    SWEPT = 1 << 1
};

enum {
    /* How far out along a chain stacks are swept. Those of a deep recursion are full anyway. */
    CHAIN_DEPTH = 8,
    STACKS_PER_CLOCK_READ = 64
};

static struct {
    SweepTally tally;
    const Stack *partly_done; /* a large stack, and how much of it is */
    size_t done;
    bool is_watching;
} sweep;

/* What stands for the stack's present wait, or 0 if it is in none. */
static uint32_t sighting_of(const Stack *stack)
{
    const Goroutine *owner = LOAD_RELAXED(&stack->owner);
    uintptr_t place = owner ? (uintptr_t)LOAD_RELAXED(&owner->context.frame)
                            : (uintptr_t)LOAD_RELAXED(&stack->suspended_at);
    if (!place || (owner && ((owner->flags & G_THREAD) || goroutine_state(owner) != G_WAITING)))
        return 0;
    uint64_t since = owner ? (uint64_t)LOAD_RELAXED(&owner->waiting_since) : 0;
    return ((uint32_t)hash_bucket(since ^ place, 32) | SIGHTED) & ~(uint32_t)SWEPT;
}

/* For a stack in a chain whose goroutine has stopped at `sp`, on another of them. */
static uintptr_t lowest_in_chain(const Stack *stack, const Stack *inner, uintptr_t sp)
{
    /* The chain may begin with stacks that a longjmp has left. They need only their records. */
    bool is_left = false;
    for (; inner && !stack_contains(inner, sp); inner = stack_outer(inner))
        is_left |= inner == stack;
    if (inner && is_left)
        return (uintptr_t)stack->added;
    for (unsigned depth = 0; inner && inner->added && depth < CHAIN_DEPTH; depth++) {
        if (inner->added->outer == stack)
            return crossing_sp(added_stack_caller(inner->added));
        inner = inner->added->outer;
    }
    return 0;
}

/* Under the mark: the lowest byte that is in use, or 0 if that is not known. */
static uintptr_t lowest_in_use(const Stack *stack)
{
    /* Acquire, each: as in stack_may_run. Whoever has come to run since then waits for the mark. */
    const Goroutine *owner = LOAD_ACQUIRE(&stack->owner);
    if (!owner) {
        const FrameRecord *record = LOAD_ACQUIRE(&stack->suspended_at);
        return record ? crossing_sp(record) : 0;
    }
    jitter();
    uintptr_t sp = (uintptr_t)LOAD_ACQUIRE(&owner->context.frame);
    jitter();
    /* It may have given the stack up, and parked on another. */
    if (!sp || (owner->flags & G_THREAD) || LOAD_RELAXED(&stack->owner) != owner)
        return 0;
    if (stack_contains(stack, sp))
        return sp;
    uintptr_t lowest = lowest_in_chain(stack, owner->stack, sp);
    /* It may even have woken again and taken a generator's stack back, which then looks like one
     * that a longjmp has left. Partner: the fence in stack_make_ready, as it woke. */
    atomic_thread_fence(memory_order_acquire);
    return (uintptr_t)LOAD_RELAXED(&owner->context.frame) == sp ? lowest : 0;
}

static void begin_watching(void)
{
    if (sweep.is_watching)
        return;
    sweep.is_watching = true;
    stack_watch_begin(WATCH_COLD);
    gate_fence_others();
}

/* Discards one piece, and returns whether that was the last. */
static bool discard_unused(const Stack *stack)
{
    size_t done = sweep.partly_done == stack ? sweep.done : 0;
    begin_watching();
    STORE_RELAXED(&stack_being_swept, stack);
    /* Partner: the fence in stack_make_ready. */
    atomic_thread_fence(memory_order_seq_cst);
    uintptr_t used = lowest_in_use(stack) & -os_stack_page_size();
    size_t unused =
        stack_contains(stack, used) && !stack->has_own_contexts ? used - (uintptr_t)stack->low : 0;
    size_t left = unused > done ? unused - done : 0;
    if (left)
        os_stack_discard(stack->low + done, left < STACK_PIECE_SIZE ? left : STACK_PIECE_SIZE);
    /* Release: pairs with the loads in stack_make_ready. */
    STORE_RELEASE(&stack_being_swept, NULL);
    sweep.partly_done = left > STACK_PIECE_SIZE ? stack : NULL;
    sweep.done = done + STACK_PIECE_SIZE;
    return !sweep.partly_done;
}

/* Returns whether it made a system call. */
static bool visit(Stack *stack)
{
    uint32_t sighting = sighting_of(stack);
    uint32_t last = LOAD_RELAXED(&stack->sighting);
    bool has_cooled = sighting && last == sighting;
    if (has_cooled) {
        if (!discard_unused(stack))
            return true;
        STORE_RELAXED(&stack->sighting, sighting | SWEPT);
    } else if (sighting && last != (sighting | SWEPT)) {
        STORE_RELAXED(&stack->sighting, sighting);
        sweep.tally.warm++;
    }
    sweep.tally.stacks += sighting != 0;
    stack_walk_advance();
    return has_cooled;
}

void cold_sweep_begin(void)
{
    sweep.tally = (SweepTally){0};
    sweep.partly_done = NULL;
    lock_acquire(&stack_blocks_lock, RANK_OBJECT);
    stack_walk_begin();
    lock_release(&stack_blocks_lock, RANK_OBJECT);
}

bool cold_sweep_continue(int64_t deadline)
{
    lock_acquire(&stack_blocks_lock, RANK_OBJECT);
    Stack *stack;
    for (unsigned visits = 1; (stack = stack_walk_current()); visits++) {
        if ((visit(stack) || visits % STACKS_PER_CLOCK_READ == 0) && os_now() >= deadline)
            break;
    }
    lock_release(&stack_blocks_lock, RANK_OBJECT);
    if (sweep.is_watching)
        stack_watch_end(WATCH_COLD);
    sweep.is_watching = false;
    return stack != NULL;
}

SweepTally cold_sweep_tally(void)
{
    return sweep.tally;
}
