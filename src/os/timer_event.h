#pragma once

#include <stdint.h>

/* The kernel's struct sigevent, whose thread field each libc names differently. */
typedef struct TimerEvent {
    uint64_t value;
    int signal;
    int notify;
    int tid;
    int padding[11];
} TimerEvent;
