/* Telling epoll what a descriptor's watches want. All need the descriptor's lock. */
#pragma once

#include "poll/descriptor.h"

/* Queues a watch, and sees that an event will come when it is ready. Returns 0 or a negative errno.
 * If it finds that the file is not what the record said, it counts that in `edges`. */
int interest_add(Descriptor *descriptor, Watch *watch);
void interest_remove(Descriptor *descriptor, Watch *watch);

/* Passes on an event from epoll. */
void interest_deliver(Descriptor *descriptor, int fd, uint32_t events, GoroutineList *woken);

/* Checks that one of goro's own descriptors is still the same file. If the program has closed it
 * with close, the record becomes a foreign descriptor's. */
void interest_verify(Descriptor *descriptor, int fd);

/* The same for any descriptor, and claims the watches that wait for a file that has gone. */
void interest_review(Descriptor *descriptor, int fd, GoroutineList *woken);

/* Returns 0 if epoll takes the file, or else its refusal. */
int interest_try(Descriptor *descriptor, int fd);

/* Deregisters a descriptor that will stay open. */
void interest_drop(Descriptor *descriptor, int fd);
