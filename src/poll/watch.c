#include "poll/watch.h"

#include "core/wait.h"
#include "os/fd.h"
#include "poll/interest.h"

#include <errno.h>
#include <poll.h>

enum {
    KNOWN_EVENTS = POLLIN | POLLPRI | POLLOUT | POLLERR | POLLHUP | POLLNVAL | POLLRDNORM |
                   POLLRDBAND | POLLWRNORM | POLLWRBAND | POLLMSG | POLLRDHUP
};

void watch_init(Watch *watch, int fd, int events)
{
    *watch = (Watch){
        .fd = fd,
        .events = (uint16_t)(events & ~POLLNVAL),
        .error = (events & ~KNOWN_EVENTS) ? -EINVAL : 0,
    };
}

static int attach(Watch *watch)
{
    int result = descriptor_find(watch->fd);
    if (result < 0)
        return result;
    Descriptor *descriptor = watch->descriptor = descriptor_at(watch->fd);
    descriptor_lock_settled(descriptor, watch->fd);
    watch->generation = descriptor->generation;
    watch->edges = descriptor->edges;
    result = descriptor->closing ? -EBADF : 0;
    descriptor_unlock(descriptor);
    return result;
}

int watch_probe(Watch *watch)
{
    if (!watch->error && !watch->descriptor)
        watch->error = attach(watch);
    if (watch->error)
        return watch->error;

    /* Asking harms nobody, so it is enough to check afterwards whom we asked. */
    int ready = os_fd_ready(watch->fd, watch->events);
    if (watch->identity && os_fd_identity(watch->fd) != watch->identity)
        ready = -EBADF;
    Descriptor *descriptor = watch->descriptor;
    descriptor_lock(descriptor);
    if (descriptor->generation != watch->generation)
        ready = -EBADF;
    else if (ready)
        descriptor->drain = DRAIN_UNKNOWN;
    descriptor_unlock(descriptor);
    if (ready < 0)
        watch->error = ready;
    return ready;
}

bool watch_enqueue(Watch *watch)
{
    Descriptor *descriptor = watch->descriptor;
    if (UNLIKELY(descriptor->generation != watch->generation)) {
        watch->error = -EBADF;
    } else if (descriptor->edges == watch->edges) {
        watch->error = interest_add(descriptor, watch);
        watch->started = !watch->error;
    }
    watch->edges = descriptor->edges;
    return watch->started;
}

bool watch_start(Watch *watch, Goroutine *self)
{
    watch->goroutine = self;
    descriptor_lock(watch->descriptor);
    bool started = watch_enqueue(watch);
    descriptor_unlock(watch->descriptor);

    if (LIKELY(started) || !wait_claim(self))
        return true;
    goroutine_change(self, G_WAITING, G_RUNNING);
    return false;
}

void watch_stop(Watch *watch)
{
    if (!watch->started)
        return;
    watch->started = false;
    Descriptor *descriptor = watch->descriptor;
    descriptor_lock(descriptor);
    if (watch->next)
        interest_remove(descriptor, watch);
    watch->edges = descriptor->edges;
    descriptor_unlock(descriptor);
}
