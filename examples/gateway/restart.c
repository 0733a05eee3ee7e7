#include "restart.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SUCCESSOR_FLAG "--successor"
#define START_TIMEOUT (30 * GORO_SEC)

/* A successor's descriptors. */
enum {
    READY_FD = 3, /* a pipe, for one byte */
    FIRST_LISTENER_FD = 4,
    LISTENERS_MAX = 2
};

bool restart_recognise(int *argc, char ***argv)
{
    char **arguments = *argv;
    if (*argc < 2 || strcmp(arguments[1], SUCCESSOR_FLAG) != 0)
        return false;
    arguments[1] = arguments[0];
    ++*argv;
    --*argc;
    return true;
}

int restart_inherit(int index)
{
    int fd = FIRST_LISTENER_FD + index;
    int error = fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ? goro_adopt(fd) : -errno;
    return error ? error : fd;
}

void restart_announce(void)
{
    goro_write(READY_FD, "", 1);
    goro_close(READY_FD);
}

static int start_process(goro_process *process, char **argv, const Server *server, int ready_fd)
{
    size_t count = 0;
    while (argv[count])
        count++;
    const char **arguments = calloc(count + 2, sizeof *arguments);
    if (!arguments)
        return -ENOMEM;
    arguments[0] = argv[0];
    arguments[1] = SUCCESSOR_FLAG;
    for (size_t i = 1; i < count; i++)
        arguments[i + 1] = argv[i];

    int fds[1 + LISTENERS_MAX] = {ready_fd};
    for (int i = 0; i < server->listener_count; i++)
        fds[1 + i] = server->listeners[i].fd;
    goro_command command = {.argv = arguments,
                            .out.kind = GORO_STDIO_INHERIT,
                            .err.kind = GORO_STDIO_INHERIT,
                            .fds = fds,
                            .fd_count = 1 + (size_t)server->listener_count,
                            .flags = GORO_PROCESS_UNSCOPED};
    int error = goro_process_start(process, &command);
    free((void *)arguments);
    return error;
}

static int await_successor(goro_process *process, int ready_fd)
{
    goro_scope scope;
    goro_scope_begin(&scope, START_TIMEOUT);
    char byte;
    ssize_t count = goro_read(ready_fd, &byte, 1);
    goro_scope_end(&scope);
    if (count == 1)
        return 0;
    goro_process_signal(process, SIGKILL);
    goro_process_wait(process);
    return count == 0 ? -EPIPE : (int)count;
}

bool restart_start_successor(char **argv, const Server *server)
{
    static goro_process successor; /* if all goes well, it outlives this process */
    int ready[2];
    int error = pipe2(ready, O_CLOEXEC) == 0 ? 0 : -errno;
    if (error == 0) {
        error = start_process(&successor, argv, server, ready[1]);
        goro_close(ready[1]);
        if (error == 0)
            error = await_successor(&successor, ready[0]);
        goro_close(ready[0]);
    }
    if (error)
        fprintf(stderr, "gateway: not restarted: %s\n",
                error == -EPIPE ? "the successor gave up" : strerror(-error));
    return error == 0;
}
