#include "os/call_sample.h"

#include "os/kernel_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

bool os_call_sample(int tid, CallSample *sample)
{
    char path[sizeof "/proc/self/task/-2147483648/syscall"];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/syscall", tid);
    char text[256];
    /* "running", "-1 SP PC" outside a call, or else the number, the arguments, SP and PC. */
    if (kernel_file_read(path, text, sizeof text) <= 0 || text[0] < '0' || text[0] > '9')
        return false;
    int saved_errno = errno;
    char *rest = text;
    sample->call.number = (long)strtoul(rest, &rest, 0);
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        sample->call.arguments[i] = (long)strtoul(rest, &rest, 0);
    sample->sp = strtoul(rest, &rest, 0);
    sample->pc = strtoul(rest, &rest, 0);
    errno = saved_errno;
    return sample->pc != 0;
}
