/* The bytes of one connection: a plain socket, or a layer over it such as TLS. */
#pragma once

#include <goro.h>

typedef struct Stream Stream;
struct ssl_ctx_st; /* SSL_CTX */

/* Those with a result return as goro_read and goro_write do. */
typedef struct Transport {
    int (*open)(Stream *stream, struct ssl_ctx_st *context);
    ssize_t (*read)(Stream *stream, void *buffer, size_t size);
    ssize_t (*write)(Stream *stream, const void *buffer, size_t size);
    /* Whether there is input that waiting on the socket would not show. */
    bool (*holds_input)(Stream *stream);
    /* Tells the peer that nothing more will be written. */
    void (*finish)(Stream *stream);
    void (*close)(Stream *stream);
} Transport;

struct Stream {
    const Transport *transport;
    int fd;
    struct goro_tls *tls; /* NULL on a plain socket */
};

extern const Transport plain_transport;
