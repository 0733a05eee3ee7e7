#pragma once

#include <stdint.h>

/* See Hooks.stalled. */
int64_t deadlock_check(void);
