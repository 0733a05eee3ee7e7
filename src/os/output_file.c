#include "os/output_file.h"

#include "os/private_table.h"
#include "os/syscall.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

/* A write may block, so it cannot be kernel_table's job. */
static PrivateTable output_table;

static int claim(OutputFile *file)
{
    struct stat status = {0};
    long error = private_syscall(&output_table, SYS_fstat, file->fd, &status);
    file->regular = S_ISREG(status.st_mode);
    if (error || !file->regular)
        return (int)error;
    /* Any other failure means a file system without locks. */
    if (private_syscall(&output_table, SYS_flock, file->fd, LOCK_EX | LOCK_NB) == -EWOULDBLOCK)
        return -EBUSY;
    return os_output_truncate(file, 0);
}

int os_output_open(OutputFile *file, const char *path)
{
    /* If that fails, the file that the user asked for goes in the program's table. */
    (void)private_table_start(&output_table, "goro-trace");
    /* Non-blocking, so that a FIFO with no reader is an error and not a hang. */
    file->fd = (int)private_syscall(&output_table, SYS_openat, AT_FDCWD, path,
                                    O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
    int error = file->fd < 0 ? file->fd : claim(file);
    if (error)
        (void)os_output_close(file);
    return error;
}

int os_output_write(const OutputFile *file, const char *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        long result = private_syscall(&output_table, file->regular ? SYS_pwrite64 : SYS_write,
                                      file->fd, bytes + done, size - done, offset + done);
        if (result > 0)
            done += (size_t)result;
        else if (result == -EAGAIN)
            private_syscall(&output_table, SYS_ppoll,
                            (&(struct pollfd){.fd = file->fd, .events = POLLOUT}), 1);
        else if (result != -EINTR)
            return result ? (int)result : -EIO;
    }
    return 0;
}

int os_output_truncate(const OutputFile *file, uint64_t size)
{
    return (int)private_syscall(&output_table, SYS_ftruncate, file->fd, size);
}

int os_output_close(const OutputFile *file)
{
    int result = (int)private_syscall(&output_table, SYS_close, file->fd);
    private_table_stop(&output_table);
    return result;
}
