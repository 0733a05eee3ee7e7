/* Calls on regular files and disks, which epoll cannot wait for. They are made outside the runtime,
 * with the descriptor held. */
#pragma once

#include "base/settings.h"
#include "os/fd.h"

/* Not in deterministic mode, where the extra steps of a miss would change the run. */
static inline bool storage_may_try_cache(void)
{
    return !settings.replay;
}

/* Reads what needs no wait for a disk, by RWF_NOWAIT. With O_DIRECT that flag does not keep the
 * thread from waiting; *is_direct is set if that has happened. */
ssize_t storage_read_cached(const FileCall *call, bool *is_direct);

/* Makes the call, and keeps the threads that wait for disks few. If it has to wait for one of them,
 * and `obeys_scope`, the scope can end that wait. */
ssize_t storage_call(const FileCall *call, bool obeys_scope);
