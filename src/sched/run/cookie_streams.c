/* stdio calls the functions of a fopencookie stream with the FILE locked, by no call that a wrapper
 * sees. In a static program, libc's frames do not give that away either. */
#include "os/wrap.h"
#include "sched/run/held_locks.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct Stream {
    void *cookie;
    cookie_io_functions_t functions;
} Stream;

static ssize_t read_stream(void *arg, char *buffer, size_t size)
{
    const Stream *stream = arg;
    held_locks_enter();
    ssize_t result = stream->functions.read(stream->cookie, buffer, size);
    held_locks_leave();
    return result;
}

static ssize_t write_stream(void *arg, const char *buffer, size_t size)
{
    const Stream *stream = arg;
    held_locks_enter();
    ssize_t result = stream->functions.write(stream->cookie, buffer, size);
    held_locks_leave();
    return result;
}

static int seek_stream(void *arg, off_t *offset, int whence)
{
    const Stream *stream = arg;
    held_locks_enter();
    int result = stream->functions.seek(stream->cookie, offset, whence);
    held_locks_leave();
    return result;
}

static int close_stream(void *arg)
{
    Stream stream = *(Stream *)arg;
    free(arg);
    held_locks_enter();
    int result = stream.functions.close ? stream.functions.close(stream.cookie) : 0;
    held_locks_leave();
    return result;
}

LIBC_WRAPPER(FILE *, fopencookie, void *cookie, const char *mode, cookie_io_functions_t functions)
{
    Stream *stream = malloc(sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (Stream){cookie, functions};
    cookie_io_functions_t counted = {.read = functions.read ? read_stream : NULL,
                                     .write = functions.write ? write_stream : NULL,
                                     .seek = functions.seek ? seek_stream : NULL,
                                     .close = close_stream};
    FILE *file = WRAPPED(fopencookie)(stream, mode, counted);
    if (!file)
        free(stream);
    return file;
}
