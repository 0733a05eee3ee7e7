#include "https.h"

#include <goro/tls.h>

static int open_tls(Stream *stream, SSL_CTX *context)
{
    return goro_tls_server(stream->fd, context, &stream->tls);
}

static ssize_t read_tls(Stream *stream, void *buffer, size_t size)
{
    return goro_tls_read(stream->tls, buffer, size);
}

static ssize_t write_tls(Stream *stream, const void *buffer, size_t size)
{
    return goro_tls_write(stream->tls, buffer, size);
}

static bool holds_tls_input(Stream *stream)
{
    return goro_tls_pending(stream->tls);
}

static void finish_tls(Stream *stream)
{
    goro_tls_shutdown(stream->tls);
}

static void close_tls(Stream *stream)
{
    goro_tls_close(stream->tls);
}

const Transport tls_transport = {open_tls,        read_tls,   write_tls,
                                 holds_tls_input, finish_tls, close_tls};
