/* See arch/crossing.h. */
#include "arch/assembly.inc"

#define REGISTERS 48

.macro SAVE register, offset
    movq \register, -\offset(%rbp)
    .cfi_offset \register, -\offset - 16
.endm

.macro RESTORE register, offset
    movq -\offset(%rbp), \register
    .cfi_restore \register
.endm

.macro EACH_REGISTER action
    \action %rbx, 8
    \action %r12, 16
    \action %r13, 24
    \action %r14, 32
    \action %r15, 40
.endm

/* Suspends the caller into (%rdi), and goes onto the frame at %rsi. */
.macro CROSS
    pushq %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    movq %rsp, %rbp
    .cfi_def_cfa_register %rbp
    subq $REGISTERS, %rsp
    EACH_REGISTER SAVE
    movq %rbp, (%rdi)
    movq %rsi, %rbp
    leaq -REGISTERS(%rsi), %rsp
.endm

/* By a jump: the two sides have come here through different calls, so a ret would be mispredicted
 * every time. */
.macro RETURN
    EACH_REGISTER RESTORE
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    popq %rcx
    .cfi_def_cfa_offset 0
    .cfi_register %rip, %rcx
    jmp *%rcx
.endm

FUNCTION cross_stacks /* rdi: from, rsi: to, rdx: arrive, rcx: added */
    CROSS
    movq %rcx, %rdi
    /* gdb ends a backtrace at a caller whose frame lies lower, unless it has this name. */
    .type __morestack, %function
__morestack:
    call *%rdx
    .size __morestack, . - __morestack
    .globl crossing_suspended
    .hidden crossing_suspended
crossing_suspended:
    RETURN
END cross_stacks

    .hidden crossing_handle_requests
FUNCTION cross_stacks_and_leave /* rdi: from, rsi: to, rdx: in_runtime, rcx: requests */
    CROSS
    movb $0, (%rdx)
    movl (%rcx), %eax
    testl %eax, %eax
    jnz 2f
    .cfi_remember_state
1:  RETURN

    .cfi_restore_state
2:  call crossing_handle_requests
    jmp 1b
END cross_stacks_and_leave

/* The outermost frame on an added stack. Its frame record leads to the stack outside. */
    .hidden added_stack_main, added_stack_unwinds
FUNCTION added_stack_base
    .cfi_personality 0x1b, added_stack_unwinds /* 4 bytes, relative */
    .cfi_def_cfa %rbp, 16
    .cfi_offset %rbp, -16
    nop /* unwinders look up the byte before a return address */
    .globl crossing_first_return
    .hidden crossing_first_return
crossing_first_return:
    movq %rbp, %rdi
    call added_stack_main
    ud2
END added_stack_base
