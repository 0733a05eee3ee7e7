/* Closing takes two steps. The first ends the generation, which wakes the waiters and refuses every
 * call from then on, while the number is still taken. The second closes the number, once no system
 * call is using it. */
#include "io/ownership.h"

#include "core/clock.h"
#include "core/sanitizer/sanitizer.h"
#include "io/socket.h"
#include "os/fd.h"
#include "os/socket.h"
#include "poll/interest.h"
#include "poll/poller.h"
#include "sched/api/park.h"

#include <goro/io.h>
#include <goro/sched.h>

#include <sys/un.h>

#define RELEASE_PAUSE (200 * MICROSECOND)

/* Under the lock. */
static void make_own(Descriptor *descriptor, DescriptorKind kind, uint32_t identity)
{
    descriptor->kind = (uint8_t)kind;
    descriptor->identity = identity;
    descriptor->hint = kind == DESCRIPTOR_FILE ? HINT_OTHER : HINT_SOCKET;
    descriptor->timed = kind == DESCRIPTOR_FILE ? 0 : 1U << READING | 1U << WRITING;
}

int descriptor_adopt(int fd, DescriptorKind kind, uint32_t socket_file)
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
    uint32_t identity = os_fd_identity(fd);
    Descriptor *descriptor = descriptor_at(fd);
    descriptor_lock(descriptor);
    descriptor_retire(descriptor, &stale);
    descriptor->closing = CLOSING_NOT; /* the kernel has given the number out again */
    make_own(descriptor, kind, identity);
    descriptor->socket_file = socket_file;
    descriptor_unlock(descriptor);
    if (UNLIKELY(stale.head))
        wake_all(self, &stale);
    runtime_leave(self);
    return fd;
}

/* Inside the runtime. */
static int adopt_found(Goroutine *self, int fd, DescriptorKind kind)
{
    Descriptor *descriptor = descriptor_at(fd);
    GoroutineList woken = {0};
    descriptor_lock_settled(descriptor, fd);
    int result = -EBADF;
    if (!descriptor->closing) {
        interest_review(descriptor, fd, &woken);
        result = descriptor->kind == DESCRIPTOR_FOREIGN ? interest_try(descriptor, fd) : 0;
    }
    if (result == 0)
        result = os_fd_set_nonblocking(fd);
    if (result == 0 && descriptor->kind == DESCRIPTOR_FOREIGN) {
        descriptor_forget(descriptor);
        make_own(descriptor, kind, os_fd_identity(fd));
        descriptor->untuned = true;
        descriptor_notify(descriptor, POLLHUP, &woken); /* they wait again, in the new way */
    }
    descriptor_unlock(descriptor);
    wake_all(self, &woken);
    return result;
}

int goro_adopt(int fd)
{
    int type = os_fd_type(fd);
    if (type < 0 || type == FILE_STORAGE)
        return type < 0 ? type : -EPERM;
    DescriptorKind kind = type == FILE_SOCKET ? socket_kind_of(fd) : DESCRIPTOR_FILE;
    Goroutine *self = runtime_enter();
    int result = descriptor_find(fd);
    if (result == 0)
        result = adopt_found(self, fd, kind);
    runtime_leave(self);
    return result;
}

/* Ends a hold. The last one after goro_close closes the descriptor, and returns what close does;
 * the others return 0. It is called inside the runtime, or after goro_block_begin if closing may
 * block: in both places nothing stops the thread while it has the lock. */
static int let_go(int fd, bool may_block)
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

void descriptor_end_hold(Goroutine *self, int fd)
{
    Descriptor *descriptor = descriptor_at(fd);
    descriptor_lock(descriptor);
    bool may_close = descriptor->closing == CLOSING_DEFERRED;
    descriptor->holds -= !may_close;
    descriptor_unlock(descriptor);
    if (LIKELY(!may_close))
        return;
    runtime_leave(self);
    goro_block_begin();
    (void)let_go(fd, true);
    goro_block_end();
    (void)runtime_enter();
}

/* Called with the lock, which it releases. Ends the generation, claims the waiters, and sees out
 * the system calls that are under way inside the runtime. */
static void dismiss_users(Descriptor *descriptor, GoroutineList *woken)
{
    descriptor_retire(descriptor, woken);
    for (unsigned round = 0; descriptor->reservations;) {
        descriptor_unlock(descriptor);
        back_off(&round);
        descriptor_lock(descriptor);
    }
    descriptor_unlock(descriptor);
}

/* The program may close a released descriptor at once, so no call may still have its number. Few
 * releases meet one, so this polls. */
static void await_holds(Goroutine *self, Descriptor *descriptor)
{
    descriptor_lock(descriptor);
    while (descriptor->closing == CLOSING_RELEASE && descriptor->holds) {
        descriptor_unlock(descriptor);
        wait_begin(self, WAIT_SLEEP, 0, WAIT_CONTESTED);
        (void)wait_park(self, clock_deadline(RELEASE_PAUSE));
        descriptor_lock(descriptor);
    }
    if (descriptor->closing == CLOSING_RELEASE)
        descriptor->closing = CLOSING_NOT;
    descriptor_unlock(descriptor);
}

static bool is_being_closed(const Descriptor *descriptor)
{
    return descriptor->closing != CLOSING_NOT && descriptor->closing != CLOSING_RELEASE;
}

/* Inside the runtime. */
static int release_found(Goroutine *self, int fd)
{
    Descriptor *descriptor = descriptor_at(fd);
    descriptor_lock_settled(descriptor, fd);
    if (is_being_closed(descriptor) || os_fd_flags(fd) < 0) {
        descriptor_unlock(descriptor);
        return -EBADF;
    }
    interest_drop(descriptor, fd);
    descriptor->closing = CLOSING_RELEASE;
    GoroutineList woken = {0};
    dismiss_users(descriptor, &woken);
    await_holds(self, descriptor);
    if (woken.head) /* last, since they may use it again at once */
        wake_all(self, &woken);
    return 0;
}

int goro_release(int fd)
{
    Goroutine *self = runtime_enter();
    int result = descriptor_find(fd);
    if (result == 0)
        result = release_found(self, fd);
    runtime_leave(self);
    return result == -ENOMEM ? 0 : result; /* with no record, there is nothing to forget */
}

/* Unless another file has taken its path. */
static void remove_socket_file(int fd, uint32_t identity)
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
    if (is_being_closed(descriptor)) {
        descriptor_unlock(descriptor);
        runtime_leave(self);
        return -EBADF;
    }
    bool foreign = descriptor->kind == DESCRIPTOR_FOREIGN;
    uint32_t socket_file = descriptor->socket_file;
    descriptor->closing = CLOSING_DEFERRED;
    descriptor->holds++;
    GoroutineList woken = {0};
    dismiss_users(descriptor, &woken);
    if (woken.head)
        wake_all(self, &woken);

    if (!foreign && !socket_file && os_socket_closes_at_once(fd)) {
        int result = let_go(fd, false);
        runtime_leave(self);
        return result;
    }
    runtime_leave(self);
    goro_block_begin();
    if (socket_file)
        remove_socket_file(fd, socket_file);
    int result = let_go(fd, true);
    goro_block_end();
    return result;
}

int goro_close(int fd)
{
    if (is_sanitized())
        sanitizer_closing(fd);
    Goroutine *self = runtime_enter();
    int result = descriptor_find(fd);
    if (result == 0)
        return close_found(self, fd);
    runtime_leave(self);
    /* With no memory for its record, it has never had a waiter. */
    return result == -ENOMEM ? os_fd_close(fd) : result;
}
