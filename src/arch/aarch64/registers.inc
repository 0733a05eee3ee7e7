/* The registers that a call must keep, but for the frame record, and an offset for each pair. */

.macro EACH_PAIR action
    \action x19, x20, 16
    \action x21, x22, 32
    \action x23, x24, 48
    \action x25, x26, 64
    \action x27, x28, 80
    \action d8, d9, 96
    \action d10, d11, 112
    \action d12, d13, 128
    \action d14, d15, 144
.endm
