#include "os/kernel_file.h"

#include "os/private_table.h"
#include "os/syscall.h"

#include <fcntl.h>

typedef struct ReadJob {
    PrivateJob job;
    const char *path;
    char *text;
    size_t size;
} ReadJob;

static long read_start(PrivateJob *job)
{
    const ReadJob *request = CONTAINER_OF(job, ReadJob, job);
    long fd = os_syscall(SYS_openat, AT_FDCWD, request->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    long length = os_syscall(SYS_read, fd, request->text, request->size);
    os_syscall(SYS_close, fd);
    return length;
}

int kernel_file_read(const char *path, char *text, size_t size)
{
    ReadJob request = {.job.run = read_start, .path = path, .text = text, .size = size - 1};
    int length = (int)private_table_run(&kernel_table, &request.job);
    if (length >= 0)
        text[length] = '\0';
    return length;
}
