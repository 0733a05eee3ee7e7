/* Closing takes two steps. The first ends the generation, which wakes the waiters and refuses every
 * call from then on, while the number is still taken. The second closes the number, once no system
 * call is using it. */
#include "io/ownership.h"

#include "core/sanitizer/sanitizer.h"
#include "os/fd.h"
#include "os/socket.h"
#include "poll/interest.h"
#include "sched/api/park.h"

#include <goro/io.h>
#include <goro/sched.h>

#include <sys/un.h>

int descriptor_adopt(int fd, DescriptorKind kind, uint64_t socket_file)
{
    Goroutine *self = runtime_enter();
    /* Now, since a server may have no descriptor to spare by the time that it first waits. */
    int result = poller_setup();
    if (LIKELY(result == 0))
        result = descriptor_find(fd);
    if (UNLIKELY(result < 0)) {
        (void)os_fd_close(fd);
        runtime_leave(self);
        return result;
    }
    GoroutineList stale = {0};
    Descriptor *descriptor = descriptor_at(fd);
    descriptor_lock(descriptor);
    descriptor_retire(descriptor, &stale);
    descriptor->closing = CLOSING_NOT; /* the kernel has given the number out again */
    descriptor->kind = (uint8_t)kind;
    descriptor->socket_file = socket_file;
    descriptor_unlock(descriptor);
    if (UNLIKELY(stale.head))
        wake_all(self, &stale);
    runtime_leave(self);
    return fd;
}

int descriptor_let_go(int fd, bool may_block)
{
    Descriptor *descriptor = descriptor_at(fd);
    descriptor_lock(descriptor);
    bool last = --descriptor->holds == 0 && descriptor->closing == CLOSING_DEFERRED;
    if (last) {
        descriptor->closing = CLOSING_NOW;
        descriptor->closing_file = may_block ? os_fd_identity(fd) : 0;
    }
    uint32_t generation = descriptor->generation;
    descriptor_unlock(descriptor);
    if (!last)
        return 0;

    int result = os_fd_close(fd);
    descriptor_lock(descriptor);
    if (descriptor->generation == generation)
        descriptor_end_close(descriptor);
    descriptor_unlock(descriptor);
    return result;
}

/* Unless another file has taken its path. */
static void remove_socket_file(int fd, uint64_t identity)
{
    struct sockaddr_un address = {0};
    socklen_t size = sizeof address - 1;
    if (os_socket_local(fd, (struct sockaddr *)&address, &size) == 0 &&
        address.sun_family == AF_UNIX && os_file_identity(address.sun_path) == identity)
        (void)os_file_remove(address.sun_path);
}

/* Inside the runtime, which it leaves. */
static int close_found(Goroutine *self, int fd)
{
    Descriptor *descriptor = descriptor_at(fd);
    descriptor_lock_settled(descriptor, fd);
    if (descriptor->closing) {
        descriptor_unlock(descriptor);
        runtime_leave(self);
        return -EBADF;
    }
    bool foreign = descriptor->kind == DESCRIPTOR_FOREIGN;
    uint64_t socket_file = descriptor->socket_file;
    GoroutineList woken = {0};
    descriptor_retire(descriptor, &woken);
    descriptor->closing = CLOSING_DEFERRED;
    descriptor->holds++;
    for (unsigned round = 0; descriptor->pins;) {
        descriptor_unlock(descriptor);
        back_off(&round);
        descriptor_lock(descriptor);
    }
    descriptor_unlock(descriptor);
    if (woken.head)
        wake_all(self, &woken);

    if (!foreign && !socket_file && !os_socket_lingers(fd)) {
        int result = descriptor_let_go(fd, false);
        runtime_leave(self);
        return result;
    }
    runtime_leave(self);
    goro_block_begin();
    if (socket_file)
        remove_socket_file(fd, socket_file);
    int result = descriptor_let_go(fd, true);
    goro_block_end();
    return result;
}

int goro_close(int fd)
{
    if (is_sanitized())
        sanitizer_sending(fd);
    Goroutine *self = runtime_enter();
    int result = descriptor_find(fd);
    if (result == 0)
        return close_found(self, fd);
    runtime_leave(self);
    /* With no memory for its record, it has never had a waiter. */
    return result == -ENOMEM ? os_fd_close(fd) : result;
}
