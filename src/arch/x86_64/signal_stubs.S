/* The ways out of a signal handler on x86-64. */
#include "arch/assembly.inc"
#include "arch/x86_64/registers.inc"

/* The InjectedCall of signal_context.c, from rbp. */
#define STATE_SIZE 128
#define STATE_COMPONENTS 136
#define ROUTINE 144

#define XSAVE_HEADER 512
#define XSAVE_AVX 4

/* Entered with the interrupted code's registers, and an InjectedCall just below its red zone.
 * Marked as a signal frame, since the address that it returns to does not follow a call. */
FUNCTION injected_call
    .cfi_signal_frame
    .cfi_def_cfa %rsp, 32 + 128
    .cfi_offset %rip, -(8 + 128)
    pushfq
    .cfi_adjust_cfa_offset 8
    .irp register, %rax, %rcx, %rdx, %rbx, %rsi, %rdi, %r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15
    SAVE \register
    .endr
    SAVE %rbp
    movq %rsp, %rbp
    .cfi_def_cfa_register %rbp
    cld

    /* Plain xsave writes every register out, aligned, where a conservative collector finds it. */
    subq STATE_SIZE(%rbp), %rsp
    andq $-64, %rsp
    movl STATE_COMPONENTS(%rbp), %eax
    movl STATE_COMPONENTS + 4(%rbp), %edx
    testl %eax, %eax
    jz 1f
    .irp offset, 0, 8, 16, 24, 32, 40, 48, 56
    movq $0, XSAVE_HEADER + \offset(%rsp)
    .endr
    xsave64 (%rsp)
    testl $XSAVE_AVX, %eax
    jz 2f
    vzeroupper
    jmp 2f
1:  fxsave64 (%rsp)

    /* C expects an empty x87 stack, and no floating-point traps. */
2:  fninit
    ldmxcsr default_mxcsr(%rip)
    call *ROUTINE(%rbp)

    movl STATE_COMPONENTS(%rbp), %eax
    movl STATE_COMPONENTS + 4(%rbp), %edx
    testl %eax, %eax
    jz 3f
    xrstor64 (%rsp)
    jmp 4f
3:  fxrstor64 (%rsp)

4:  movq %rbp, %rsp
    .cfi_def_cfa_register %rsp
    RESTORE %rbp
    .irp register, %r15, %r14, %r13, %r12, %r11, %r10, %r9, %r8, %rdi, %rsi, %rbx, %rdx, %rcx, %rax
    RESTORE \register
    .endr
    popfq
    .cfi_adjust_cfa_offset -8
    leaq 24(%rsp), %rsp /* unlike add, this leaves the flags alone */
    .cfi_adjust_cfa_offset -24
    ret $128
END injected_call

/* The OpenCall of arch/system_call.h. */
#define OPEN_MASK 56
#define CLOSED_MASK 64
#define OPEN_RESULT 72
#define OPEN_SP 80

.macro SET_SIGNAL_MASK offset
    movl $2, %edi /* SIG_SETMASK */
    leaq \offset(%rbx), %rsi
    xorl %edx, %edx
    movl $8, %r10d
    movl $14, %eax /* rt_sigprocmask */
    syscall
.endm

FUNCTION open_call_make
    .irp register, %rbp, %rbx, %r12, %r13, %r14, %r15
    SAVE \register
    .endr
    movq %rdi, %rbx
    movq %rsp, OPEN_SP(%rbx)
    SET_SIGNAL_MASK OPEN_MASK
LABEL open_call_opened
    movq 8(%rbx), %rdi
    movq 16(%rbx), %rsi
    movq 24(%rbx), %rdx
    movq 32(%rbx), %r10
    movq 40(%rbx), %r8
    movq 48(%rbx), %r9
    movq (%rbx), %rax
    syscall
LABEL open_call_returned
    movq %rax, OPEN_RESULT(%rbx)
    SET_SIGNAL_MASK CLOSED_MASK
LABEL open_call_closed
    .irp register, %r15, %r14, %r13, %r12, %rbx, %rbp
    RESTORE \register
    .endr
    ret
END open_call_make

FUNCTION open_call_abandon
    movq OPEN_SP(%rdi), %rsp
    jmp open_call_closed
END open_call_abandon

/* The stack pointer is at the ucontext_t, whose general registers begin 40 bytes in. Offsets are
 * two-byte LEB128. */
#define GREG(index) ((40 + 8 * index) & 0x7f) | 0x80, (40 + 8 * index) >> 7
#define DW_CFA_def_cfa_expression 0x0f
#define DW_CFA_expression 0x10
#define DW_OP_deref 0x06
#define DW_OP_breg_rsp 0x77

.macro SAVED_IN_CONTEXT column, index
    .cfi_escape DW_CFA_expression, \column, 3, DW_OP_breg_rsp, GREG(\index)
.endm

/* Unwinders know a signal frame by these rules, or else by the exact bytes of the last two
 * instructions. They look up the byte before a return address, hence the nop. */
    .text
    .p2align 4
    .cfi_startproc simple
    .cfi_signal_frame
    .cfi_escape DW_CFA_def_cfa_expression, 4, DW_OP_breg_rsp, GREG(15), DW_OP_deref
    SAVED_IN_CONTEXT 8, 0   /* r8 */
    SAVED_IN_CONTEXT 9, 1
    SAVED_IN_CONTEXT 10, 2
    SAVED_IN_CONTEXT 11, 3
    SAVED_IN_CONTEXT 12, 4
    SAVED_IN_CONTEXT 13, 5
    SAVED_IN_CONTEXT 14, 6
    SAVED_IN_CONTEXT 15, 7  /* r15 */
    SAVED_IN_CONTEXT 5, 8   /* rdi */
    SAVED_IN_CONTEXT 4, 9   /* rsi */
    SAVED_IN_CONTEXT 6, 10  /* rbp */
    SAVED_IN_CONTEXT 3, 11  /* rbx */
    SAVED_IN_CONTEXT 1, 12  /* rdx */
    SAVED_IN_CONTEXT 0, 13  /* rax */
    SAVED_IN_CONTEXT 2, 14  /* rcx */
    SAVED_IN_CONTEXT 7, 15  /* rsp */
    SAVED_IN_CONTEXT 16, 16 /* rip */
    nop
    .globl signal_restorer
    .hidden signal_restorer
    .type signal_restorer, %function
signal_restorer:
    movq $15, %rax /* rt_sigreturn */
    syscall
END signal_restorer

    .section .rodata
    .p2align 2
default_mxcsr:
    .long 0x1f80
