#pragma once

/* After GC_INIT: has Boehm's signal suspend each plain thread on its own stack, even one that was
 * in goro_call_with_stack or a generator. */
void goro_gc_wrap_suspend_handler(void);
