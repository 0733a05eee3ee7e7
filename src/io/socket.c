#include "io/socket.h"

#include "os/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

enum {
    KEEP_ALIVE_SECONDS = 15 /* as in Go */
};

DescriptorKind socket_kind(int family, int type)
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

int socket_open(int family, int type)
{
    int fd = os_socket_open(family, type);
    if (fd >= 0 && socket_kind(family, type) == DESCRIPTOR_TCP)
        socket_tune_tcp(fd);
    else if (fd >= 0 && family != AF_UNIX)
        (void)os_socket_set(fd, SOL_SOCKET, SO_BROADCAST, 1);
    return fd;
}
