#pragma once

/* What a parked goroutine waits for. */
typedef enum WaitReason {
    WAIT_CHAN_SEND,
    WAIT_CHAN_RECV,
    WAIT_SELECT,
    WAIT_SLEEP,
    WAIT_MUTEX,
    WAIT_RWMUTEX_READ,
    WAIT_RWMUTEX_WRITE,
    WAIT_COND,
    WAIT_GROUP,
    WAIT_ONCE,
    WAIT_SCOPE_END,
    WAIT_SCOPE_LIMIT,
    WAIT_CANCEL_HOOK,
    WAIT_SEMAPHORE,
    WAIT_TASK,
    WAIT_WORD,
    WAIT_FD_READ,
    WAIT_FD_WRITE,
    WAIT_FD,
    WAIT_RESOLVER,
    WAIT_MAIN,
    WAIT_REASON_COUNT
} WaitReason;
