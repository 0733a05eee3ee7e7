#pragma once

#include "base/compiler.h"

/* Whether deterministic mode or a sanitizer is on, and so has to see every call. */
bool every_call_is_watched(void);

/* For a thread with no record, in a call that needs nothing of the runtime: whether it must enter
 * all the same. */
COLD bool first_call_must_enter(void);
