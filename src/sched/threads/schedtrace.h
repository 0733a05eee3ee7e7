#pragma once

#include <stdint.h>

/* sysmon: prints GORO_DEBUG=schedtrace's line if it is due. Returns when the next is, or NEVER. */
int64_t schedtrace_tick(int64_t now);
