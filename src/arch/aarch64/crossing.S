/* See arch/crossing.h. */
#include "arch/assembly.inc"
#include "arch/aarch64/registers.inc"

#define REGISTERS 144

.macro SAVE first, second, offset
    stp \first, \second, [x29, #-\offset]
    .cfi_offset \first, -\offset - 16
    .cfi_offset \second, -\offset - 8
.endm

.macro RESTORE first, second, offset
    ldp \first, \second, [x29, #-\offset]
    .cfi_restore \first
    .cfi_restore \second
.endm

/* Suspends the caller into [x0], and goes onto the frame at x1. */
.macro CROSS
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    sub sp, sp, #REGISTERS
    EACH_PAIR SAVE
    stlr x29, [x0]
    mov x29, x1
    sub sp, x1, #REGISTERS
.endm

/* By a branch: the two sides have come here through different calls, so a ret would be mispredicted
 * every time. */
.macro RETURN
    EACH_PAIR RESTORE
    mov sp, x29
    .cfi_def_cfa_register sp
    ldp x29, x30, [sp], #16
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    br x30
.endm

FUNCTION cross_stacks /* x0: from, x1: to, x2: arrive, x3: added */
    CROSS
    mov x0, x3
    /* gdb ends a backtrace at a caller whose frame lies lower, unless it has this name. */
    .type __morestack, %function
__morestack:
    blr x2
    .size __morestack, . - __morestack
    .globl crossing_suspended
    .hidden crossing_suspended
crossing_suspended:
    RETURN
END cross_stacks

    .hidden crossing_handle_requests
FUNCTION cross_stacks_and_leave /* x0: from, x1: to, x2: in_runtime, x3: requests */
    CROSS
    stlrb wzr, [x2]
    ldr w0, [x3]
    cbnz w0, 2f
    .cfi_remember_state
1:  RETURN

    .cfi_restore_state
2:  bl crossing_handle_requests
    b 1b
END cross_stacks_and_leave

/* The outermost frame on an added stack. Its frame record leads to the stack outside. */
    .hidden added_stack_main, added_stack_unwinds
FUNCTION added_stack_base
    .cfi_personality 0x1b, added_stack_unwinds /* 4 bytes, relative */
    .cfi_def_cfa x29, 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    nop /* unwinders look up the instruction before a return address */
    .globl crossing_first_return
    .hidden crossing_first_return
crossing_first_return:
    mov x0, x29
    bl added_stack_main
    brk #0
END added_stack_base
