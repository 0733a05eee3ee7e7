/* Watching a scope without waiting in it. A watch is listed in the token, where a canceller finds
 * it, and has a timer for the deadline. Both calls are made inside the runtime. */
#pragma once

#include "core/cancel.h"

/* Watches the caller's innermost scope; there must be one. `notify` and `abandon` are set. If the
 * scope is cancelled or has expired already, `notify` is called at once. */
void scope_watch_start(Goroutine *self, ScopeWatch *watch);

/* Must come before the scope ends. Returns whether `notify` was called; it is not running. */
bool scope_watch_stop(ScopeWatch *watch);
