#include "debug/common/wait_reason.h"

/* tools/gdb/goro-gdb.py reads this table. */
__attribute__((used)) static const char *const wait_reason_names[] = {
    [WAIT_CHAN_SEND] = "chan send",
    [WAIT_CHAN_RECV] = "chan receive",
    [WAIT_SELECT] = "select",
    [WAIT_SLEEP] = "sleep",
    [WAIT_MUTEX] = "mutex",
    [WAIT_RWMUTEX_READ] = "rwmutex read",
    [WAIT_RWMUTEX_WRITE] = "rwmutex write",
    [WAIT_COND] = "cond",
    [WAIT_GROUP] = "wait group",
    [WAIT_ONCE] = "once",
    [WAIT_SCOPE_END] = "scope end",
    [WAIT_SCOPE_LIMIT] = "scope limit",
    [WAIT_CANCEL_HOOK] = "cancel hook",
    [WAIT_SEMAPHORE] = "semaphore",
    [WAIT_TASK] = "task",
    [WAIT_WORD] = "wait on",
    [WAIT_FD_READ] = "fd read",
    [WAIT_FD_WRITE] = "fd write",
    [WAIT_FD] = "fd wait",
    [WAIT_RESOLVER] = "resolver",
    [WAIT_MAIN] = "goro_main",
};
_Static_assert(COUNT_OF(wait_reason_names) == WAIT_REASON_COUNT, "each reason has a name");

const char *wait_reason_name(WaitReason reason)
{
    /* A crash report may meet a damaged record. */
    return reason < WAIT_REASON_COUNT ? wait_reason_names[reason] : "waiting";
}
