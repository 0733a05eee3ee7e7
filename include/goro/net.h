/* TCP, UDP and Unix sockets.
 *
 * A network is "tcp", "tcp4", "tcp6", "udp", "udp4", "udp6", "unix", "unixgram" or "unixpacket".
 *
 * An IP address is HOST:PORT, such as "localhost:80", "127.0.0.1:http", "[::1]:443" or
 * "[fe80::1%eth0]:53"; blanks around it are ignored. With no host, as in ":8080", a listener takes
 * every address, IPv4 and IPv6, and a dial goes to this machine. Port 0 has the kernel choose.
 * An IPv4 host is four decimal numbers with no leading zeros; any other number is no such host.
 *
 * A Unix address is a path of at most 107 bytes, taken as it is, or "@name" in the abstract
 * namespace.
 *
 * Calls that take an address as text return -EINVAL if it or the network is malformed, -ENXIO if
 * there is no such host, -EAGAIN if the resolver failed for now, and -EMFILE if it was out of
 * descriptors. Every call that can wait returns what goro_cancelled does inside a cancelled or
 * expired scope, also during a look-up. */
#ifndef GORO_NET_H
#define GORO_NET_H

#include <goro/io.h>

/* Returns a listening descriptor, or for datagrams a bound one, or a negative errno value. TCP
 * listeners set SO_REUSEADDR and take the system's largest backlog. Of a name's addresses, IPv4
 * ones are preferred. */
GORO_API int goro_listen(const char *network, const char *address);

/* Returns a connected descriptor, or a negative errno value. It tries a name's addresses, up to
 * 64, in order: the next as soon as one has failed or has been silent for 300 ms. The first to
 * connect wins; if all fail, it reports the first one's error. It waits while a Unix listener's
 * backlog is full. TCP connections have TCP_NODELAY and keep-alive probes on. */
GORO_API int goro_dial(const char *network, const char *address);

/* A flag for goro_socket_options: SO_REUSEPORT, by which several sockets share one address. */
#define GORO_REUSE_PORT 1U

/* Options for goro_listen_with and goro_dial_with. All zero means the defaults. */
typedef struct goro_socket_options {
    const char *source; /* dialling: the local address, such as "10.0.0.2:0" or a Unix path */
    int (*prepare)(int fd, void *arg); /* sets further options; returns 0 or a negative errno */
    void *arg;
    unsigned flags; /* 0 or GORO_REUSE_PORT */
    int backlog;    /* listening; 0: the system's largest */
    uint64_t reserved[4];
} goro_socket_options;

/* As goro_listen and goro_dial, with options, which may be NULL. `prepare` is called for each
 * socket that is tried, after goro's own options and before bind or connect; its error is that
 * socket's. With a source, only addresses of the source's family are dialled, and none gives
 * -EAFNOSUPPORT. goro_close removes the file of a Unix source. Unknown flags, reserved space that
 * is not zero and an option of the other call give -EINVAL. */
GORO_API int goro_listen_with(const char *network, const char *address,
                              const goro_socket_options *options);
GORO_API int goro_dial_with(const char *network, const char *address,
                            const goro_socket_options *options);

/* Returns the next socket that a service manager has passed by LISTEN_FDS under that name, or under
 * any if name is NULL. It is adopted and close-on-exec, and closing it leaves its file. Each is
 * returned once. Gives -ENOENT if none is left or none was meant for this process, or what
 * goro_adopt does. */
GORO_API int goro_listen_inherited(const char *name);

/* Waits for a connection on a listening socket, and returns its descriptor, set up as goro_dial's
 * are. When the process is out of descriptors, it waits for a connection and then returns -EMFILE,
 * after a pause of a few milliseconds, so that a loop that tries again does not spin. A
 * listener that has been shut down gives -EINVAL. */
GORO_API int goro_accept(int fd);

/* A buffer of this size holds the text of any address. */
#define GORO_ADDRESS_MAX 128

/* Write the address of a socket, or of its peer, into text in the form that goro_dial takes. They
 * return its length, -ENOSPC if size is too small, or another negative errno value. */
GORO_API int goro_local_address(int fd, char *text, size_t size);
GORO_API int goro_peer_address(int fd, char *text, size_t size);

/* Where a datagram comes from or goes to. */
typedef struct goro_address {
    uint64_t storage[16]; /* a struct sockaddr_storage */
    uint32_t size;        /* the bytes of it in use; 0: no address */
    uint32_t reserved[3];
} goro_address;

/* Looks an address up and stores the first match, preferring IPv4. Returns 0 or a negative errno
 * value. */
GORO_API int goro_resolve(const char *network, const char *address, goro_address *resolved);

/* As goro_local_address, for a goro_address. */
GORO_API int goro_address_text(const goro_address *address, char *text, size_t size);

/* Waits for one datagram, and returns the bytes stored; what does not fit in n is dropped. 0 is an
 * empty datagram. The sender goes to *from, unless that is NULL. A socket that has been shut down
 * for reading gives -ESHUTDOWN once it is empty. */
GORO_API ssize_t goro_recv_from(int fd, void *buf, size_t n, goro_address *from);

/* Sends one datagram, which may be empty, to *to, or if that is NULL to the connected peer. Returns
 * n or a negative errno value, such as -EMSGSIZE. */
GORO_API ssize_t goro_send_to(int fd, const void *buf, size_t n, const goro_address *to);

#endif
