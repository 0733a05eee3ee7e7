/* Pushing and popping a register, so that an unwinder can follow. */

.macro SAVE register
    pushq \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
.endm

.macro RESTORE register
    popq \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
.endm
