/* Calls on storage that take no thread each, by io_uring. */
#pragma once

#include "core/goroutine.h"
#include "os/fd.h"

/* False once it is known that ring_call can only refuse. */
bool ring_may_work(void);

/* Outside the runtime, with the descriptor held; not for AT_POSITION. It parks until the kernel has
 * finished with the buffers, whatever happens to the scope. Gives -ENOSYS if the call was not made.
 */
ssize_t ring_call(const FileCall *call);

static inline WaitReason wait_reason_for(const FileCall *call)
{
    return call->operation == FILE_READ ? WAIT_FD_READ : WAIT_FD_WRITE;
}
