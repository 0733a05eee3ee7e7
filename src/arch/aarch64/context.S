/* Switching stacks on AArch64; see arch/context.h, and cpu.h for the frame. */
#include "arch/assembly.inc"
#include "arch/aarch64/registers.inc"

#define FRAME_SIZE 176
#define FRAME_FPCR 160

.macro SAVE first, second, offset
    stp \first, \second, [sp, #\offset]
    .cfi_rel_offset \first, \offset
    .cfi_rel_offset \second, \offset + 8
.endm

.macro RESTORE first, second, offset
    ldp \first, \second, [sp, #\offset]
.endm

.macro FORGET first, second, offset
    .cfi_restore \first
    .cfi_restore \second
.endm

/* Leaves FPCR in x9. */
.macro PUSH_FRAME
    stp x29, x30, [sp, #-FRAME_SIZE]!
    .cfi_def_cfa_offset FRAME_SIZE
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    EACH_PAIR SAVE
    mrs x9, fpcr
    stp x9, xzr, [sp, #FRAME_FPCR]
.endm

/* The other registers already hold the frame's values. */
.macro DROP_FRAME
    ldp x29, x30, [sp], #FRAME_SIZE
    .cfi_def_cfa_offset 0
    FORGET x29, x30, 0
    EACH_PAIR FORGET
.endm

/* Both stacks hold the same frame, so the unwind rules hold across the switch. It ends in ret, not
 * in a branch: that keeps the CPU's return predictor in step, and both sides have mostly come here
 * through the same calls. */
FUNCTION context_switch /* x0: from, x1: to */
    PUSH_FRAME
    mov x10, sp
    mov sp, x1
    stlr x10, [x0] /* the release of Context.frame: from here the old stack is not ours */

    ldr x10, [sp, #FRAME_FPCR]
    cmp x9, x10
    b.ne 2f
    .cfi_remember_state
1:  EACH_PAIR RESTORE
    DROP_FRAME
    ret

    .cfi_restore_state
2:  msr fpcr, x10
    b 1b
END context_switch

FUNCTION context_start /* x0: from, x1: top, x2: entry, x3: argument */
    PUSH_FRAME
    mov x10, sp
    and x1, x1, #-16
    cbz x9, 1f
    msr fpcr, xzr
1:  b goroutine_base
END context_start

/* The outermost frame of every goroutine. Unwinders stop at its undefined return address, frame
 * pointer walks at the zero, and an exception that gets here has found no handler. */
FUNCTION goroutine_base
    .cfi_undefined x30
    mov x29, xzr
    mov sp, x1
    stlr x10, [x0] /* the release of Context.frame */
    mov x0, x3
    blr x2
    brk #0
END goroutine_base

FUNCTION context_capture /* x0: fn, x1: argument */
    PUSH_FRAME
    mov x29, sp
    mov x9, x0
    mov x0, sp
    blr x9
    DROP_FRAME
    ret
END context_capture

    .hidden block_begin_at
EXPORTED_FUNCTION goro_block_begin
    PUSH_FRAME
    mov x29, sp
    mov x0, sp
    bl block_begin_at
    DROP_FRAME
    ret
END goro_block_begin
