/* epoll, and the eventfd that interrupts it. */
#pragma once

#include "base/compiler.h"

#include <sys/epoll.h>

int os_epoll_create(void);
int os_epoll_control(int epoll, int operation, int fd, uint32_t events, uint64_t tag);

/* Waits up to `timeout` nanoseconds, which may be 0 or NEVER. It may return early, with 0. */
int os_epoll_wait(int epoll, struct epoll_event *events, int capacity, int64_t timeout);

/* An eventfd that is readable from the start. */
int os_event_create(void);
