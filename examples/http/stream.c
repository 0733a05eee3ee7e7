#include "stream.h"

#include <sys/socket.h>

static int open_plain(Stream *stream, struct ssl_ctx_st *context)
{
    (void)stream, (void)context;
    return 0;
}

static ssize_t read_plain(Stream *stream, void *buffer, size_t size)
{
    return goro_read(stream->fd, buffer, size);
}

static ssize_t write_plain(Stream *stream, const void *buffer, size_t size)
{
    return goro_write(stream->fd, buffer, size);
}

static bool holds_no_input(Stream *stream)
{
    (void)stream;
    return false;
}

static void finish_plain(Stream *stream)
{
    shutdown(stream->fd, SHUT_WR);
}

static void close_plain(Stream *stream)
{
    goro_close(stream->fd);
}

const Transport plain_transport = {open_plain,     read_plain,   write_plain,
                                   holds_no_input, finish_plain, close_plain};
