/* Telling a goroutine's stack overflow from the program's other faults. */
#pragma once

/* Once, outside the runtime. It passes other faults on to the program's handler. */
void overflow_setup(void);
