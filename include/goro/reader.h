/* A buffered reader: lines and exact counts.
 *
 * A call that fails takes nothing: what had arrived stays in the buffer for the next call. So a
 * scope may end in the middle of a line, and no byte is lost. Inside a cancelled or expired scope
 * the calls return what goro_cancelled does. One goroutine at a time may use a reader. */
#ifndef GORO_READER_H
#define GORO_READER_H

#include <goro/io.h>

/* A reader. The program lends it a buffer, whose size is the limit on a line or a count; without
 * one, calls give -EINVAL.
 *
 *     char buffer[4096];
 *     goro_reader reader = {.fd = fd, .buffer = buffer, .size = sizeof buffer};
 */
typedef struct goro_reader {
    int fd;
    char *buffer;
    size_t size;
    /* If not NULL, this is called in place of goro_read, as for TLS. */
    ssize_t (*read)(void *source, void *buf, size_t n);
    void *source;
    uint64_t reserved[8];
} goro_reader;

/* Take a line, or all up to and with another delimiter, and return its length; 0 at end of file.
 * *text points into the buffer until the next call, and a NUL follows it. As with getline, the
 * delimiter is part of it, and the last line of a file may have none. They give -EMSGSIZE if it and
 * the NUL do not fit in the buffer. */
GORO_API ssize_t goro_reader_line(goro_reader *reader, char **text);
GORO_API ssize_t goro_reader_until(goro_reader *reader, char delimiter, char **text);

/* Discards all up to and with the delimiter, or to the end of the file, such as a line that is too
 * long. Returns 0 or a negative errno value; after a failure, another call discards the rest. */
GORO_API int goro_reader_skip(goro_reader *reader, char delimiter);

/* Takes exactly n bytes and returns n, or 0 at end of file. Gives -EPIPE if the file ends among
 * them, and -EMSGSIZE if n is above the buffer's size. */
GORO_API ssize_t goro_reader_exact(goro_reader *reader, void *buf, size_t n);

/* As goro_read, for any n: it takes from the buffer first. */
GORO_API ssize_t goro_reader_read(goro_reader *reader, void *buf, size_t n);

/* How many bytes have been read but not taken. */
GORO_API size_t goro_reader_buffered(const goro_reader *reader);

#endif
