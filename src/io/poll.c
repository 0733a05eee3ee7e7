/* goro_poll: the kernel's poll says what is ready, and a select waits until something may be. */
#include "base/time.h"
#include "core/clock.h"
#include "core/sanitizer/sanitizer.h"
#include "os/bulk.h"

#include <goro/poll.h>
#include <goro/scope.h>
#include <goro/select.h>

#include <limits.h>
#include <stdlib.h>

enum {
    CASES_ON_STACK = 4,
    /* poll ignores any other bit, and select refuses it. */
    AWAITABLE_EVENTS =
        POLLIN | POLLPRI | POLLOUT | POLLRDNORM | POLLRDBAND | POLLWRNORM | POLLWRBAND | POLLRDHUP
};

static int poll_now(struct pollfd *fds, size_t n)
{
    int ready = os_poll_now(fds, n);
    if (is_sanitized())
        for (size_t i = 0; ready > 0 && i < n; i++)
            if (fds[i].revents & ~POLLNVAL)
                sanitizer_received(fds[i].fd);
    return ready;
}

/* A case that was closed gets POLLNVAL by hand, since its number may be another file's by now. */
static int report_closed(struct pollfd *fds, size_t n, int closed)
{
    int count = 0;
    for (size_t i = 0; i < n; i++) {
        fds[i].revents = fds[i].fd == closed ? POLLNVAL : 0;
        count += fds[i].fd == closed;
    }
    return count;
}

static int await_any(struct pollfd *fds, goro_case *cases, size_t n, int64_t timeout)
{
    for (size_t i = 0; i < n; i++)
        cases[i] =
            fds[i].fd < 0 ? (goro_case){0} : GORO_FD(fds[i].fd, fds[i].events & AWAITABLE_EVENTS);
    int64_t deadline = clock_deadline(timeout);
    for (;;) {
        int chosen =
            goro_select(cases, n, deadline == NEVER ? GORO_FOREVER : deadline - clock_now());
        if (chosen < 0)
            return chosen == -EAGAIN ? 0 : chosen;
        int result = cases[chosen].result;
        if (result == -EBADF)
            return report_closed(fds, n, fds[chosen].fd);
        if (result < 0 || (result = poll_now(fds, n)) != 0)
            return result;
    }
}

int goro_poll(struct pollfd *fds, size_t n, int64_t timeout)
{
    if (n > INT_MAX)
        return -EINVAL;
    int result = timeout == 0 ? 0 : goro_cancelled();
    if (result < 0 || (result = poll_now(fds, n)) != 0 || timeout == 0)
        return result;

    goro_case few[CASES_ON_STACK];
    goro_case *cases = n <= CASES_ON_STACK ? few : malloc(n * sizeof *cases);
    if (!cases)
        return -ENOMEM;
    result = await_any(fds, cases, n, timeout < 0 ? GORO_FOREVER : timeout);
    if (cases != few)
        free(cases);
    return result;
}
