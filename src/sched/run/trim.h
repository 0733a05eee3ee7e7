/* When unused memory goes back to the kernel: free stacks and records, and the pages of cold
 * stacks. The spawner does the work between its other jobs. */
#pragma once

#include "base/compiler.h"

/* From sysmon, at each round and as it goes dormant. Returns whether trim_step should be called
 * now.
 */
bool trim_notice(bool going_dormant);

/* Does at most about a millisecond of what is due. Returns when to call it next, or NEVER. */
int64_t trim_step(void);
