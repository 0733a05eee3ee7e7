#include "os/bulk.h"

#include "os/own_fd.h"
#include "os/syscall.h"

#include <fcntl.h>
#include <time.h>

/* The kernel writes through some of these pointers. */
/* NOLINTBEGIN(readability-non-const-parameter) */

int os_poll_now(struct pollfd *fds, size_t count)
{
    long result;
    do {
        struct timespec no_wait = {0};
        result = os_syscall(SYS_ppoll, fds, count, &no_wait);
    } while (result == -EINTR);
    return (int)result;
}

ssize_t os_send_file(int to, int from, int64_t offset, size_t size)
{
    return os_syscall(SYS_sendfile, to, from, &offset, size);
}

ssize_t os_splice(int to, int from, size_t size)
{
    return os_syscall(SYS_splice, from, NULL, to, NULL, size, SPLICE_F_NONBLOCK);
}

int os_splice_pipe_open(int ends[2], int capacity)
{
    int made[2] = {0};
    int error = (int)os_syscall(SYS_pipe2, made, O_NONBLOCK | O_CLOEXEC);
    if (error)
        return error;
    for (int i = 0; i < 2; i++)
        ends[i] = os_own_fd_move_aside(made[i]);
    if (ends[0] < 0 || ends[1] < 0)
        return -EMFILE;
    (void)os_syscall(SYS_fcntl, ends[0], F_SETPIPE_SZ, capacity);
    return 0;
}

ssize_t os_message_receive(int fd, struct msghdr *message)
{
    return os_syscall(SYS_recvmsg, fd, message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
}

ssize_t os_message_send(int fd, const struct msghdr *message)
{
    return os_syscall(SYS_sendmsg, fd, message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

int os_messages_receive(int fd, struct mmsghdr *messages, int count)
{
    return (int)os_syscall(SYS_recvmmsg, fd, messages, count, MSG_DONTWAIT, NULL);
}

int os_messages_send(int fd, struct mmsghdr *messages, int count)
{
    return (int)os_syscall(SYS_sendmmsg, fd, messages, count, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* NOLINTEND(readability-non-const-parameter) */
