/* Calls that move many bytes or messages, or ask about many descriptors, at once. */
#pragma once

#include "base/compiler.h"

#include <poll.h>
#include <sys/socket.h>

/* poll, with no wait. */
int os_poll_now(struct pollfd *fds, size_t count);

/* These block if a descriptor does, and may raise SIGPIPE. The pipe of a splice never blocks. */
ssize_t os_send_file(int to, int from, int64_t offset, size_t size);
ssize_t os_splice(int to, int from, size_t size);

/* A pipe that is non-blocking and close-on-exec, of `capacity` bytes if the system allows that.
 * Even after a failure, the caller closes the ends that are not negative. */
int os_splice_pipe_open(int ends[2], int capacity);

/* These neither block, whatever the descriptor's flags, nor raise SIGPIPE. Descriptors that are
 * received are close-on-exec. */
ssize_t os_message_receive(int fd, struct msghdr *message);
ssize_t os_message_send(int fd, const struct msghdr *message);
int os_messages_receive(int fd, struct mmsghdr *messages, int count);
int os_messages_send(int fd, struct mmsghdr *messages, int count);
