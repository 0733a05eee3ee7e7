/* Going from one stack to another within one goroutine; see core/added_stack.h. */
#pragma once

#include "base/compiler.h"

/* What a frame pointer points to. */
typedef struct FrameRecord {
    _Atomic(struct FrameRecord *) caller;
    uintptr_t return_address;
} FrameRecord;

/* The bytes of callee-saved registers that cross_stacks keeps below its frame record. */
#if defined(__x86_64__)
#define CROSSING_REGISTERS 48
#else
#define CROSSING_REGISTERS 144
#endif

/* The caller's. Unlike __builtin_frame_address, it needs no frame. */
ALWAYS_INLINE uintptr_t crossing_stack_pointer(void)
{
    uintptr_t sp;
#if defined(__x86_64__)
    __asm__("movq %%rsp, %0" : "=r"(sp));
#else
    __asm__("mov %0, sp" : "=r"(sp));
#endif
    return sp;
}

/* The lowest byte in use on a stack that was left with this record. */
static inline uintptr_t crossing_sp(const FrameRecord *record)
{
    return (uintptr_t)record - CROSSING_REGISTERS;
}

struct AddedStack;

/* Suspends the caller into *from, a release once nothing more touches its stack, and calls
 * arrive(added) on the stack of `to`. The call that saved `to` then returns that result. The
 * floating-point control is shared, as in any call. */
int cross_stacks(_Atomic(FrameRecord *) *from, FrameRecord *to, int (*arrive)(struct AddedStack *),
                 struct AddedStack *added);

/* The same, but in place of `arrive` it does as runtime_leave: it clears *in_runtime, and calls
 * crossing_handle_requests unless *requests is 0. The result is 0. */
int cross_stacks_and_leave(_Atomic(FrameRecord *) *from, FrameRecord *to, _Atomic bool *in_runtime,
                           const _Atomic uint32_t *requests);

/* Return addresses for records that are made by hand. The first is inside cross_stacks. The second
 * calls added_stack_main with its frame pointer, and has added_stack_unwinds as its personality
 * routine; src/sched defines those, and crossing_handle_requests. */
INTERNAL const char crossing_suspended[];
INTERNAL const char crossing_first_return[];
