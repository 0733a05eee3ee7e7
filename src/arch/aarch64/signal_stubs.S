/* The injected call on AArch64; see signal_context.c. */
#include "arch/assembly.inc"

#include <sys/syscall.h>

/* Offsets in a SignalFrame. */
#define FRAME_SIGNAL_STACK (128 + 16)
#define FRAME_SIGNAL_MASK (128 + 40)

/* Entered like a signal handler: sp is at a SignalFrame, and x30 at injected_return. x0 is the
 * routine. */
FUNCTION injected_call
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    msr fpcr, xzr
    blr x0

    /* rt_sigreturn sets the signal stack and mask too: make them this thread's own. */
    mov x0, #0
    add x1, sp, #16 + FRAME_SIGNAL_STACK
    mov x8, #SYS_sigaltstack
    svc #0
    mov x0, #0
    mov x1, #0
    add x2, sp, #16 + FRAME_SIGNAL_MASK
    mov x3, #8
    mov x8, #SYS_rt_sigprocmask
    svc #0

    ldp x29, x30, [sp], #16
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
END injected_call

/* The OpenCall of arch/system_call.h. */
#define OPEN_MASK 56
#define CLOSED_MASK 64
#define OPEN_RESULT 72
#define OPEN_SP 80

.macro SET_SIGNAL_MASK offset
    mov x0, #2 /* SIG_SETMASK */
    add x1, x19, #\offset
    mov x2, #0
    mov x3, #8
    mov x8, #SYS_rt_sigprocmask
    svc #0
.endm

/* `move` is stp or ldp. */
.macro MOVE_CALLEE_SAVED move
    \move x19, x20, [sp, #16]
    \move x21, x22, [sp, #32]
    \move x23, x24, [sp, #48]
    \move x25, x26, [sp, #64]
    \move x27, x28, [sp, #80]
    \move d8, d9, [sp, #96]
    \move d10, d11, [sp, #112]
    \move d12, d13, [sp, #128]
    \move d14, d15, [sp, #144]
.endm

FUNCTION open_call_make
    stp x29, x30, [sp, #-160]!
    .cfi_def_cfa_offset 160
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    MOVE_CALLEE_SAVED stp
    .cfi_rel_offset x19, 16
    mov x19, x0
    str x29, [x19, #OPEN_SP]
    SET_SIGNAL_MASK OPEN_MASK
LABEL open_call_opened
    ldp x0, x1, [x19, #8]
    ldp x2, x3, [x19, #24]
    ldp x4, x5, [x19, #40]
    ldr x8, [x19]
    svc #0
LABEL open_call_returned
    str x0, [x19, #OPEN_RESULT]
    SET_SIGNAL_MASK CLOSED_MASK
LABEL open_call_closed
    MOVE_CALLEE_SAVED ldp
    .cfi_restore x19
    ldp x29, x30, [sp], #160
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
END open_call_make

FUNCTION open_call_abandon
    ldr x1, [x0, #OPEN_SP]
    mov sp, x1
    b open_call_closed
END open_call_abandon

/* Like the kernel's own, this has no unwind rules on purpose: unwinders that find none, for it or
 * for the instruction before, know a signal frame by these two instructions. */
    nop
    .globl injected_return
    .hidden injected_return
    .type injected_return, %function
injected_return:
    mov x8, #SYS_rt_sigreturn
    svc #0
    .size injected_return, . - injected_return
