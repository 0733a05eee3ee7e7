#pragma once

/* For before a fork: AddressSanitizer's malloc stays locked in the child if a thread was starting.
 * It gives up after a few seconds, on threads that never sleep. */
void let_other_threads_settle(void);
