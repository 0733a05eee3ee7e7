/* What every assembly file needs. None carries a GNU property note, so the linker turns hardware
 * shadow stacks off: they cannot follow a switch of stacks. */

.macro EXPORTED_FUNCTION name
    .text
    .p2align 4
    .globl \name
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro FUNCTION name
    .hidden \name
    EXPORTED_FUNCTION \name
.endm

/* A place inside a function, for C to compare a PC with. */
.macro LABEL name
    .globl \name
    .hidden \name
\name:
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

    .section .note.GNU-stack, "", %progbits
