/* Telling a goroutine's stack overflow from the program's other faults. */
#pragma once

/* Once, outside the runtime. A handler that the program installs later replaces this one. */
void overflow_setup(void);
