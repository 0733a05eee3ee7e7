/* Gathers goro's code in one range, for preemption, and its variables in two, for the child of a
 * fork (src/os/own_data.c). The compiler's libraries keep their variables to themselves. */
SECTIONS {
  .text.goro : {
    HIDDEN(own_code_begin = .);
    *(.text .text.*)
    HIDDEN(own_code_end = .);
  }
  .data.rel.ro 0 : { *(.data.rel.ro .data.rel.ro.*) }
  .data.goro 0 : ALIGN(8) {
    HIDDEN(own_data_begin = .);
    EXCLUDE_FILE(*.a:*) *(.data .data.*)
    . = ALIGN(8);
    HIDDEN(own_data_end = .);
    HIDDEN(fork_hooks_begin = .);
    KEEP(*(goro_fork_hooks))
    HIDDEN(fork_hooks_end = .);
    *(goro_survives_fork)
  }
  .bss.goro 0 : ALIGN(8) {
    HIDDEN(own_bss_begin = .);
    EXCLUDE_FILE(*.a:*) *(.bss .bss.* COMMON)
    . = ALIGN(8);
    HIDDEN(own_bss_end = .);
    HIDDEN(own_data_copy = .);
    . += own_data_end - own_data_begin;
  }
}
