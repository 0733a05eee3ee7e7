/* goro_sendfile and goro_copy: by the kernel where it can, and else through a buffer.
 *
 * A regular file is always written from a buffer. sendfile and splice do not lock its position, so
 * they would overwrite what others write through the same open file. */
#include "io/relay.h"
#include "os/bulk.h"
#include "os/fd.h"
#include "os/socket.h"

#include <goro/scope.h>
#include <goro/stream.h>

#include <stdlib.h>

enum {
    PIPE_CAPACITY = 256 * 1024
};

/* A copy waits for data in a plain read. Only while reads fill the buffer does it splice, so an
 * idle or chatty connection costs no pipe. */
typedef struct Copy {
    End to;
    End from;
    size_t limit;
    size_t done;
    char *buffer;
    int pipe[2]; /* -1 until it is needed */
    bool may_splice;
} Copy;

static int open_ends(Copy *copy, int to, int from)
{
    int error = goro_cancelled();
    if (error == 0)
        error = relay_open(&copy->to, to);
    return error ? error : relay_open(&copy->from, from);
}

static size_t next_read_size(const Copy *copy)
{
    size_t left = copy->limit - copy->done;
    return left < RELAY_BUFFER_SIZE ? left : RELAY_BUFFER_SIZE;
}

static bool is_storage(End end)
{
    return os_fd_type(end.fd) == FILE_STORAGE;
}

ssize_t goro_sendfile(int to, int from, int64_t offset, size_t size)
{
    if (offset < 0)
        return -EINVAL;
    size_t most = (size_t)(INT64_MAX - offset);
    Copy copy = {.limit = size < most ? size : most};
    int error = open_ends(&copy, to, from);
    if (error)
        return error;
    bool by_kernel = !is_storage(copy.to);
    if (by_kernel)
        error = relay_send_file(copy.to, copy.from, offset, copy.limit, &copy.done);
    if (!by_kernel || (copy.done == 0 && relay_is_refusal(error)))
        error = relay_send_file_by_buffer(copy.to, copy.from, offset, copy.limit, &copy.done);
    return copy.done > 0 ? (ssize_t)copy.done : error;
}

/* splice would join or split datagrams, and gains nothing on a device. */
static bool suits_splice(int fd)
{
    int type = os_fd_type(fd);
    return type == FILE_SOCKET ? os_socket_get(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM
                               : type == FILE_PIPE || type == FILE_STORAGE;
}

static bool has_pipe(Copy *copy)
{
    if (copy->may_splice && copy->pipe[0] < 0)
        copy->may_splice = suits_splice(copy->from.fd) && suits_splice(copy->to.fd) &&
                           !is_storage(copy->to) &&
                           os_splice_pipe_open(copy->pipe, PIPE_CAPACITY) == 0;
    return copy->may_splice;
}

static int empty_pipe(Copy *copy, size_t size)
{
    size_t goal = copy->done + size;
    int error = relay_empty_pipe(copy->to, copy->pipe[0], size, &copy->done);
    if (!relay_is_refusal(error))
        return error;
    copy->may_splice = false;
    for (error = 0; error == 0 && copy->done < goal;) {
        ssize_t count = goro_read(copy->pipe[0], copy->buffer, RELAY_BUFFER_SIZE);
        error = count < 0 ? (int)count
                          : relay_write(copy->to, copy->buffer, (size_t)count, &copy->done);
    }
    return error;
}

static int splice_while_data_flows(Copy *copy)
{
    int error = 0;
    while (error == 0 && copy->done < copy->limit && has_pipe(copy)) {
        ssize_t count = relay_fill_pipe(copy->pipe[1], copy->from, copy->limit - copy->done);
        if (relay_is_refusal(count))
            copy->may_splice = false;
        else if (count <= 0)
            return (int)count;
        else
            error = empty_pipe(copy, (size_t)count);
    }
    return error;
}

static int run_copy(Copy *copy)
{
    int error = 0;
    while (error == 0 && copy->done < copy->limit) {
        ssize_t count = relay_read(copy->from, copy->buffer, next_read_size(copy));
        if (count <= 0)
            return (int)count;
        error = relay_write(copy->to, copy->buffer, (size_t)count, &copy->done);
        if (error == 0 && count == RELAY_BUFFER_SIZE)
            error = splice_while_data_flows(copy);
    }
    return error;
}

int goro_copy(int to, int from, size_t limit, size_t *copied)
{
    Copy copy = {.limit = limit, .pipe = {-1, -1}, .may_splice = true};
    int error = open_ends(&copy, to, from);
    if (error == 0)
        error = (copy.buffer = malloc(RELAY_BUFFER_SIZE)) ? run_copy(&copy) : -ENOMEM;
    for (int i = 0; i < 2; i++)
        if (copy.pipe[i] >= 0)
            (void)goro_close(copy.pipe[i]);
    free(copy.buffer);
    if (copied)
        *copied = copy.done;
    return error;
}
