#include "io/socket.h"

#include "io/ownership.h"
#include "os/fd.h"
#include "os/socket.h"

#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/un.h>

enum {
    KEEP_ALIVE_SECONDS = 15 /* as in Go */
};

static DescriptorKind socket_kind(int family, int type)
{
    if (type != SOCK_STREAM)
        return DESCRIPTOR_MESSAGES;
    return family == AF_INET || family == AF_INET6 ? DESCRIPTOR_TCP : DESCRIPTOR_STREAM;
}

DescriptorKind socket_kind_of(int fd)
{
    if (os_socket_get(fd, SOL_SOCKET, SO_TYPE) != SOCK_STREAM)
        return DESCRIPTOR_MESSAGES;
    int family = os_socket_get(fd, SOL_SOCKET, SO_DOMAIN);
    bool tcp = socket_kind(family, SOCK_STREAM) == DESCRIPTOR_TCP &&
               os_socket_get(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP;
    return tcp ? DESCRIPTOR_TCP : DESCRIPTOR_STREAM;
}

void socket_tune_tcp(int fd)
{
    (void)os_socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    (void)os_socket_set(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEP_ALIVE_SECONDS);
    (void)os_socket_set(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEP_ALIVE_SECONDS);
    (void)os_socket_set(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

int socket_plan(SocketPlan *plan, const char *network, const goro_socket_options *options,
                Purpose purpose)
{
    static const goro_socket_options defaults;
    *plan = (SocketPlan){.options = options ? options : &defaults, .purpose = purpose};
    options = plan->options;
    uint64_t unknown = options->flags & ~GORO_REUSE_PORT;
    for (size_t i = 0; i < COUNT_OF(options->reserved); i++)
        unknown |= options->reserved[i];
    bool fits =
        purpose == TO_LISTEN ? !options->source && options->backlog >= 0 : !options->backlog;
    return unknown || !fits ? -EINVAL : network_parse(network, &plan->network);
}

static int set_options(int fd, const SocketPlan *plan, int family)
{
    const goro_socket_options *options = plan->options;
    bool tcp = socket_kind(family, plan->network.type) == DESCRIPTOR_TCP;
    if (tcp)
        socket_tune_tcp(fd);
    else if (family != AF_UNIX)
        (void)os_socket_set(fd, SOL_SOCKET, SO_BROADCAST, 1);
    if (tcp && plan->purpose == TO_LISTEN)
        (void)os_socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    /* Leaves port 0 to connect, which may use one port for many peers. */
    if (tcp && options->source)
        (void)os_socket_set(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    if (family == AF_INET6 && plan->purpose == TO_LISTEN)
        (void)os_socket_set(fd, IPPROTO_IPV6, IPV6_V6ONLY, plan->network.family == AF_INET6);
    int result = 0;
    if (options->flags & GORO_REUSE_PORT)
        result = os_socket_set(fd, SOL_SOCKET, SO_REUSEPORT, 1);
    if (result == 0 && options->prepare)
        result = options->prepare(fd, options->arg);
    return result < 0 ? result : 0;
}

/* The file that binding makes, or NULL. */
static const char *path_of(const goro_address *address)
{
    const char *path = (const char *)address->storage + offsetof(struct sockaddr_un, sun_path);
    return address_family(address) == AF_UNIX && path[0] ? path : NULL;
}

int socket_make(const SocketPlan *plan, int family, const goro_address *local)
{
    int type = plan->network.type;
    int fd = os_socket_open(family, type);
    if (fd < 0)
        return fd;
    int result = set_options(fd, plan, family);
    if (result == 0 && local)
        result = os_socket_bind(fd, (const struct sockaddr *)local->storage, local->size);
    const char *file = result == 0 && local ? path_of(local) : NULL;
    /* The kernel lowers the backlog to somaxconn. */
    if (result == 0 && plan->purpose == TO_LISTEN && type != SOCK_DGRAM)
        result = os_socket_listen(fd, plan->options->backlog ? plan->options->backlog : INT_MAX);
    if (result == 0)
        result = descriptor_adopt(fd, socket_kind(family, type), file ? os_file_identity(file) : 0);
    else
        (void)os_fd_close(fd);
    if (result < 0 && file)
        (void)os_file_remove(file);
    return result;
}
