/* Switching stacks on x86-64; see arch/context.h, and cpu.h for the frame. */
#include "arch/assembly.inc"
#include "arch/x86_64/registers.inc"

#define MXCSR_DEFAULT 0x1f80
#define MXCSR_CONTROL 0xffc0 /* the rest are sticky flags, which no call has to keep */
#define X87_DEFAULT 0x037f

/* Completes the SwitchFrame that the call began, which leaves the stack aligned for another. */
.macro PUSH_FRAME
    SAVE %rbp
    SAVE %rbx
    SAVE %r12
    SAVE %r13
    SAVE %r14
    SAVE %r15
    pushq $0
    .cfi_adjust_cfa_offset 8
    stmxcsr (%rsp)
    fnstcw 4(%rsp)
.endm

/* After a call, which has kept the registers. */
.macro DROP_FRAME
    addq $56, %rsp
    .cfi_def_cfa_offset 8
    .irp register, %rbp, %rbx, %r12, %r13, %r14, %r15
    .cfi_restore \register
    .endr
.endm

/* Both stacks hold the same frame, so the unwind rules hold across the switch. It ends in ret, not
 * in a jump: that keeps the CPU's return predictor in step, and both sides have mostly come here
 * through the same calls. */
FUNCTION context_switch /* rdi: from, rsi: to */
    PUSH_FRAME
    movl (%rsp), %ecx
    movzwl 4(%rsp), %edx
    movq %rsp, %rax
    movq %rsi, %rsp
    movq %rax, (%rdi) /* the release of Context.frame: from here the old stack is not ours */

    xorl (%rsp), %ecx
    testl $MXCSR_CONTROL, %ecx
    jnz 2f
    cmpw 4(%rsp), %dx
    jne 2f
    .cfi_remember_state
1:  addq $8, %rsp
    .cfi_adjust_cfa_offset -8
    RESTORE %r15
    RESTORE %r14
    RESTORE %r13
    RESTORE %r12
    RESTORE %rbx
    RESTORE %rbp
    ret

    .cfi_restore_state
2:  fnclex /* another goroutine's flags must not trap once this one's mask is loaded */
    ldmxcsr (%rsp)
    fldcw 4(%rsp)
    jmp 1b
END context_switch

FUNCTION context_start /* rdi: from, rsi: top, rdx: entry, rcx: argument */
    PUSH_FRAME
    movl (%rsp), %eax
    andl $MXCSR_CONTROL, %eax
    cmpl $MXCSR_DEFAULT, %eax
    jne 2f
    cmpw $X87_DEFAULT, 4(%rsp)
    jne 2f
1:  movq %rsp, %rax
    andq $-16, %rsi
    jmp goroutine_base
2:  ldmxcsr default_control(%rip)
    fldcw default_control + 4(%rip)
    jmp 1b
END context_start

/* The outermost frame of every goroutine. Unwinders stop at its undefined return address, frame
 * pointer walks at the zero, and an exception that gets here has found no handler. */
FUNCTION goroutine_base
    .cfi_undefined %rip
    xorl %ebp, %ebp
    leaq -16(%rsi), %rsp /* some unwinders read a word above the last frame */
    movq %rax, (%rdi)    /* the release of Context.frame */
    movq %rbp, (%rsp)
    movq %rcx, %rdi
    call *%rdx
    ud2
END goroutine_base

FUNCTION context_capture /* rdi: fn, rsi: argument */
    PUSH_FRAME
    movq %rdi, %rax
    movq %rsp, %rdi
    call *%rax
    DROP_FRAME
    ret
END context_capture

    .hidden block_begin_at
EXPORTED_FUNCTION goro_block_begin
    PUSH_FRAME
    movq %rsp, %rdi
    call block_begin_at
    DROP_FRAME
    ret
END goro_block_begin

    .section .rodata
    .p2align 3
default_control:
    .long MXCSR_DEFAULT
    .short X87_DEFAULT
