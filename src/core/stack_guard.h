/* The guard below each stack, which faults when touched. No goroutine runs on a stack without one.
 *
 * A guard marker (Linux 6.13) lives in the page table and costs nothing else. A guard made by
 * mprotect splits a mapping in three, and a process may have only vm.max_map_count of those. But
 * only a running goroutine needs a guard. So when goro's share of mappings is used up, a stack that
 * is about to run takes the guard of one that is parked or free; core/stack_watch.h has how the two
 * sides meet. */
#pragma once

#include "core/stack.h"

void stack_guards_setup(void);

/* False while the process is so short of mappings that running stacks need the last few. */
bool stack_guards_allow_more_stacks(void);

/* Guards those of the stacks that have no guard, at most OS_RANGES_MAX. If one is left without, it
 * turns WATCH_GUARDS on for good. */
void stack_guards_install(Stack *const *stacks, unsigned count);

typedef enum GuardNeed {
    GUARD_WITHIN_SHARE, /* the caller can do without the stack */
    GUARD_AT_ANY_COST,
} GuardNeed;

/* Guards a stack that stack_may_run, at another's expense if need be. Every thread must have seen
 * WATCH_GUARDS. It fails only if every guard is on a running stack, and no more may be made. */
bool stack_guard_obtain(Stack *stack, GuardNeed need);

/* For a stack from before a fork, whose guard the parent may have been moving. */
COLD void stack_guard_inherited(Stack *stack);

/* Takes the guards from adjacent unused stacks, so that their mappings and page tables can go. */
void stack_guards_remove(Stack *stacks, unsigned count);
/* The same, but markers stay. Returns whether the stacks may now be unmapped. */
bool stack_guards_remove_mappings(Stack *stacks, unsigned count);
