/* Going from one stack to another within one goroutine; see core/added_stack.h. */
#pragma once

#include "base/compiler.h"

/* What a frame pointer points to. */
typedef struct FrameRecord {
    struct FrameRecord *caller;
    uintptr_t return_address;
} FrameRecord;

/* The bytes of callee-saved registers that cross_stacks keeps below its frame record. */
#if defined(__x86_64__)
#define CROSSING_REGISTERS 48
#else
#define CROSSING_REGISTERS 144
#endif

/* The lowest byte in use on a stack that was left with this record. */
static inline uintptr_t crossing_sp(const FrameRecord *record)
{
    return (uintptr_t)record - CROSSING_REGISTERS;
}

struct AddedStack;

/* Suspends the caller into *from and calls arrive(added) on the stack of `to`. The call that saved
 * `to` then returns that result. The floating-point control is shared, as in any call. */
int cross_stacks(FrameRecord **from, FrameRecord *to, int (*arrive)(struct AddedStack *),
                 struct AddedStack *added);

/* Return addresses for records that are made by hand. The first is inside cross_stacks. The second
 * calls added_stack_main with its frame pointer, and has added_stack_unwinds as its personality
 * routine; src/sched defines those two. */
INTERNAL const char crossing_suspended[];
INTERNAL const char crossing_first_return[];
