/* The two descriptors that goro must keep in the program's table: every thread passes the program's
 * own to epoll. They sit above FD_SETSIZE, or at the top of a lower limit, and carry a mark, since
 * the program may close them and use their numbers again. */
#pragma once

#include "base/compiler.h"

/* Moves a new descriptor out of the program's way; also for one that lasts only for a call. Returns
 * where it is now, or closes it and returns a negative errno. A negative errno passes through. */
int os_own_fd_move_aside(int fd);

/* The same, and marks it. */
int os_own_fd_settle(int fd);

/* Whether the number still leads to a marked descriptor. */
bool os_own_fd_is_intact(int fd);

/* Closes it if it is intact. */
void os_own_fd_close(int fd);
