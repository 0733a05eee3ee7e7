/* Listening and accepting. */
#include "base/time.h"
#include "core/sanitizer/sanitizer.h"
#include "io/access.h"
#include "io/ownership.h"
#include "io/resolver.h"
#include "io/socket.h"
#include "os/fd.h"
#include "os/socket.h"

#include <goro/scope.h>

#include <fcntl.h>

#define EXHAUSTION_PAUSE (5 * MILLISECOND)

static int listen_ip(const SocketPlan *plan, const char *text)
{
    IpList list;
    int first_error = resolve(plan->network, text, TO_LISTEN, &list);
    if (first_error < 0)
        return first_error;
    for (size_t i = 0; i < list.count; i++) {
        goro_address local = address_from_ip(&list.items[i]);
        int result = socket_make(plan, address_family(&local), &local);
        /* Only an address that this machine lacks is passed over: a port in use is an error. */
        if (result != -EAFNOSUPPORT && result != -EADDRNOTAVAIL)
            return result;
        if (i == 0)
            first_error = result;
    }
    return first_error;
}

int goro_listen_with(const char *network, const char *address, const goro_socket_options *options)
{
    SocketPlan plan;
    if (socket_plan(&plan, network, options, TO_LISTEN) < 0)
        return -EINVAL;
    if (plan.network.family != AF_UNIX)
        return listen_ip(&plan, address);
    goro_address local;
    int result = unix_address_parse(address, &local);
    if (result < 0 || (result = goro_cancelled()) < 0)
        return result;
    return socket_make(&plan, AF_UNIX, &local);
}

int goro_listen(const char *network, const char *address)
{
    return goro_listen_with(network, address, NULL);
}

/* accept has no flag that keeps it from blocking. The listener may be a blocking one, even if goro
 * made it: a child shares its flags. And another process may take the connection first. */
static int try_accept(Access *access)
{
    int fd = access->watch.fd;
    /* Asking first is cheaper than an accept that fails, which takes the lowest free number too. */
    if (!os_fd_ready(fd, POLLIN) &&
        (access->has_waited || os_socket_get(fd, SOL_SOCKET, SO_ACCEPTCONN) > 0))
        return -EAGAIN;
    if (os_fd_flags(fd) & O_NONBLOCK)
        return os_socket_accept(fd);
    int result = access_step_out_briefly(access);
    if (result < 0)
        return result;
    result = os_socket_accept(fd);
    access_step_in(access);
    return result;
}

static bool is_exhaustion(int result)
{
    return result == -EMFILE || result == -ENFILE || result == -ENOBUFS || result == -ENOMEM;
}

static int accept_next(Access *access)
{
    for (bool paused = false;;) {
        int result = try_accept(access);
        if (result == -EAGAIN) {
            result = access_wait(access);
        } else if (is_exhaustion(result) && !paused) {
            paused = true;
            result = access_pause(access, EXHAUSTION_PAUSE);
        } else if (result == -ECONNABORTED || result == -EINTR) {
            result = access_continue(access);
        } else {
            return result;
        }
        if (result < 0)
            return result == -ESHUTDOWN ? -EINVAL : result; /* as a TCP listener says itself */
    }
}

/* DESCRIPTOR_FOREIGN unless goro made the listener. */
static DescriptorKind kind_of_connections(Access *access)
{
    access_verify(access);
    Descriptor *descriptor = access->watch.descriptor;
    descriptor_lock(descriptor);
    bool untuned = descriptor->untuned;
    descriptor_unlock(descriptor);
    return untuned ? DESCRIPTOR_FOREIGN : access->kind;
}

int goro_accept(int fd)
{
    Access access;
    int connection = access_begin(&access, fd, READING);
    if (connection == 0)
        connection = accept_next(&access);
    DescriptorKind kind = connection >= 0 ? kind_of_connections(&access) : DESCRIPTOR_FOREIGN;
    access_end(&access);
    if (connection < 0)
        return connection;
    if (is_sanitized())
        sanitizer_received(connection);
    if (kind == DESCRIPTOR_FOREIGN) {
        kind = socket_kind_of(connection);
        if (kind == DESCRIPTOR_TCP)
            socket_tune_tcp(connection);
    }
    return descriptor_adopt(connection, kind, 0);
}
