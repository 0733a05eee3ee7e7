/* Why a goroutine is pinned: why it keeps its thread while it waits. See sched/run/pin.c. */
#pragma once

typedef enum PinReason {
    PIN_NONE,
    PIN_REQUESTED,    /* goro_lock_thread, goro_preempt_disable or goro_block_begin */
    PIN_LOCK,         /* it holds a lock of libc's */
    PIN_CALLBACK,     /* a library that has per-thread state has a frame on its stack */
    PIN_UNKNOWN_CODE, /* so has generated code, or a library that goro has yet to examine */
    PIN_EXCEPTIONS,   /* so has C++ whose exceptions cannot follow it to another thread */
} PinReason;
